"""One process of a peer. Arguments: peer, database URL, clients, and perhaps a core to keep to.

For each number of seconds on standard input, it runs that long and prints its cycles a second.
"""

import os
import sys
from typing import TypedDict
from uuid import uuid4

from tests.benchmarks.rig import CHECKPOINT, per_second


class State(TypedDict):
    checkpoint: dict
    verdict: str


def langgraph(url, clients, **options):
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Command, interrupt
    from psycopg.rows import dict_row
    from psycopg_pool import ConnectionPool

    settings = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    pool = ConnectionPool(url, min_size=clients, kwargs=settings, open=True)
    PostgresSaver(pool).setup()
    builder = (
        StateGraph(State)
        .add_node("ask", lambda state: {"verdict": interrupt("Refund?")})
        .add_edge(START, "ask")
    )

    def client():
        graph = builder.compile(
            checkpointer=PostgresSaver(pool)
        )  # a saver has a lock, so each client has its own

        def cycle():
            config = {"configurable": {"thread_id": str(uuid4())}}
            assert "__interrupt__" in graph.invoke({"checkpoint": CHECKPOINT}, config, **options)
            assert graph.invoke(Command(resume="approve"), config, **options)["verdict"] == "approve"

        return cycle

    return [client() for _ in range(clients)]


def dbos(url, clients):
    from dbos import DBOS

    settings = {"name": "bench", "system_database_url": url, "log_level": "ERROR"}
    DBOS(config=settings | {"executor_id": str(os.getpid())})

    @DBOS.workflow()
    def gate(checkpoint):
        return DBOS.recv(timeout_seconds=60)

    def cycle():
        handle = DBOS.start_workflow(gate, CHECKPOINT)
        DBOS.send(handle.workflow_id, "approve")
        assert handle.get_result() == "approve"

    DBOS.launch()
    return [cycle] * clients


PEERS = {
    "langgraph": langgraph,
    "langgraph-exit": lambda url, clients: langgraph(url, clients, durability="exit"),
    "dbos": dbos,
}

if __name__ == "__main__":
    os.environ["LANGSMITH_TRACING"] = "false"
    name, url, clients, *core = sys.argv[1:]
    if core:
        os.sched_setaffinity(0, map(int, core))
    cycles = PEERS[name](url, int(clients))
    print("ready", flush=True)
    for seconds in sys.stdin:
        print(per_second(cycles, float(seconds)), flush=True)
    os._exit(0)  # their background threads are slow to stop
