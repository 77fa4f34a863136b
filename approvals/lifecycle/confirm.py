"""Under `confirm`, an approval needs a passkey's signature over exactly what would run."""

from typing import NamedTuple

from approvals.domain import statements
from approvals.domain.actors import Actor
from approvals.domain.edits import Proposal
from approvals.formats.exact_json import Json
from approvals.lifecycle import obstacles
from approvals.lifecycle.change import Change
from approvals.models import Action, Event
from approvals.reads import queries
from approvals.security import passkeys
from approvals.security.passkeys import PasskeyRequired, Proof


class Signed(NamedTuple):
    """What a signature adds to the approval's event and to its vote. Nothing, if the policy asks for none."""

    facts: dict[str, Json]
    vote: dict[str, Json]


def require(
    change: Change,
    action: Action,
    actor: Actor,
    proof: Proof | None,
    *,
    comment: str | None,
    final: Proposal | None = None,
) -> Signed:
    """Call it after every other check and before any write: with no proof, the desk prompts for one."""
    if not action.rule.confirm:
        return Signed({}, {})
    if obstacle := obstacles.to_confirming(actor, action):
        raise PasskeyRequired(obstacle.message)
    queries.load_contents([action])
    assert action.ask.salt  # only what is closed is erased
    digest = statements.content_digest(
        salt=action.ask.salt, ask_digest=action.ask.digest(), final=final or action.current, comment=comment
    )
    if action.is_pending:
        statement = statements.approving(actor.name, action.id, action.revision, digest)
    else:
        position = action.chain_length
        statement = statements.retrying(actor.name, action.id, action.revision, digest, position=position)
    passkey, evidence = passkeys.confirm(actor.user_id, statement, proof, now=change.now)
    # A passkey that was removed and added again has forgotten what it signed. The record has not.
    if Event.objects.filter(chain=action.id, data__contains=evidence["nonce"]).exists():
        raise PasskeyRequired(passkeys.SPENT)
    return Signed({"passkey": evidence | {"digest": digest}}, {"passkey": str(passkey.id)})
