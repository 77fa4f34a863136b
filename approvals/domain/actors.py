"""Who does something, and by which route."""

from dataclasses import dataclass
from typing import Literal

CHAT = "slack"  # the channel of a decision made there


@dataclass(frozen=True)
class Actor:
    """Made from a credential and a route, never from what a request says of itself."""

    type: Literal["agent", "reviewer", "policy", "system"]
    name: str
    channel: str
    user_id: int | None = None
    teams: frozenset[str] = frozenset()
    is_admin: bool = False

    @property
    def is_agent(self) -> bool:
        return self.type == "agent"

    @property
    def is_person(self) -> bool:
        return self.type == "reviewer"


SYSTEM = Actor("system", "hitl", "system")
COMMAND_LINE = Actor("system", "command line", "cli")


def policy_actor(name: str | None) -> Actor:
    return Actor("policy", name or "default", "policy")
