from approvals.domain.asks import Ask
from approvals.web.api import outputs


def test_the_api_describes_every_field_of_an_ask_in_its_action():
    assert set(Ask.model_fields) - set(outputs.Action.model_fields) == set()
