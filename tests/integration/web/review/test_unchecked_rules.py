from tests.integration.web.review.forms import HTMX, text_of

SCHEMA = {"properties": {"code": {"pattern": r"^(<b>)\1$"}, "amount": {"maximum": 500}}}


def test_the_reviewer_sees_which_rules_cannot_be_checked(desk, cast):
    def page(**ask):
        action = cast.agent.park(payload={"code": "a", "amount": 1}, **ask)
        return text_of(desk.get(f"/{action.page_path}", headers=HTMX).text)

    both = page(
        editable=["payload"], payload_schema=SCHEMA, answer_schema={"type": "string", "format": "jwt"}
    )
    assert "2 rules of the agent's schema cannot be checked here" in both
    assert r"code: pattern ^(<b>)\1$" in both
    assert "The answer: format jwt" in both
    assert "cannot be checked" not in page(editable=[], payload_schema=SCHEMA)
    assert "cannot be checked" not in page(editable=["payload"], payload_schema={"type": "object"})
