"""The way in from Slack: clicks, modals and the command that links a person, over Socket Mode."""
