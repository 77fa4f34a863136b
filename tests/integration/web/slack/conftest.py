from tests.integration.slack import slack, stand_in, start_slack
