"""A2A's operations, over the agent's actions."""

from collections.abc import AsyncGenerator, Callable
from typing import Any, NoReturn, TypeVar

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler, validate_request_params
from a2a.utils import errors
from a2a.utils.task import validate_history_length, validate_page_size

from approvals import lifecycle, limits
from approvals.domain.actors import Actor
from approvals.domain.inputs import Cancellation
from approvals.errors import Conflict, Invalid, NotFound, Refusal, TooLarge
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.models import Action
from approvals.reads import queries
from approvals.realtime import long_poll
from approvals.realtime.long_poll import Poll
from approvals.security.access import Caller
from approvals.web import polls, refusals
from approvals.web.protocols import actions, plain_values
from approvals.web.protocols.a2a import listing, messages, tasks
from approvals.web.protocols.exchange import Exchange

T = TypeVar("T")

EXCHANGE = "hitl.exchange"

_WAITING = types.TaskState.TASK_STATE_INPUT_REQUIRED


class _Ended(Conflict):
    """The task is in a final state, whatever more can happen to its action."""


class _Uncancelable(_Ended):
    pass


_ERRORS: dict[type[Refusal], type[errors.A2AError]] = {  # the first that fits
    NotFound: errors.TaskNotFoundError,
    _Uncancelable: errors.TaskNotCancelableError,
    _Ended: errors.UnsupportedOperationError,
    messages.UnreadablePart: errors.ContentTypeNotSupportedError,
    Invalid: errors.InvalidParamsError,
    TooLarge: errors.InvalidParamsError,
    Conflict: errors.InvalidParamsError,
    Refusal: errors.InternalError,
}


class TaskHandler(RequestHandler):
    @validate_request_params
    async def on_message_send(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> types.Task:
        if params.configuration.HasField("task_push_notification_config"):
            _no_push_notifications()
        history = _history_length(params.configuration)
        parts = context.state[EXCHANGE].arguments
        return await _run(
            context,
            lambda actor: tasks.task(_park_or_comment(actor, params.message, parts), history=history),
        )

    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        """The stream ends at once, since the task is either interrupted or final."""
        yield await self.on_message_send(params, context)

    @validate_request_params
    async def on_get_task(self, params: types.GetTaskRequest, context: ServerCallContext) -> types.Task:
        history = _history_length(params)
        return await _run(
            context, lambda actor: tasks.task(queries.get(Action, actor, params.id), history=history)
        )

    @validate_request_params
    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        size = params.page_size if params.HasField("page_size") else limits.PAGE_SIZE
        validate_page_size(size)
        history = _history_length(params) or 0
        return await _run(context, lambda actor: listing.page(actor, params, size=size, history=history))

    @validate_request_params
    async def on_cancel_task(self, params: types.CancelTaskRequest, context: ServerCallContext) -> types.Task:
        def cancel(actor: Actor) -> types.Task:
            _unfinished(actor, params.id, _Uncancelable)
            try:
                action = lifecycle.cancel_action(
                    actor=actor, action_id=params.id, cancellation=Cancellation()
                )
            except Conflict as conflict:
                raise _Uncancelable(conflict.message, **conflict.details) from None
            return tasks.task(action)

        return await _run(context, cancel)

    @validate_request_params
    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        def attempt(caller: Caller, poll: Poll) -> types.Task:
            action = polls.settled_action(poll, caller, params.id, actions.LONGEST_WAIT_S)
            return tasks.task(action, history=0)

        task = await _run(context, lambda actor: tasks.task(_unfinished(actor, params.id, _Ended)))
        yield task
        while task.status.state == _WAITING and not long_poll.is_closing():
            task = await _wait(context, attempt)
        about: dict[str, Any] = {"task_id": task.id, "context_id": task.context_id}
        for artifact in task.artifacts:
            yield types.TaskArtifactUpdateEvent(artifact=artifact, last_chunk=True, **about)
        yield types.TaskStatusUpdateEvent(status=task.status, metadata=task.metadata, **about)

    async def on_get_extended_agent_card(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError("There is only the public card.")

    async def _push_notifications(self, params: Any, context: ServerCallContext) -> NoReturn:
        _no_push_notifications()

    on_create_task_push_notification_config = _push_notifications
    on_get_task_push_notification_config = _push_notifications
    on_list_task_push_notification_configs = _push_notifications
    on_delete_task_push_notification_config = _push_notifications


def _park_or_comment(actor: Actor, message: types.Message, parts: list[Json]) -> Action:
    """Parks what the message asks; or, if it names a task, keeps it as a comment."""
    conversation = message.context_id
    if len(conversation) > limits.KEY_CHARACTERS or exact_json.storable(conversation) != conversation:
        raise Invalid.at("message.contextId", f"must be text of {limits.KEY_CHARACTERS} characters at most")
    if not message.task_id:
        ask = messages.read_ask(parts, conversation)
        return lifecycle.park_action(actor=actor, ask=ask, conversation=conversation or None).subject
    action = _unfinished(actor, message.task_id, _Ended)
    if conversation not in {"", tasks.context_id(action)}:
        raise Invalid.at("message.contextId", "is not that of the task")
    lifecycle.add_comment(Action, actor=actor, subject_id=action.id, said=messages.read_comment(parts))
    return queries.get(Action, actor, action.id)


def _unfinished(actor: Actor, task_id: str, refusal: type[_Ended]) -> Action:
    action = queries.get(Action, actor, task_id)
    if not action.is_pending:
        message = f"This task has ended as {action.task_state}. Get it to read the outcome."
        raise refusal(message, current_status=action.status)
    return action


def _history_length(params: Any) -> int | None:
    validate_history_length(params)
    return int(params.history_length) if params.HasField("history_length") else None


def _no_push_notifications() -> NoReturn:
    raise errors.PushNotificationNotSupportedError("Give the action a callback_url for a signed webhook.")


async def _run(context: ServerCallContext, work: Callable[[Actor], T]) -> T:
    return await _wait(context, lambda caller, poll: work(caller.actor))


async def _wait(context: ServerCallContext, attempt: Callable[[Caller, Poll], T]) -> T:
    exchange: Exchange = context.state[EXCHANGE]
    try:
        return await exchange.wait(attempt)
    except Refusal as refusal:
        error = next(error for kind, error in _ERRORS.items() if isinstance(refusal, kind))
        # An error's metadata holds only strings.
        facts = {
            name: plain_values.text(value) if isinstance(value, str) else exact_json.dumps(value)
            for name, value in refusals.as_document(refusal).items()
        }
        raise error(facts.pop("message"), data=facts) from None
