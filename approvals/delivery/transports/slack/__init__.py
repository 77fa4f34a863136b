"""An action as a message in its teams' Slack conversations. `approvals.web.slack` hears the clicks."""
