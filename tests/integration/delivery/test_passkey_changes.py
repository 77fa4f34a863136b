import pytest

from approvals.delivery import notices
from approvals.models import Delivery
from approvals.web.admin.base import url_of
from tests.harness.passkeys import enrol
from tests.harness.waits import eventually
from tests.integration.web.admin.pages import Visitor


@pytest.mark.slow
def test_each_change_is_mailed_and_joins_no_digest(cast, on_localhost, mailbox, start_engine):
    enrol(cast.reviewer, "R&D phone", existing=enrol(cast.reviewer))
    admin = Visitor(cast.admin)
    admin.send(url_of(cast.reviewer.user, "passkeys"))
    cast.agent.park()
    notices.distribute()
    start_engine()
    eventually(lambda: Delivery.objects.filter(state="sent").count() == 4)

    texts = [one.get_content() for one in mailbox.messages if "passkeys" in one["Subject"]]
    assert len(texts) == 3
    assert any("“R&D phone” was added by reviewer" in text for text in texts)
    assert any(text.count("was removed by admin") == 2 for text in texts)
    assert "A change of passkeys" in admin.open("/admin/approvals/delivery/").text
