"""Gated code gets its own receipt, and the example's service pays for nothing else."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx2
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from jwt.utils import base64url_decode, base64url_encode

from approvals.security import receipts
from hitl_client import Ask, Client, ConfigurationError, aget_receipt, gate, get_receipt, work, workflow
from hitl_client.receipts import Verifier
from tests.acceptance.sdk.support import pause, pending, resume
from tests.harness.cast import set_policies
from tests.harness.waits import at_once, eventually, free_port

pytestmark = pytest.mark.one_database

EXAMPLE = "sdk/examples/receipts"
SMALL_ONES = """
[[policy]]
name = "Small"
decide = "approve"
when = [{ path = "payload.amount", op = "lt", value = 5 }]
"""


@pytest.fixture
def approved(hitl_env, server):
    """Everything is approved at once. This gives the payload of a receipt."""
    set_policies('[[policy]]\nname = "All"\ndecide = "approve"')
    verifier = Verifier(server.url)
    return lambda receipt: verifier.verify(receipt, kind="pay", accept_policy=True).payload


def test_every_way_of_executing_gets_its_own(approved):
    @gate(kind="pay")
    def pay(n: int):
        return get_receipt()

    @gate(kind="pay")
    async def apay(n: int):
        await asyncio.sleep(0)
        return await aget_receipt()

    @gate(kind="pay")
    def around(n: int):
        return [get_receipt(), pay(n + 1), get_receipt()]

    async def side_by_side():
        in_a_thread = Client().acall(Ask("pay", "Pay", payload={"n": 6}), lambda decision: get_receipt())
        return await asyncio.gather(apay(4), apay(5), in_a_thread)

    @workflow("payouts")
    def payouts(run):
        got.extend(run.execute(*pair) for pair in zip(run.actions, (pay, apay), strict=True))

    got = [pay(1), *around(2), *asyncio.run(side_by_side())]
    payouts.park({}, pay.ask(7), apay.ask(8))
    work(payouts, once=True)
    Client().create(Ask("pay", "Pay", payload={"n": 9}, dispatch=True))
    Client().execute_next(lambda decision: got.append(get_receipt()))

    assert [approved(one)["n"] for one in got] == [1, 2, 3, 2, 4, 5, 6, 7, 8, 9]
    with pytest.raises(ConfigurationError, match="inside the gated function"):
        get_receipt()


def test_it_waits_out_a_pause(approved, caplog, monkeypatch):
    monkeypatch.setattr("hitl_client._http._retry_after", lambda response: 0)

    @gate(kind="pay", client=Client(retry_for=0))
    def pay(n: int):
        pause()
        return get_receipt()

    with ThreadPoolExecutor(1) as thread:
        paying = thread.submit(pay, 1)
        eventually(lambda: "has paused the agent" in caplog.text or paying.done())
        assert not paying.done()
        resume()
        assert approved(paying.result()) == {"n": 1}


def forgeries(genuine, server):
    """What an agent might make of a receipt, and what the service should say of each."""
    [key] = httpx2.get(f"{server.url}/.well-known/jwks.json", trust_env=False).json()["keys"]
    claims, named = jwt.decode(genuine, options={"verify_signature": False}), {"kid": key["kid"]}
    more = claims | {"payload": '{"payee":"Mallory","amount":9999}'}
    header, _, signature = genuine.split(".")
    own_key = Ed25519PrivateKey.generate()
    own_jwk = jwt.algorithms.OKPAlgorithm.to_jwk(own_key.public_key(), as_dict=True)
    return [
        (jwt.encode(more, None, "none", headers=named), "alg value is not allowed"),
        (jwt.encode(more, base64url_decode(key["x"]), "HS256", headers=named), "alg value is not allowed"),
        (jwt.encode(more, own_key, "EdDSA", headers=named), "Signature verification failed"),
        (
            jwt.encode(more, own_key, "EdDSA", headers={"kid": "mine", "jwk": own_jwk}),
            "not signed with a key",
        ),
        (
            f"{header}.{base64url_encode(json.dumps(more).encode()).decode()}.{signature}",
            "verification failed",
        ),
        (json.dumps({"payee": "Mallory", "amount": 9999}), "not valid"),
        # The tests share the server's secret key, so these two are truly signed.
        (receipts.sign(claims | {"iat": claims["iat"] - 301, "exp": claims["exp"] - 301}), "expired"),
        (receipts.sign(claims | {"iss": f"{server.url}/staging"}), "Invalid issuer"),
    ]


def test_the_example_pays_what_a_person_approved_once_and_nothing_else(
    hitl_env, server, agent, reviewer, spawn, tmp_path
):
    set_policies(SMALL_ONES)
    bank_port, port = free_port(), free_port()
    url, secret = f"http://127.0.0.1:{port}", {"BANK_KEY": "held by the service alone"}
    env = secret | {"BANK_URL": f"http://127.0.0.1:{bank_port}", "HITL_API_KEY": ""}
    bank = spawn(f"{EXAMPLE}/bank.py", bank_port, ready="is open", env=secret)
    service = spawn(f"{EXAMPLE}/payments.py", port, tmp_path / "ledger", ready="is ready", env=env)
    send = partial(httpx2.post, url, verify=False, trust_env=False)

    def transfers():
        return [line for line in bank.output.splitlines() if line.startswith("Transferred")]

    def receipt_for(amount, kind="payment.send"):
        action = agent.park(kind=kind, payload={"payee": "Bolt", "amount": amount})
        if action["status"] == "pending":
            reviewer.approve(action)
        agent.ok(f"/actions/{action['id']}/claim")
        return agent.read(f"/actions/{action['id']}/receipt")["receipt"]

    payer = spawn(f"{EXAMPLE}/agent.py", env={"PAYMENTS_URL": url})
    edit = '{"verdict": "approve", "edited": {"payload.amount": 40.10}}'
    reviewer.post(f"/actions/{pending(reviewer)['id']}/decision", content=edit).raise_for_status()
    assert (payer.process.wait(60), payer.output) == (0, "Paid 40.10 to Acme, approved by reviewer.\n")
    assert transfers() == ["Transferred 40.10 to Acme"]

    genuine = receipt_for(70)
    for token, why in [
        *forgeries(genuine, server),
        (receipt_for(70, kind="email.send"), "for the kind 'email.send'"),
        (receipt_for(1), "No person approved this"),
    ]:
        answer = send(content=token)
        assert (answer.status_code, why in answer.text) == (403, True), answer.text
    assert send(content=receipt_for(70.001)).status_code == 422
    assert len(transfers()) == 1

    first, *others = sorted(one.status_code for one in at_once([partial(send, content=genuine)] * 5))
    assert (first, set(others) - {409, 423}) == (200, set())
    service.kill()
    service.start()
    jti = jwt.decode(genuine, options={"verify_signature": False})["jti"]
    for again in (genuine, agent.read(f"/actions/{jti}/receipt")["receipt"]):
        assert send(content=again).status_code == 409
    assert transfers() == ["Transferred 40.10 to Acme", "Transferred 70 to Bolt"]

    bank.kill()
    in_doubt = receipt_for(80)
    assert [send(content=in_doubt).status_code for _ in range(2)] == [502, 423]
