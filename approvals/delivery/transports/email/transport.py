"""Notifications, password resets and changes of passkeys, to each person's address."""

from collections.abc import Collection, Iterator
from functools import partial

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.humanize.templatetags.humanize import naturaltime

from approvals import clock
from approvals.delivery.transports.addressees import Recipient
from approvals.delivery.transports.base import RETRY_PERIOD, NotNeeded, Problem, Send, in_thread
from approvals.delivery.transports.email import passkey_changes, password_reset, smtp
from approvals.delivery.transports.notifier import Notifier
from approvals.delivery.transports.people import people_to_tell
from approvals.models import Attempt, Delivery


class EmailTransport(Notifier):
    medium = Delivery.Medium.EMAIL
    max_open = 2
    recipient_field = "user"

    def is_enabled(self) -> bool:
        return settings.HITL_EMAIL_ENABLED

    def recipients(self, teams: Collection[str], *, only: int | None = None) -> list[Recipient]:
        if not self.is_enabled():
            return []
        with_address = User.objects.exclude(email="")
        return people_to_tell(teams, among=with_address.filter(id=only) if only else with_address)

    def address(self, delivery: Delivery) -> str:
        return delivery.user.email if delivery.user else ""

    def prepare(self, delivery: Delivery) -> Send:
        if not (user := delivery.user):
            raise NotNeeded("It has no recipient.")
        if delivery.event_type == Delivery.PASSWORD_RESET:
            call = partial(password_reset.send, user.email, password_reset.compose(user, delivery))
        elif delivery.event_type == Delivery.PASSKEYS_CHANGED:
            call = partial(passkey_changes.send, user.email, passkey_changes.compose(user, delivery))
        else:
            call = partial(smtp.send, user.email, self.compose(delivery))
        return in_thread(delivery, call)

    def problems(self) -> Iterator[Problem]:
        recent = Delivery.objects.filter(created_at__gt=clock.now() - RETRY_PERIOD)
        emails = recent.filter(medium=self.medium, user__isnull=False)  # the condition of an index
        # Ordered by id, the database would walk back through every webhook's attempts to find one.
        last = (
            Attempt.objects.filter(delivery__in=emails).exclude(ended_at=None).order_by("-ended_at").first()
        )
        if last and not last.succeeded:
            text = f"The last email failed, {naturaltime(last.started_at)}: {last.summary}."
            yield Problem(text, last.delivery)
