"""One held call, from its first request until its result has been sent.

Clients time out long before people answer. So a call outlives its request, and an identical request joins
it. Once it has been answered it is over, and the next identical request needs an approval of its own.
"""

import asyncio
from contextlib import suppress

from hitl_client import _json
from hitl_client._client import Client, api_of
from hitl_client._commands import _stdio, cause_for_model, print_status
from hitl_client._commands._mcp_proxy.asks import REMEMBERED_S, UNFINISHED, ToolCall, find_or_ask
from hitl_client._commands._mcp_proxy.child import Child
from hitl_client._commands._mcp_proxy.notes import with_notes
from hitl_client._commands._stdio import Message
from hitl_client._errors import AlreadyUsed, NotApproved, NotRun, Unreported
from hitl_client._io import ASYNC
from hitl_client._json import Json
from hitl_client._last_check import Call
from hitl_client._pauses import NOT_AT_ALL, outlasting_pauses
from hitl_client._records import Action, Decision

_CONTINUATION_S = 3600
_FINISHING_S = 30


class ToolFailed(Exception):
    pass


class _Forgotten(Exception):
    """The client did not repeat the call in time."""


class HeldCall:
    def __init__(self, call: ToolCall, client: Client, child: Child, *, timeout: float | None) -> None:
        self._call, self._client, self._child, self._timeout = call, client, child, timeout
        self._requests: list[Message] = []
        self._params: dict[str, Json] = {}  # of the latest request
        self._joined = 0
        self._has_requests = asyncio.Event()
        self._action: Action | None = None
        self._answer: Message | None = None  # the child's
        self._has_started = False
        self._execution: asyncio.Future[Json] | None = None
        self._task = asyncio.create_task(self._complete_or_forget())

    @property
    def is_over(self) -> bool:
        return self._task.done()

    def join(self, request: Message) -> None:
        self._requests.append(request)
        self._params = request["params"]
        self._joined += 1
        self._has_requests.set()
        if self._timeout:
            asyncio.get_running_loop().call_later(self._timeout, self._time_out, request)

    def leave(self, request_id: Json) -> bool:
        """Whether that request was waiting here. A tool that has started is left to finish."""
        before = len(self._requests)
        self._requests = [one for one in self._requests if one["id"] != request_id]
        if not self._requests:
            self._has_requests.clear()
        return len(self._requests) < before

    async def close(self, *, tool_can_finish: bool) -> None:
        """Leaves an open action for the next gate to find. A tool that has started gets time to report."""
        if self._execution and (self._answer or tool_can_finish):
            await asyncio.wait([self._task if self._requests else self._execution], timeout=_FINISHING_S)
        self._fail("The MCP server has ended." if not tool_can_finish else "The client has hung up.")
        self._task.cancel()

    async def _complete_or_forget(self) -> None:
        with suppress(_Forgotten):
            await self._complete()

    async def _complete(self) -> None:
        try:
            # A claim that waited out a pause could start the tool after its client had given up.
            with outlasting_pauses(NOT_AT_ALL):
                decision = await self._approve_and_run()
        except _Forgotten:
            raise
        except NotApproved as refusal:
            await self._until_requested()
            self._refuse(f"Not run. {refusal}\nDo not try to do this in another way.")
        except AlreadyUsed as used:
            await self._until_requested()
            self._refuse(f"Not run again. {used}{_how_to_unblock(used.action)}")
        except Exception as error:
            self._fail(cause_for_model(error, "The approval gate failed"))
        else:
            await self._until_requested()
            assert self._answer
            self._reply(with_notes(self._answer, self._notes(decision)))

    async def _approve_and_run(self) -> Decision:
        listed = self._child.tools.get(self._call.tool, {})
        action = self._action = await find_or_ask(self._client, self._call, listed)
        if action.status == "pending":
            print_status(f"waiting for a decision at {action.inbox_url}")
        while action.status == "pending":
            await self._until_requested()
            action = self._action = await api_of(self._client).poll(ASYNC, action.id)
        decision = action.approval()
        await self._until_requested()  # nothing starts for a client that has given up
        self._execution = asyncio.ensure_future(self._client.aexecute(action, self._run))
        with suppress(ToolFailed, Unreported):
            await self._execution
        if self._answer is None:  # another gate was quicker
            raise AlreadyUsed(await self._client.aget(action.id))
        return decision

    async def _run(self, decision: Decision) -> Json:
        """Called under the claim."""
        if not isinstance(decision.payload, dict):
            raise NotRun("The approved arguments are not an object.")
        approved = {"name": self._call.tool, "arguments": decision.payload}
        while True:
            params = self._params | approved
            Call(self._call.tool, params["arguments"]).require(decision)
            self._has_started = True
            answer = await self._child.call(params)
            result = answer.get("result")
            if not (isinstance(result, dict) and result.get("resultType") == "input_required"):
                break
            # The tool has a question for the client, which answers by making the call again.
            await self._until_requested(_CONTINUATION_S)
            self._reply(answer)
            self._joined = 0
            await self._until_requested(_CONTINUATION_S)
        self._answer = answer
        if not isinstance(result, dict) or result.get("isError"):
            raise ToolFailed(_json.dumps(answer.get("error") or result))
        return result

    async def _until_requested(self, within: float = REMEMBERED_S) -> None:
        try:
            async with asyncio.timeout(within):
                while not self._requests:
                    await self._has_requests.wait()
        except TimeoutError:
            raise _Forgotten("The client did not come back for this call.") from None

    def _notes(self, decision: Decision) -> list[str]:
        notes = []
        if decision.edited:
            notes.append(
                "A reviewer edited this call on purpose, so do not repeat the original. "
                f"It ran with these arguments: {_json.dumps(decision.payload)}"
            )
        if decision.comment:
            notes.append(f"The reviewer's comment: {decision.comment}")
        if self._joined > 1:
            notes.append("This call was made more than once before it was answered. The tool ran once.")
        return notes

    def _time_out(self, request: Message) -> None:
        if any(one is request for one in self._requests) and self.leave(request["id"]):
            where = f" at {self._action.inbox_url}" if self._action else ""
            state = (
                "It is still running." if self._has_started else f"Not run yet: it awaits approval{where}."
            )
            advice = "Call this tool again with the same arguments to go on waiting. It will not run twice."
            _stdio.send(_stdio.tool_error(request, f"{state} {advice}"))

    def _reply(self, answer: Message) -> None:
        for request in self._take_requests():
            _stdio.send(answer | {"id": request["id"]})

    def _fail(self, cause: str) -> None:
        self._refuse(f"{cause} The tool may have run." if self._has_started else f"Not run. {cause}")

    def _refuse(self, cause: str) -> None:
        for request in self._take_requests():
            _stdio.send(_stdio.tool_error(request, cause))

    def _take_requests(self) -> list[Message]:
        requests, self._requests = self._requests, []
        self._has_requests.clear()
        return requests


def _how_to_unblock(action: Action) -> str:
    if action.status in UNFINISHED:
        return f" This call is refused until its outcome is recorded at {action.inbox_url}"
    return ""
