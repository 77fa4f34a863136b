"""A payments service that holds the bank's key, and pays only what a person approved, once.

    python payments.py PORT LEDGER

It needs HITL_URL, BANK_URL and BANK_KEY, and no key for hitl. The body of a POST is a receipt and nothing
else, so an agent has no way to name an amount of its own.
"""

import os
import sqlite3
import sys
from contextlib import closing
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
from pydantic import BaseModel, Field, ValidationError

from hitl_client import Unavailable
from hitl_client.receipts import InvalidReceipt, Verifier

PORT, LEDGER = int(sys.argv[1]), sys.argv[2]
LONGEST_RECEIPT = 100_000

verifier = Verifier(os.environ["HITL_URL"])
bank = httpx2.Client(
    base_url=os.environ["BANK_URL"], headers={"Authorization": f"Bearer {os.environ['BANK_KEY']}"}
)


class Payment(BaseModel, extra="forbid"):
    """The agent wrote the payload, so an approval does not make it well formed."""

    payee: str
    amount: Decimal = Field(gt=0, max_digits=12, decimal_places=2)


def ledger(statement, *values):
    """Runs one statement, and commits it."""
    with closing(sqlite3.connect(LEDGER, timeout=30)) as database, database:
        return database.execute(statement, values).fetchone()


def pay(token):
    """The status and the text of the answer."""
    try:
        receipt = verifier.verify(token, kind="payment.send")
        payment = Payment.model_validate(receipt.payload)
    except InvalidReceipt as error:
        return 403, str(error)
    except ValidationError as error:
        return 422, str(error)
    except Unavailable as error:
        return 503, str(error)

    # Before any money moves, so that neither a race nor a crash can pay twice.
    try:
        ledger("INSERT INTO payments VALUES (?, 'in doubt')", receipt.jti)
    except sqlite3.IntegrityError:
        if ledger("SELECT 1 FROM payments WHERE jti = ? AND state = 'made'", receipt.jti):
            return 409, "This approval has been paid already."
        return 423, "This approval was used before, and its payment is under way or in doubt."
    try:
        once = {"Idempotency-Key": receipt.jti}
        bank.post("/transfers", json=payment.model_dump(mode="json"), headers=once).raise_for_status()
    except httpx2.HTTPError:
        return 502, f"The bank did not confirm the payment. Look there for {receipt.jti}."
    ledger("UPDATE payments SET state = 'made' WHERE jti = ?", receipt.jti)
    return 200, f"Paid {payment.amount} to {payment.payee}, approved by {', '.join(receipt.approvers)}."


class Payments(BaseHTTPRequestHandler):
    def do_POST(self):
        size = self.headers.get("Content-Length", "")
        if size.isdecimal() and int(size) <= LONGEST_RECEIPT:
            status, text = pay(self.rfile.read(int(size)).decode("latin-1"))
        else:
            status, text = 400, f"Send a receipt as the body, of {LONGEST_RECEIPT:,} bytes at most."
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write(text.encode(errors="replace"))


ledger("CREATE TABLE IF NOT EXISTS payments (jti TEXT PRIMARY KEY, state TEXT NOT NULL)")
with ThreadingHTTPServer(("127.0.0.1", PORT), Payments) as server:
    print("The payments service is ready.", flush=True)
    server.serve_forever()
