"""Four agents. Each has something to ask, and a scratch folder to act in once it is approved."""

import difflib
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from email.message import EmailMessage
from pathlib import Path
from typing import Any

Document = dict[str, Any]

POLICIES = b"""
[[policy]]
name = "Refunds"
kind = "refund.*"
timeout = "20m"
escalate = [{ team = "Leads", timeout = "2h" }]

[[policy]]
name = "Customer email"
kind = "email.*"
timeout = "4h"
on_timeout = "reject"
"""

_RETRY_BEFORE = """\
def charge(order, gateway):
    for attempt in range(3):
        try:
            return gateway.charge(order.total)
        except Timeout:
            sleep(1)
    raise PaymentFailed(order.id)
"""
_RETRY_AFTER = _RETRY_BEFORE.replace("(order.total)", "(order.total, idempotency_key=order.id)").replace(
    "sleep(1)", "sleep(2**attempt)"
)


@dataclass(frozen=True)
class SampleAgent:
    name: str
    ask: Callable[[int], Document]  # for the nth round
    act: Callable[[Document, Path], str]  # executes a decision in a folder, and says what it did
    workflow: str | None = None  # parks a run, rather than an action alone


def _ask_refund(round_: int) -> Document:
    order = 1042 + round_
    lookup = {
        "id": "call_1",
        "type": "function",
        "function": {"name": "track", "arguments": f'{{"order": {order}}}'},
    }
    return {
        "kind": "refund.issue",
        "title": f"Refund order {order}: parcel lost in transit",
        "priority": "high",
        "preview": {
            "format": "markdown",
            "body": "The carrier confirms that the parcel was **lost**. Refund to the original card.\n\n"
            "| Item | EUR |\n| --- | --: |\n| Desk lamp | 229.00 |\n| Express shipping | 20.50 |\n",
        },
        "payload": {"order": order, "amount": 249.5, "currency": "EUR", "notify_customer": True},
        "editable": ["payload.amount", "payload.notify_customer"],
        "payload_schema": {
            "properties": {"amount": {"type": "number", "exclusiveMinimum": 0, "maximum": 249.5}}
        },
        "recommendation": {"verdict": "approve", "reason": "A first claim, and the loss is confirmed."},
        "undo": "A refund can be reversed until the day's settlement at 18:00.",
        "context": {
            "summary": "The customer has waited twelve days, and wants a refund rather than a replacement.",
            "transcript": [
                {"role": "user", "content": f"Order {order} never came. Could I have my money back?"},
                {"role": "assistant", "content": "I will check with the carrier.", "tool_calls": [lookup]},
                {
                    "role": "tool",
                    "name": "track",
                    "content": '{"status": "lost", "last_seen": "Leipzig hub"}',
                },
            ],
        },
    }


def _refund(decision: Document, workspace: Path) -> str:
    refund = decision["final_payload"]
    with (workspace / "ledger.csv").open("a") as ledger:
        print(refund["order"], refund["amount"], refund["currency"], sep=",", file=ledger)
    return f"Refunded {refund['amount']} {refund['currency']} for order {refund['order']} (ledger.csv)."


def _ask_email(round_: int) -> Document:
    return {
        "kind": "email.send",
        "title": f"Reply to ticket {880 + round_}: invoice address",
        "preview": "Hello,\n\nWe have corrected the address on your account. The new invoice is on its way, "
        "and the old one is void.\n\nKind regards,\nSupport",
        "payload": {"to": "accounts@example.com", "subject": "Your corrected invoice"},
        "editable": ["preview.body", "payload.subject"],
        "context": {"summary": "The customer moved office, and their last invoice went to the old address."},
    }


def _send_email(decision: Document, workspace: Path) -> str:
    message = EmailMessage()
    message["To"], message["Subject"] = decision["final_payload"]["to"], decision["final_payload"]["subject"]
    message.set_content(decision["final_preview"]["body"])
    (workspace / "sent.eml").write_bytes(message.as_bytes())
    return f"Wrote “{message['Subject']}” to sent.eml:\n{decision['final_preview']['body']}"


def _ask_sql(round_: int) -> Document:
    statement = "DELETE FROM sessions\nWHERE idle_days > 90\n  AND plan = 'trial';"
    return {
        "kind": "sql.execute",
        "title": "Delete trial sessions idle for over 90 days",
        "preview": {"format": "code", "language": "sql", "body": statement},
        "editable": ["preview.body"],
        "undo": "Restore the table from last night's snapshot.",
        "context": {"summary": "The table sessions(id, plan, idle_days) has 1,000 rows, many of them stale."},
    }


def _run_sql(decision: Document, workspace: Path) -> str:
    with closing(sqlite3.connect(":memory:")) as database:
        database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # so no statement can reach a file
        database.execute("CREATE TABLE sessions (id, plan, idle_days)")
        rows = [(number, "trial" if number % 3 else "paid", number % 200) for number in range(1000)]
        database.executemany("INSERT INTO sessions VALUES (?, ?, ?)", rows)
        changed = database.execute(decision["final_preview"]["body"]).rowcount
    return f"Ran it on a scratch table of 1,000 rows: {max(changed, 0):,} changed."


def _ask_patch(round_: int) -> Document:
    lines = _RETRY_BEFORE.splitlines(keepends=True), _RETRY_AFTER.splitlines(keepends=True)
    return {
        "kind": "code.patch",
        "title": "Stop retries from charging a card twice",
        "preview": {
            "format": "diff",
            "body": "".join(difflib.unified_diff(*lines, "a/payments.py", "b/payments.py")),
        },
        "recommendation": {"verdict": "approve", "reason": "The payment tests pass with this change."},
        "context": {"summary": "A time-out after a successful charge made the retry charge again."},
    }


def _apply_patch(decision: Document, workspace: Path) -> str:
    hunk = decision["final_preview"]["body"].splitlines(keepends=True)[3:]  # one hunk holds the whole file
    patched = "".join(line[1:] for line in hunk if not line.startswith("-"))
    (workspace / "payments.py").write_text(patched)
    return f"Patched payments.py:\n{patched}"


AGENTS = [
    SampleAgent("billing-agent", _ask_refund, _refund, workflow="refunds"),
    SampleAgent("support-agent", _ask_email, _send_email),
    SampleAgent("database-agent", _ask_sql, _run_sql),
    SampleAgent("coding-agent", _ask_patch, _apply_patch),
]
