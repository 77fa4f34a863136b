"""A streaming chat server whose refunds wait for a person: `uvicorn chat_server:app --port 8001`.

POST /chats/{id}      takes a message, and streams the reply as lines of JSON
GET /answers/{run}    waits for the decision, and streams the rest of the reply
"""

import asyncio
import json
from contextlib import asynccontextmanager, suppress

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph_agent import graph
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from hitl_client import ConversationParked, HitlError
from hitl_client.adapters import Outcome
from hitl_client.adapters.langgraph import DurableGraph


@asynccontextmanager
async def support():
    """Also a worker's target, for customers who have left: `hitl-client worker chat_server:support`."""
    async with AsyncSqliteSaver.from_conn_string("chats.sqlite") as saver:
        shown = {"refund": {"title": "Refund order {order}", "editable": ["amount"]}}
        yield DurableGraph("support", graph.copy({"checkpointer": saver}), tools=shown)


def line(**members):
    return json.dumps(members) + "\n"


async def lines(events):
    try:
        async for event in events:
            if isinstance(event, Outcome):
                yield line(status=event.status, run=event.run_id, answer=event.answer or event.reason)
            elif event[0].type != "tool" and event[0].text:
                yield line(text=event[0].text)
    except ConversationParked as parked:
        yield line(status="parked", run=parked.run.id, answer="We are still waiting for a colleague.")
    except HitlError as error:
        yield line(error=str(error))


async def chat(request):
    message = None
    with suppress(ValueError):
        message = await request.json()
    if not (isinstance(message, dict) and isinstance(message.get("text"), str)):
        return JSONResponse({"error": 'Send JSON such as {"text": "Hello"}.'}, 400)
    events = request.state.support.astream(
        {"messages": [("user", message["text"])]},
        thread_id=request.path_params["id"],
        if_parked="withdraw" if message.get("never_mind") else "raise",
        stream_mode="messages",
    )
    return StreamingResponse(lines(events), media_type="application/x-ndjson")


async def once_decided(bot, run_id):
    overtaken = True  # by a worker or another tab, whose answer is then waited for
    while overtaken:
        while (status := (await bot.client.aget_run(run_id, wait=25)).status) in ("parked", "running"):
            await asyncio.sleep(1 if status == "running" else 0)
        async for event in bot.astream_resume(run_id, stream_mode="messages"):
            overtaken = isinstance(event, Outcome) and event.run and event.run.status == "running"
            if not overtaken:
                yield event


async def answer(request):
    events = once_decided(request.state.support, request.path_params["run"])
    return StreamingResponse(lines(events), media_type="application/x-ndjson")


@asynccontextmanager
async def lifespan(app):
    async with support() as bot:
        yield {"support": bot}


app = Starlette(
    routes=[Route("/chats/{id}", chat, methods=["POST"]), Route("/answers/{run}", answer)], lifespan=lifespan
)
