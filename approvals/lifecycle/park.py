"""Parking an action, or a run with its actions."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit

from django.conf import settings

from approvals.db.fast_path import hot_queries, new_row
from approvals.domain import events, summaries
from approvals.domain.actors import Actor, policy_actor
from approvals.domain.asks import Ask, FirstPark, NextPark, key_digest
from approvals.domain.states import ClosedReason, RunStatus
from approvals.errors import Conflict, Invalid
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.lifecycle import (
    claims,
    contexts,
    deadlines,
    drafts,
    files,
    finalize,
    locks,
    never_ran,
    pauses,
    routing,
    rulings,
)
from approvals.lifecycle.change import Change, conflict, transition
from approvals.lifecycle.drafts import AskDraft, ParkDraft
from approvals.lifecycle.rulings import Ruling
from approvals.models import Action, Checkpoint, Content, Notice, Run
from approvals.reads import documents, queries
from approvals.reads.queries import Id
from approvals.security import access
from approvals.security.access import S
from approvals.security.targets import AllowedTargets

AnyPark = TypeVar("AnyPark", FirstPark, NextPark)


class Parked(NamedTuple):
    subject: Action
    is_new: bool  # False when an idempotency key found it


class ParkedRun(NamedTuple):
    subject: Run
    is_new: bool
    park: Sequence[Action]


def park_action(*, actor: Actor, ask: Ask, conversation: str | None = None) -> Parked:
    access.require_agent(actor, "park")
    _check_callbacks({"callback_url": ask.callback_url})
    return _park_action(actor, drafts.of_ask(files.described(actor, ask)), conversation)


@transition
def _park_action(change: Change, actor: Actor, draft: AskDraft, conversation: str | None) -> Parked:
    ask = draft.ask
    earlier = _under_key(Action, actor, ask.idempotency_key)
    if not earlier and ask.revises:
        # A twin of this request may be revising the same action; once that is locked, the twin has committed.
        locks.lock(change, Action, actor, ask.revises)
        earlier = _under_key(Action, actor, ask.idempotency_key)
    if not earlier:
        added = _add_actions(change, actor, [draft], run=None, session=None)
        [action] = added
        action.conversation = conversation
        _announce(change, actor, added)
        return Parked(action, is_new=True)

    action = locks.lock(change, Action, actor, earlier.id)
    _require_same(action, draft.fingerprint)
    if action.may_have_run:
        message = "The action under this idempotency key was already claimed or reported."
        raise conflict(action, message, code="already_used", action=documents.action(action))
    return Parked(action, is_new=False)


def park_run(*, actor: Actor, park: FirstPark) -> ParkedRun:
    access.require_agent(actor, "park")
    _check_callbacks({"callback_url": park.callback_url} | _callbacks_of(park.actions))
    draft = drafts.of_park(_with_files(actor, park), park.requested_by)
    try:
        return _park_run(actor, park, draft)
    except Conflict:
        if not park.idempotency_key:
            raise
        return _park_run(actor, park, draft)  # a twin of this request may have just caused it


def park_again(*, actor: Actor, run_id: Id, park: NextPark) -> Run:
    """Ends the claim and parks the run with new actions."""
    _check_callbacks(_callbacks_of(park.actions))
    # Read before the lock. Only the holder of the claim could change it meanwhile.
    requested_by = park.requested_by or queries.get(Run, actor, run_id).requested_by
    return _park_again(actor, run_id, park, drafts.of_park(_with_files(actor, park), requested_by))


def _with_files(actor: Actor, park: AnyPark) -> AnyPark:
    if not any(ask.attachments for ask in park.actions):
        return park
    asks = [files.described(actor, ask, at=f"actions.{index}.") for index, ask in enumerate(park.actions)]
    return park.model_copy(update={"actions": asks})


@transition
def _park_run(change: Change, actor: Actor, park: FirstPark, draft: ParkDraft) -> ParkedRun:
    packed = draft.checkpoint
    if earlier := _under_key(Run, actor, park.idempotency_key):
        _require_same(earlier, draft.fingerprint)
        run = locks.lock(change, Run, actor, earlier.id)
        return ParkedRun(run, is_new=False, park=change.park_of(run))

    run = change.hold(
        new_row(Run, agent_id=actor.name, workflow=park.workflow, fingerprint=draft.fingerprint)
    )
    actions = _add_actions(change, actor, draft.asks, run=run, session=park.session)
    run.created_at = change.now
    _describe_park(change, run, park, packed, earlier={}, context=draft.context)
    change.record(run, events.PARKED, actor=actor, content=run.ask, park=run.park, workflow=run.workflow)
    if packed:
        change.insert(new_row(Checkpoint, run_id=run.id, compressed=packed.compressed))
    _announce(change, actor, actions)
    return ParkedRun(run, is_new=True, park=list(actions))


@transition
def _park_again(change: Change, actor: Actor, run_id: Id, park: NextPark, draft: ParkDraft) -> Run:
    packed = draft.checkpoint
    run = locks.lock(change, Run, actor, run_id)
    access.require_agent(actor, "park")
    receipt = exact_json.fingerprint([draft.fingerprint, packed.sha256 if packed else None])
    if claims.is_repeat(run, park.claim_id, receipt):
        return run
    claims.require_holder(run, park.claim_id)
    claims.require_nothing_executing(change, run, actor)

    ending = change.park_of(run)
    run.park += 1
    run.automatic_retries = 0
    actions = _add_actions(change, actor, draft.asks, run=run, session=park.session or run.asked.session)
    context = run.ask.context_verbatim if draft.context is None else draft.context
    earlier = run.ask.fields
    if packed and run.resumed_version not in {None, run.version}:  # the new state is the resumer's
        earlier = earlier | {"version": run.resumed_version}
    _describe_park(change, run, park, packed, earlier=earlier, context=context)
    claims.end(change, run, receipt)
    change.move(run, RunStatus.PARKED, actor=actor, content=run.ask, park=run.park)
    never_ran.flag_left_behind(change, run, never_ran.approvals_in(ending))
    if packed:
        Checkpoint(run_id=run.id, compressed=packed.compressed).save()
    _announce(change, actor, actions)
    return run


def _describe_park(
    change: Change,
    run: Run,
    park: FirstPark | NextPark,
    packed: drafts.Packed | None,
    *,
    earlier: dict[str, Json],
    context: Json,
) -> None:
    apart = {"context", "checkpoint", "actions", "claim_id"}
    fields = earlier | {name: value for name, value in park.given().items() if name not in apart}
    if packed:
        fields["checkpoint_sha256"] = packed.sha256
    asked = FirstPark.from_stored(fields)
    vars(run).update(asked.columns(), conversation=asked.conversation, parked_at=change.now)
    run.ask = Content.of(fields, context=context, findable_by=f"{run.title}\n{run.workflow}")
    run.ask.also_find_by(run.requested_by)
    contexts.store_once(run, change.park_of(run))
    finalize.route_run(change, run)


def _add_actions(
    change: Change, actor: Actor, drafted: Sequence[AskDraft], *, run: Run | None, session: str | None
) -> dict[Action, Ruling]:
    asks = [draft.ask for draft in drafted]
    is_under_way = run and run.park > 1  # and so may always park, or its work would be lost
    if not is_under_way:
        pauses.require_unpaused(change, actor.name)
    if run:
        _require_fresh_keys(actor, asks)
    replaced = [
        _withdraw_for_revision(change, actor, ask.revises, run) if ask.revises else None for ask in asks
    ]
    if len({one.id for one in replaced if one}) < sum(map(bool, replaced)):
        raise Invalid.at("actions", "two of them revise the same action")
    if not is_under_way:
        pauses.require_room(change, actor.name, adding=len(asks), replacing=[one for one in replaced if one])
    sessions = [ask.session or session for ask in asks]
    ruled = rulings.rule_on(change, actor.name, asks, sessions)
    for index, ruling in enumerate(ruled):
        if ruling.mistake:
            raise Invalid.at(f"actions.{index}.requested_by" if run else "requested_by", ruling.mistake)
    return {
        _new_action(change, actor, draft, ruling, own_session, run, old): ruling
        for draft, ruling, own_session, old in zip(drafted, ruled, sessions, replaced, strict=True)
    }


def _new_action(
    change: Change,
    actor: Actor,
    draft: AskDraft,
    ruling: Ruling,
    session: str | None,
    run: Run | None,
    replaced: Action | None,
) -> Action:
    ask, rule = draft.ask, routing.with_hours(ruling.rule, change.now)
    action = new_row(
        Action,
        agent_id=actor.name,
        audience_id=ruling.routing.audience(rule, asks_people=not ruling.verdict),
        run_id=run.id if run else None,
        park=run.park if run else None,
        revises_id=replaced.id if replaced else None,
        summary=summaries.summary(ask.payload, rule.summary) if rule.summary else draft.summary,
        owner=change.agent(actor.name).owner_name,
        requester_ids=list(ruling.routing.requesters) or None,
        fingerprint=draft.fingerprint,
        frozen_policy=rule.freeze(),
        approvals_needed=rule.approvals_in_all,
        is_restricted=rule.restricts_approvers,
        session=session,
        review_reason=ruling.review_reason and ruling.review_reason.value,
        created_at=change.now,
        **ask.columns(change.now),
    )
    action.ask = draft.content
    action.ask.also_find_by(action.owner, rule.summary and action.summary)
    deadlines.start_step(change, action)
    return change.hold(action)


def _announce(change: Change, actor: Actor, actions: dict[Action, Ruling]) -> None:
    for action, ruling in actions.items():
        change.record(action, events.CREATED, actor=actor, content=action.ask, **_facts(action, ruling))
    for action, (_, _, verdict, _, standing) in actions.items():
        cover: dict[str, Json] = {}
        if standing:
            action.standing_id, action.standing_granted_by = standing.id, standing.granted_by
            cover = {"standing": str(standing.id), "granted_by": standing.granted_by}
        if verdict:
            finalize.conclude(change, action, verdict, actor=policy_actor(action.rule.name), **cover)
        else:
            change.notify(action, Notice.Reason.NEW)
    files.attach(change, actions)


def _facts(action: Action, ruling: Ruling) -> dict[str, Json]:
    """`requested_by` is the agent's text, so it is in the content, where erasure reaches it."""
    optional = {
        "review_reason": action.review_reason,
        "owner": action.owner,
        "requesters": list(ruling.routing.requesters.values()),
        "requester_ids": action.requester_ids,
    }
    return {
        "kind": action.kind,
        "run_id": action.run_id and str(action.run_id),
        "park": action.park,
        "policy": action.rule.document(),
        "teams": action.teams,
        **{name: value for name, value in optional.items() if value},
        **deadlines.stated_deadline(action),
    }


def _withdraw_for_revision(change: Change, actor: Actor, action_id: str, run: Run | None) -> Action:
    earlier = queries.get(Action, actor, action_id)
    if earlier.run_id and earlier.run_id != (run and run.id):
        raise conflict(earlier, "A run's action is revised only by parking that run again.")
    # Not `locks.lock`, which could save the half-made park. Its run, if it has one, is locked already.
    earlier = change.hold(Action.objects.select_for_update().get(id=earlier.id))
    if earlier.replacements.exists():
        raise conflict(earlier, "That action was already revised.", code="already_revised")
    if earlier.may_have_run:
        raise conflict(earlier, "That action was claimed or executed, so it cannot be revised.")
    deadlines.catch_up(change, [earlier])
    if earlier.status in finalize.WITHDRAWABLE:
        finalize.expire(change, earlier, ClosedReason.REVISED, actor=actor)
    return earlier


def _under_key(model: type[S], actor: Actor, idempotency_key: str | None) -> S | None:
    digest = key_digest(idempotency_key)
    return hot_queries.by_idempotency_key.first(model, actor.name, digest) if digest else None


def _require_same(earlier: Action | Run, fingerprint: str | None) -> None:
    if earlier.fingerprint != fingerprint:
        message = f"This idempotency key was used for another {earlier.noun}, {earlier.id}."
        raise conflict(earlier, message, code="idempotency_conflict")


def _require_fresh_keys(actor: Actor, asks: Sequence[Ask]) -> None:
    keys = [key_digest(ask.idempotency_key) for ask in asks if ask.idempotency_key]
    if len(set(keys)) < len(keys):
        raise Invalid.at("actions", "two of them have the same idempotency_key")
    if keys and Action.objects.filter(agent_id=actor.name, idempotency_key__in=keys).exists():
        raise Conflict("An action's idempotency key was used before.", code="idempotency_conflict")


def _callbacks_of(asks: Sequence[Ask]) -> dict[str, str | None]:
    return {f"actions.{index}.callback_url": ask.callback_url for index, ask in enumerate(asks)}


def _check_callbacks(urls: dict[str, str | None]) -> None:
    for path, url in urls.items():
        if url and AllowedTargets(settings.HITL_ALLOWED_TARGETS).refuse_without_lookup(
            urlsplit(url).hostname or ""
        ):
            raise Invalid.at(path, "is not a public address, and is not in HITL_ALLOWED_TARGETS")
