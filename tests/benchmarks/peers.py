"""Prints a peer's cycles a second in one round. Arguments: peer, database URL, seconds, processes.

Several processes share the clients between them, and are pinned to cores as hitl's are.
"""

import os
import sys
from multiprocessing import Barrier, Lock, Process, SimpleQueue
from typing import TypedDict
from uuid import uuid4

from hitl.server.supervisor import cores_for
from tests.benchmarks.rig import CHECKPOINT, CLIENTS, per_second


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


def _share(name, url, seconds, clients, core, setting_up, ready, rates):
    if core is not None:
        os.sched_setaffinity(0, {core})
    with setting_up:
        cycles = PEERS[name](url, clients)
    ready.wait(60)
    per_second(cycles, 1)
    rates.put(per_second(cycles, float(seconds)))
    os._exit(0)  # their background threads are slow to stop


def main(name, url, seconds, processes):
    os.environ["LANGSMITH_TRACING"] = "false"
    count = int(processes)
    setting_up, ready, rates = Lock(), Barrier(count), SimpleQueue()
    shares = [
        Process(target=_share, args=(name, url, seconds, CLIENTS // count, core, setting_up, ready, rates))
        for core in cores_for(count)
    ]
    for share in shares:
        share.start()
    for share in shares:
        share.join()
        assert share.exitcode == 0
    print(sum(rates.get() for _ in shares))


if __name__ == "__main__":
    main(*sys.argv[1:])
