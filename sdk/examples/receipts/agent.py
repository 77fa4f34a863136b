"""An agent that can pay only through payments.py. It needs HITL_URL, HITL_API_KEY and PAYMENTS_URL."""

import os
from decimal import Decimal

import httpx2

from hitl_client import gate, get_receipt


@gate(kind="payment.send", title="Pay {payee}", editable=["amount"])
def pay(payee: str, amount: Decimal) -> str:
    # The receipt holds both arguments, as they were approved.
    answer = httpx2.post(os.environ["PAYMENTS_URL"], content=get_receipt(), timeout=60)
    if answer.status_code not in (200, 409):  # 409: this is a retry, and an earlier attempt paid
        raise RuntimeError(answer.text)
    return answer.text


print(pay("Acme", Decimal("400.00")))
