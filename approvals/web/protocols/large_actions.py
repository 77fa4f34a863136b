"""Both protocols must parse an action to answer about it, so a child process answers about a large one."""

from contextlib import suppress

from approvals.errors import Refusal
from approvals.formats import request_body
from approvals.models import Action
from approvals.reads import pages, queries
from approvals.realtime import long_poll
from approvals.realtime.long_poll import Poll
from approvals.security.access import Caller
from approvals.web import asgi, polls
from approvals.web.protocols.exchange import Exchange


def hand_over() -> None:
    """Leaves the request to a child, unless this is one. Nothing may have been done or sent yet."""
    if long_poll.can_wait():
        raise asgi.Costly


async def hand_over_if_large(exchange: Exchange, action_id: str, *, wait_s: float = 0) -> None:
    """A child never waits, so this first waits up to `wait_s` for the action to be settled."""

    def is_large(caller: Caller, poll: Poll) -> bool:
        if pages.stored_bytes(queries.get(Action, caller.actor, action_id)) <= request_body.CHEAP_BYTES:
            return False
        polls.settled_action(poll, caller, action_id, wait_s)
        return True

    with suppress(Refusal):  # the protocol meets it again, and answers in its own form
        if long_poll.can_wait() and await exchange.wait(is_large):
            hand_over()
