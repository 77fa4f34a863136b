"""The base class of the transports that notify people or teams."""

from abc import abstractmethod
from collections.abc import Collection
from functools import partial
from typing import ClassVar

from approvals.delivery.transports import messages
from approvals.delivery.transports.addressees import Recipient
from approvals.delivery.transports.base import Transport
from approvals.delivery.transports.messages import Message
from approvals.models import Delivery


class Notifier(Transport):
    """Each notice becomes a delivery for each of its `recipients`. Bursts are joined into digests."""

    recipient_field: ClassVar[str]  # the foreign key of `Delivery` that holds `Recipient.id`

    @abstractmethod
    def is_enabled(self) -> bool:
        """Whether it is set up. If not, it has no recipients."""

    @abstractmethod
    def recipients(self, teams: Collection[str], *, only: int | None = None) -> list[Recipient]:
        """Who hears of what is routed to these teams, once for each team. `only` is one recipient's id."""

    def receiver_and_endpoint(self, delivery: Delivery) -> tuple[str, str]:
        field = self.recipient_field
        return self.medium.value, f"{field}:{delivery.serializable_value(field)}"

    def recipient_id(self, delivery: Delivery) -> int:
        return int(delivery.serializable_value(self.recipient_field))

    def compose(self, delivery: Delivery) -> Message:
        """Raises `NotNeeded`."""
        return messages.compose(delivery, partial(self.recipients, only=self.recipient_id(delivery)))
