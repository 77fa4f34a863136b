"""Adding to the record, always inside the transaction of the change that is recorded."""

from collections.abc import Mapping
from datetime import datetime

from approvals import clock
from approvals.db.fast_path import new_row
from approvals.db.transactions import write_transaction
from approvals.domain.actors import Actor
from approvals.domain.events import ConfigEvent
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.models import Action, ConfigurationChain, Content, DatabaseKey, Event, Run, Subject


def next_event(
    chain: Subject | ConfigurationChain,
    event_type: str,
    *,
    actor: Actor,
    at: datetime,
    facts: Mapping[str, Json],
    content: Content | None,
) -> Event:
    """An unsaved event that extends `chain`, whose row the caller has locked and will save."""
    event = new_row(
        Event,
        chain=chain.id,
        position=chain.chain_length + 1,
        type=event_type,
        at=at,
        actor_type=actor.type,
        actor_name=exact_json.storable(actor.name)[:150],
        channel=actor.channel,
        data=exact_json.dumps(facts),
        content_id=content.id if content else None,
        content_digest=content.digest() if content else None,
        action_id=chain.id if isinstance(chain, Action) else None,
        run_id=chain.id if isinstance(chain, Run) else getattr(chain, "run_id", None),
    )
    event.hash = event.hash_after(chain.chain_head)
    chain.chain_length, chain.chain_head = event.position, event.hash
    return event


def lock_configuration() -> ConfigurationChain:
    """Makes changes of configuration take turns, until the transaction ends."""
    return ConfigurationChain.lock()


def record_configuration(
    event_type: ConfigEvent, *, actor: Actor, name: str, before: Json = None, after: Json = None
) -> Event:
    """Records a sign-in or a change to the thing called `name`. No secret may be passed in."""
    changed = before is not None or after is not None
    content = Content.of({"before": before, "after": after}, findable_by=name) if changed else None
    with write_transaction():
        chain = lock_configuration()
        DatabaseKey.require_own()  # so a replaced key signs nobody in, and sets no password
        facts = {"name": name}
        event = next_event(chain, event_type, actor=actor, at=clock.now(), facts=facts, content=content)
        if content:
            content.save(force_insert=True)
        event.save()
        chain.save()
    return event
