from django.utils import timezone

from approvals.models import Heartbeat
from tests.admin.pages import Visitor


def test_a_reviewer_is_forbidden_even_with_djangos_staff_flag(cast):
    cast.reviewer.user.is_staff = True
    cast.reviewer.user.save()
    assert Visitor(cast.reviewer).client.get("/admin/").status_code == 403


def test_the_admin_warns_when_no_worker_has_been_heard_from(admin, time_machine):
    assert "No worker is running" in admin.open("/admin/").text
    Heartbeat.objects.create(at=timezone.now())
    assert "No worker is running" not in admin.open("/admin/").text
    time_machine.move_to(timezone.now().timestamp() + 61)
    assert "No worker is running" in admin.open("/admin/").text
