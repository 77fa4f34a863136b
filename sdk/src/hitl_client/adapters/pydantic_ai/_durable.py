"""Starts, parks and resumes a Pydantic AI agent."""

from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Generator, Sequence
from functools import partial
from typing import Any, Unpack, get_args

from pydantic_ai import (
    AgentRunResult,
    DeferredToolRequests,
    DeferredToolResults,
    RunContext,
    Tool,
    ToolApproved,
    ToolDenied,
    messages,
)
from pydantic_ai.agent import AbstractAgent

from hitl_client import _json
from hitl_client._errors import ConfigurationError
from hitl_client._io import ASYNC, BLOCKING, IO, block
from hitl_client._json import Json
from hitl_client._records import Action, Ask, Run
from hitl_client.adapters._asks import tool_ask
from hitl_client.adapters._claims import Claims
from hitl_client.adapters._core import Adapter, Ended, Paused, StartOptions, Turn
from hitl_client.adapters._notices import describe_outcome, notice, refusal
from hitl_client.adapters._outcomes import Outcome
from hitl_client.adapters._shield import CallShield
from hitl_client.adapters._streams import Stream, astreamed, streamed
from hitl_client.adapters._tools import Misfit, require_fit
from hitl_client.adapters.pydantic_ai._arguments import payload_of
from hitl_client.adapters.pydantic_ai._attempts import Attempt
from hitl_client.adapters.pydantic_ai._guard import CallGuard, delegate_cannot_wait, refusing_delegates
from hitl_client.adapters.pydantic_ai._history import History, conversation_of, open_calls, transcript_of
from hitl_client.adapters.pydantic_ai._internals import function_name, function_tools

Prompt = str | Sequence[messages.UserContent] | None

_CHANGED = "The agent's own code changed this call's arguments. These are the ones that would run."
_OWN_CODE = "An output function or a hook"
_PASSED = "This call belongs to a turn that has ended, and its result is not known here. Do not repeat it."


class RunOptions(StartOptions, total=False):
    """`conversation` defaults to Pydantic AI's own id for it, from `options` or the history."""

    message_history: History | None
    conversation: str | None


class DurableAgent(Adapter[AbstractAgent[Any, Any]]):
    """A Pydantic AI agent whose tool approvals park it on the server, and the workflow that resumes it.

    `options(data)` returns keywords for the agent's `run`, such as `deps`. It is called in each process, and
    what it returns is never sent. `on_finish(outcome)` is called wherever the agent completes, and `on_end`
    for every ending. `tools` says how each tool's calls are shown.
    """

    _framework = "pydantic-ai"
    _distribution = "pydantic-ai-slim"

    async def run(self, prompt: Prompt, **chat: Unpack[RunOptions]) -> Outcome:
        """Runs the agent until it ends or needs a person. `data` is JSON that stays with the run."""
        return await self._start_turn(prompt, ASYNC, None, **chat)

    def run_sync(self, prompt: Prompt, **chat: Unpack[RunOptions]) -> Outcome:
        """As `run`, blocking."""
        return block(self._start_turn(prompt, BLOCKING, None, **chat))

    def astream(self, prompt: Prompt, **chat: Unpack[RunOptions]) -> AsyncGenerator[Any, None]:
        """As `run`, yielding Pydantic AI's events and then the `Outcome`."""
        return astreamed(partial(self._start_turn, prompt, **chat), {})

    def stream(self, prompt: Prompt, **chat: Unpack[RunOptions]) -> Generator[Any, None, None]:
        """As `astream`, blocking."""
        return streamed(partial(self._start_turn, prompt, **chat), {})

    # Starting

    async def _start_turn(
        self,
        prompt: Prompt,
        io: IO,
        stream: Stream | None,
        *,
        message_history: History | None = None,
        conversation: str | None = None,
        **starting: Unpack[StartOptions],
    ) -> Outcome:
        options = {**await self._options(io, starting.get("data")), "message_history": message_history}
        if conversation is None:
            given = options.get("conversation_id") or getattr(
                options.get("conversation"), "conversation_id", None
            )
            conversation = None if given == "new" else given or conversation_of(message_history or ())
        begin = partial(self._begin, prompt)
        return await self._start(
            io, stream, begin=begin, conversation=conversation, options=options, **starting
        )

    async def _begin(self, prompt: Prompt, turn: Turn) -> Ended | Paused:
        options = turn.options
        history = options["message_history"] or getattr(options.get("conversation"), "messages", ())
        if turn.earlier and (calls := open_calls(history)):
            options = {
                **options,
                "deferred_tool_results": await self._results_for(turn.io, turn.earlier, calls),
            }
        return await self._invoke(turn.io, turn.stream, CallGuard(), prompt, options)

    async def _results_for(
        self, io: IO, earlier: Run, calls: Sequence[messages.ToolCallPart]
    ) -> DeferredToolResults:
        """Results for the calls that the conversation's last run left open in the history."""
        parked = zip((await self._parked_agent(io, earlier))["calls"], earlier.actions, strict=True)
        told = {(call["id"], call["name"]): describe_outcome(action) for call, action in parked}
        return DeferredToolResults(
            calls={
                call.tool_call_id: told.get((call.tool_call_id, call.tool_name), _PASSED) for call in calls
            }
        )

    # Running until it stops

    async def _invoke(
        self, io: IO, stream: Stream | None, guard: CallGuard, prompt: Prompt, options: dict[str, Any]
    ) -> Ended | Paused:
        keywords = {**options, **(stream.options if stream else {})}
        keywords["capabilities"] = [*(keywords.get("capabilities") or ()), *guard.capabilities()]
        output_type = keywords.get("output_type") or self._agent.output_type
        if not _can_defer(output_type):
            keywords["output_type"] = [output_type, DeferredToolRequests]
        if stream:
            own = keywords.get("event_stream_handler") or self._agent.event_stream_handler
            keywords["event_stream_handler"] = partial(_emit_events, stream, own)
        # `run_sync` keeps one event loop for the calling thread, and a stream's thread is short-lived.
        run = self._agent.run_sync if io is BLOCKING and not stream else self._agent.run
        with refusing_delegates(_OWN_CODE):
            result: AgentRunResult[Any] = await io.call(run, prompt, **keywords)
        if not isinstance(result.output, DeferredToolRequests):
            return Ended(result, result.output)
        if not open_calls(result.all_messages()):
            raise delegate_cannot_wait(_OWN_CODE)
        return self._paused(result, guard, self._functions(keywords))

    def _functions(self, options: dict[str, Any]) -> dict[str, list[Tool[Any]]]:
        return function_tools([*self._agent.toolsets, *(options.get("toolsets") or ())])

    def _paused(
        self, result: AgentRunResult[Any], guard: CallGuard, functions: dict[str, list[Tool[Any]]]
    ) -> Paused:
        requests: DeferredToolRequests = result.output
        transcript = list(transcript_of(result.all_messages()))
        calls: list[Json] = []
        asks: list[Ask] = []
        for call in (*requests.approvals, *requests.calls):
            key, name, kind = call.tool_call_id, call.tool_name, requests.kind(call.tool_call_id)
            if kind == "external":
                raise ConfigurationError(
                    f"{name} waits for an external result, which is not a person's to give."
                )
            arguments = guard.arguments_of(key, name)
            tool, function = arguments.tool.tool_def, function_name(arguments.tool) or ""
            parked = {"id": key, "name": name, "kind": kind, "declared": function in functions}
            if parked["declared"]:
                schemas = [one.function_schema.json_schema for one in functions[function]]
                parked |= {"function": function, "schema": schemas[0] if len(schemas) == 1 else None}
            # People see what validation hooks made of the arguments, since that is what would run.
            payload, description = arguments.payload_for(requests.validated_args[key]), tool.description
            if key in guard.stopped:
                payload = guard.stopped[key]
                parked["asked_twice"] = True
                if arguments.sent != payload_of(call):
                    parked["earlier_edit"] = arguments.sent
                description = description if payload == arguments.sent else _CHANGED
            calls.append(parked)
            asks.append(
                tool_ask(
                    name,
                    payload_of(call) if payload is None else payload,
                    transcript,
                    description=description,
                    schema=tool.parameters_json_schema,
                    question=kind == "question",
                )
            )
        agent = {"messages": result.all_messages_json().decode(), "calls": calls}
        return Paused(result, agent, asks, conversation=result.conversation_id)

    # Resuming

    async def _restore(
        self, io: IO, parked: Json, actions: Sequence[Action], options: dict[str, Any]
    ) -> Callable[[Claims], Awaitable[Ended | Paused]]:
        functions = self._functions(options)
        for call, action in zip(parked["calls"], actions, strict=True):
            if call["declared"]:
                _require_fit(call, action, functions.get(call.get("function", call["name"]), []))
        history = messages.ModelMessagesTypeAdapter.validate_json(parked["messages"])
        return partial(self._answer, parked, {**options, "message_history": history, "conversation": None})

    async def _answer(self, parked: Json, options: dict[str, Any], claims: Claims) -> Ended | Paused:
        calls, results, notices = parked["calls"], DeferredToolResults(), [*parked.get("notices", ())]
        guard, shield = CallGuard(), CallShield()
        for call, action in zip(calls, claims.actions, strict=True):
            if call["kind"] == "question":
                results.calls[call["id"]] = action.approval().answer if action.approved else refusal(action)
            elif not action.approved:
                results.approvals[call["id"]] = ToolDenied(refusal(action))
            else:
                decision = action.approval()
                arguments = decision.payload if decision.edited else call.get("earlier_edit")
                results.approvals[call["id"]] = ToolApproved(override_args=arguments)
                guard.attempts[call["id"]] = Attempt(claims, shield, action, call)
            if action.approved and (text := notice(action.approval())):
                notices.append(f"About your call {call['id']} to {call['name']}: {text}")
        # As a prompt, a notice leaves the result's type alone, and arrives even if the tool fails.
        prompt = "\n".join(notices) or None
        async with shield:
            stop = await self._invoke(
                ASYNC, claims.stream, guard, prompt, {**options, "deferred_tool_results": results}
            )
        if isinstance(stop, Paused) and not any(one.kind == "response" for one in stop.output.new_messages()):
            # It paused again before the model was asked, which drops the prompt.
            stop.agent["notices"] = notices
        return stop


def _require_fit(call: Json, action: Action, tools: Sequence[Tool[Any]]) -> None:
    if not tools and action.approved:
        raise Misfit(f"the agent no longer has the tool {call['name']}")
    # Older parks kept only the schema that the model saw, which `prepare` may have changed.
    if len(tools) == 1 and (call.get("schema") or not tools[0].prepare):
        schema = tools[0].function_schema
        require_fit(
            call["name"],
            action,
            then=call.get("schema"),
            now=schema.json_schema,
            convert=lambda payload: schema.validator.validate_json(_json.dumps(payload)),
        )


async def _emit_events(stream: Stream, own: Any, ctx: RunContext[Any], events: AsyncIterable[Any]) -> None:
    """The agent's `own` handler, if it has one, still gets every event."""

    async def emitted() -> AsyncGenerator[Any, None]:
        async for event in events:
            stream.emit(event)
            yield event

    passing = emitted()
    if own:
        await own(ctx, passing)
    async for _ in passing:
        pass


def _can_defer(output_type: Any) -> bool:
    members = output_type if isinstance(output_type, (list, tuple)) else get_args(output_type)
    return output_type is DeferredToolRequests or any(map(_can_defer, members))
