"""The floor: a bare ASGI route with one SQL statement, on Daphne. Arguments: port, database URL."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor

from daphne.server import Server
from psycopg_pool import ConnectionPool

port, url = sys.argv[1:]
connections = ConnectionPool(url, min_size=4, kwargs={"autocommit": True}, open=True)
threads = ThreadPoolExecutor(4)


def statement(body):
    with connections.connection() as connection:
        if body:
            return connection.execute(
                "INSERT INTO floor (body) VALUES (%s) RETURNING body", [body]
            ).fetchone()[0]
        return connection.execute("SELECT body FROM floor WHERE id = 1").fetchone()[0]


async def application(scope, receive, send):
    body = await asyncio.get_running_loop().run_in_executor(threads, statement, (await receive())["body"])
    await send(
        {"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"%d" % len(body))]}
    )
    await send({"type": "http.response.body", "body": body})


with connections.connection() as setup:
    setup.execute("CREATE TABLE floor (id bigserial PRIMARY KEY, body bytea)")
Server(
    application, [f"tcp:{port}:interface=127.0.0.1"], ready_callable=lambda: print("ready", flush=True)
).run()
