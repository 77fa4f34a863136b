"""Checking that each approval under `confirm` was signed by its giver's passkey, over what was approved.

It goes by the record alone, so neither a passkey's removal nor a new base URL changes the result.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from approvals.audit.replay import Written
from approvals.domain import events, statements
from approvals.domain.asks import Ask
from approvals.domain.edits import Proposal
from approvals.domain.events import ConfigEvent
from approvals.domain.policies import Decide, Rule
from approvals.domain.states import ActionStatus, Verdict
from approvals.formats.exact_json import Json
from approvals.models import CONFIGURATION_CHAIN, Event
from approvals.security import ceremonies

_ADDED, _REMOVED = ConfigEvent.USER_PASSKEY_ADDED, ConfigEvent.USER_PASSKEY_REMOVED


class Enrolments:
    """Who had which passkey when. It is read when first needed."""

    def held(self, approval: Event, host: str, public_key: str) -> bool:
        # A passkey is locked while it is used or removed, so the ids of those events are in their true order.
        changes = self._changes[approval.actor_name, host, public_key]
        return sum(step for event_id, step in changes if event_id < approval.pk) > 0

    @cached_property
    def _changes(self) -> dict[tuple[str, str, str], list[tuple[int, int]]]:
        found = defaultdict(list)
        recorded = Event.objects.filter(chain=CONFIGURATION_CHAIN, type__in=[_ADDED, _REMOVED])
        for event in recorded.select_related("content"):
            written = event.content.fields if event.content else {}
            if key := written.get("after") or written.get("before"):
                step = 1 if event.type == _ADDED else -1
                found[event.facts["name"], key["host"], key["public_key"]].append((event.pk, step))
        return found


class SignatureCheck:
    """Fed the events that follow an action's first. Each fault completes a sentence about the event."""

    def __init__(self, created: Event, ask: Written, rule: Rule, enrolments: Enrolments) -> None:
        self._created, self._rule, self._enrolments = created, rule, enrolments
        self._ask = None if ask is None else Ask.from_stored(ask)
        self._current = Proposal.of(self._ask) if self._ask else None  # None once it cannot be known
        self._status, self._revision = created.facts["status"], 0
        self._signers: set[str] = set()  # of the current content
        self._nonces: set[str] = set()

    def faults(self, event: Event, written: Written) -> Iterator[str]:
        facts, edits = event.facts, event.declaration is events.EDITED
        decides = facts.get("verdict") == Verdict.APPROVE
        retries = not decides and facts["status"] == ActionStatus.APPROVED != self._status
        if edits or decides:
            self._adopt(written, is_new=edits)
        is_approval = edits or decides or retries or event.declaration is events.APPROVAL_GIVEN
        if is_approval and not self._needs_nobody(event, retries=retries):
            if fault := self._signature_fault(event, written, retries=retries):
                yield fault
            self._signers.add(event.actor_name)
            if others := sorted(set(facts.get("approvers", ())) - self._signers):
                yield f"counts {', '.join(others)}, whose passkey did not sign what was approved"
            given, needed = len(set(facts.get("approvers", ()))), self._rule.approvals_in_all
            if decides and given < needed:
                yield f"has {given} of the {needed} signatures that its policy demands"
        self._status = facts["status"]
        self._revision += edits

    def _adopt(self, written: Written, *, is_new: bool) -> None:
        before = self._current
        self._current = Proposal.of(self._ask, written) if self._ask and written is not None else None
        if is_new or (before and self._current and not before.same_as(self._current)):
            self._signers.clear()

    def _needs_nobody(self, event: Event, *, retries: bool) -> bool:
        """What a policy approves as it arrives, or what is offered again because repeating it is harmless."""
        if event.actor_type == "reviewer":
            return False
        if retries:
            return self._status != ActionStatus.PENDING and (not self._ask or self._ask.idempotent)
        is_at_once = event.position == 2 and not event.facts.get("timed_out")
        return (
            self._rule.decide == Decide.APPROVE and is_at_once and "review_reason" not in self._created.facts
        )

    def _signature_fault(self, event: Event, written: Written, *, retries: bool) -> str | None:
        signed: Json = event.facts.get("passkey")
        if not signed:
            return "has no passkey's signature, which its policy demands"
        terms = event.actor_name, event.chain, self._revision, signed["digest"]
        statement = (
            statements.retrying(*terms, position=event.position - 1)
            if retries
            else statements.approving(*terms)
        )
        try:
            ceremonies.verify_assertion(
                ceremonies.Assertion(
                    signed["authenticator_data"], signed["client_data"], signed["signature"]
                ),
                statement.challenge(signed["nonce"], signed["expires_at"]),
                origin=signed["origin"],
                public_key=signed["public_key"],
            )
        except ceremonies.NotVerified as error:
            return f"has a passkey's signature that does not hold ({error})"
        if signed["nonce"] in self._nonces:
            return "repeats an earlier passkey's signature"
        self._nonces.add(signed["nonce"])
        if event.at.timestamp() >= signed["expires_at"]:
            return "has a passkey's signature that had expired"
        if not self._enrolments.held(event, ceremonies.host_of(signed["origin"]), signed["public_key"]):
            return f"was signed by a passkey that {event.actor_name} did not have"
        if self._digest(event, written) not in (None, signed["digest"]):
            return "has a passkey's signature over other content"
        return None

    def _digest(self, event: Event, written: Written) -> str | None:
        """None if content is erased or altered, which the chain's own check sees to."""
        ask, ask_digest = self._created.content, self._created.content_digest
        if not (self._current and ask and ask.salt and ask_digest) or (event.content_id and written is None):
            return None
        comment = (written or {}).get("comment")
        return statements.content_digest(
            salt=ask.salt, ask_digest=ask_digest, final=self._current, comment=comment
        )
