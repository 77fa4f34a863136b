"""The guard, with a stubbed resolver. Every address that it is given is on loopback."""

import asyncio
import gzip
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address

import pytest

from approvals.delivery.thread_pool import ThreadPool
from approvals.delivery.transports.webhook import http
from tests.integration.delivery.certificates import self_signed


def post(url, body=b"{}"):
    return asyncio.run(http.post(url, {}, body, ThreadPool("test")))


@pytest.fixture
def looked_up(monkeypatch):
    """Every name is found at 127.0.0.1."""
    names = []
    monkeypatch.setattr(http, "look_up", lambda host: names.append(host) or [ip_address("127.0.0.1")])
    return names


@pytest.fixture
def trusted(tmp_path, monkeypatch):
    """A server's TLS context for hooks.example, whose certificate is trusted."""
    context, pem = self_signed("hooks.example", tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    monkeypatch.setattr(http, "tls_context", http.tls_context.__wrapped__)
    return context


@pytest.mark.parametrize("host", ["hooks.example", "127.0.0.1", "[::ffff:127.0.0.1]"])
def test_an_address_that_is_not_listed_is_never_connected_to(settings, receiver, looked_up, host):
    settings.HITL_ALLOWED_TARGETS = ["other.example"]
    hook = receiver()
    assert "HITL_ALLOWED_TARGETS" in post(f"http://{host}:{hook.port}/").summary
    assert not hook.requests


def test_a_listed_name_is_resolved_once_and_the_request_is_as_the_url_says(
    settings, receiver, looked_up, monkeypatch
):
    settings.HITL_ALLOWED_TARGETS = ["xn--fa-hia.example"]
    hook, proxy = receiver(204), receiver()
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, proxy.url)

    assert post(f"http://ann:p%40ss@faß.example:{hook.port}/a b/é%2F?x=1&y=%20#part").succeeded
    [request] = hook.requests
    assert looked_up == ["xn--fa-hia.example"]
    assert request.path == "/a%20b/%C3%A9%2F?x=1&y=%20"
    assert request.headers["host"] == f"xn--fa-hia.example:{hook.port}"
    assert request.headers["authorization"] == "Basic YW5uOnBAc3M="
    assert not proxy.requests


def test_a_redirect_is_a_failure_and_is_not_followed(receiver):
    elsewhere = receiver()
    reply = f"HTTP/1.1 307 Moved\r\nlocation: {elsewhere.url}\r\ncontent-length: 0\r\n\r\n".encode()
    outcome = post(receiver(lambda handler: handler.wfile.write(reply) and None).url)
    assert outcome[:2] == (False, "HTTP 307 (redirects are not followed)")
    assert not elsewhere.requests


def endless(start, more, pause=0.0):
    def answer(handler):
        handler.wfile.write(start)
        while not handler.server.released.wait(pause):
            handler.wfile.write(more)

    return answer


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "summary"),
    [
        (endless(b"HTTP/1.1 200 OK\r\nx: ", b"x", 0.05), "No answer within 2 seconds"),
        (endless(b"HTTP/1.1 200 OK\r\nx: ", b"x" * 9999), "The connection ended without an HTTP reply"),
        (endless(b"", b"HTTP/1.1 102 Wait\r\n\r\n" * 99), "The connection ended without an HTTP reply"),
        (endless(b"HTTP/1.1 200 OK\r\n\r\n", b"x", 0.05), "HTTP 200"),
        (endless(b"HTTP/1.1 500 No\r\n\r\n", b"x" * 9999), "HTTP 500"),
        (lambda handler: None, "The connection ended without an HTTP reply"),
    ],
)
def test_no_reply_takes_unbounded_time_or_space(receiver, monkeypatch, answer, summary):
    monkeypatch.setattr(http, "TOTAL_S", 2)
    started = time.monotonic()
    outcome = post(receiver(answer).url)
    assert (outcome.succeeded, outcome.summary) == (summary == "HTTP 200", summary)
    assert len(outcome.detail) <= 1024
    assert time.monotonic() - started < 10


def test_endless_1xx_responses_are_cut_off_under_tls_too(receiver, looked_up, trusted):
    hook = receiver(endless(b"", b"HTTP/1.1 102 Wait\r\n\r\n" * 99), tls=trusted)
    assert post(f"https://hooks.example:{hook.port}/").detail == "the reply is too long"


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("status", [200, 413])
def test_a_reply_that_comes_before_the_body_has_left_is_read(looked_up, trusted, monkeypatch, scheme, status):
    monkeypatch.setattr(http, "TOTAL_S", 5)

    def answer_without_reading():
        connection = server.accept()[0]
        if scheme == "https":
            connection = trusted.wrap_socket(connection, server_side=True)
        connection.recv(1024)
        connection.sendall(f"HTTP/1.1 {status} Early\r\ncontent-length: 0\r\n\r\n".encode())
        return connection

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor(1) as thread:
        server.settimeout(10)
        answering = thread.submit(answer_without_reading)
        outcome = post(f"{scheme}://hooks.example:{server.getsockname()[1]}/", b"x" * 16_000_000)
        answering.result().close()
    assert outcome.summary == f"HTTP {status}"


def test_a_compressed_reply_is_not_decompressed(receiver):
    packed = gzip.compress(b"x" * 10_000_000)
    reply = b"HTTP/1.1 500 No\r\ncontent-encoding: gzip\r\n\r\n" + packed
    outcome = post(receiver(lambda handler: handler.wfile.write(reply) and None).url)
    assert outcome[:3] == (False, "HTTP 500", packed[:1024].decode(errors="replace"))


def test_only_allowed_addresses_are_tried_and_in_turn(settings, receiver, monkeypatch):
    settings.HITL_ALLOWED_TARGETS = ["127.0.0.1", "127.0.0.2"]
    hook, found = receiver(), [ip_address(f"127.0.0.{number}") for number in (3, 2, 1)]
    monkeypatch.setattr(http, "look_up", lambda host: found)
    with socket.create_server(("127.0.0.3", hook.port)) as forbidden, socket.socket() as refusing:
        refusing.bind(("127.0.0.2", hook.port))
        assert post(f"http://hooks.example:{hook.port}/").succeeded
        found.pop()
        outcome = post(f"http://hooks.example:{hook.port}/")
        assert (outcome.summary, "127.0.0.2" in outcome.detail) == ("The connection failed", True)
        forbidden.setblocking(False)
        with pytest.raises(BlockingIOError):
            forbidden.accept()


def test_a_slow_resolver_counts_against_the_time(monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(http, "TOTAL_S", 0.2)
    monkeypatch.setattr(http, "look_up", lambda host: released.wait() and [])
    assert post("http://slow.example/").summary == "No answer within 0.2 seconds"
    released.set()


@pytest.mark.parametrize(("hanging", "known_to_be_slow"), [(12, False), (40, True)])
def test_peers_that_hang_together_leave_threads_for_the_others(monkeypatch, hanging, known_to_be_slow):
    monkeypatch.setattr("approvals.delivery.thread_pool._SLOW_S", -1)
    monkeypatch.setattr("approvals.delivery.thread_pool._PROMPT_S", 0.01)
    peers, released = [f"peer {number}" for number in range(hanging)], threading.Event()

    async def scene():
        threads = ThreadPool("test")
        for peer in peers if known_to_be_slow else ():
            await threads.run(peer, int)
        stuck = [asyncio.create_task(threads.run(peer, released.wait)) for peer in peers]
        await asyncio.sleep(0)
        try:
            answer = await asyncio.wait_for(threads.run("prompt", lambda: 42), 10)
        finally:
            released.set()
        return answer, await asyncio.gather(*stuck)

    assert asyncio.run(scene()) == (42, [True] * hanging)


@pytest.mark.slow
def test_a_call_that_was_given_up_keeps_its_thread_and_does_not_hold_up_an_exit():
    started, released = [], threading.Event()

    def call():
        started.append(threading.current_thread())
        released.wait()

    async def scene():
        pool = ThreadPool("test")
        for _ in range(3):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(pool.run("peer", call), 0.3)
        daemons = [thread.daemon for thread in started]
        released.set()
        return daemons, await asyncio.wait_for(pool.run("peer", lambda: 42), 10)

    assert asyncio.run(scene()) == ([True, True], 42)


def test_tls_checks_the_name_although_it_connects_to_an_address(receiver, looked_up, tmp_path, monkeypatch):
    context, pem = self_signed("hooks.example", tmp_path)
    hook = receiver(tls=context)
    monkeypatch.setattr(http, "tls_context", http.tls_context.__wrapped__)

    assert post(f"https://hooks.example:{hook.port}/").summary == "TLS failed"
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    assert post(f"https://impostor.example:{hook.port}/").summary == "TLS failed"
    assert not hook.requests
    assert post(f"https://hooks.example:{hook.port}/", b"x" * 2_000_000).succeeded
    assert len(hook.requests[0].body) == 2_000_000


def test_mozillas_authorities_are_trusted_only_where_the_system_has_none(tmp_path, monkeypatch):
    _, pem = self_signed("hooks.example", tmp_path)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "missing"))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing"))
    assert http.tls_context.__wrapped__().cert_store_stats()["x509"] > 1
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    assert http.tls_context.__wrapped__().cert_store_stats()["x509"] == 1
