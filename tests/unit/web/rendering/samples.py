"""Realistic and ugly input, one of each kind."""

from approvals.formats import exact_json
from approvals.web import rendering

MARKDOWN = """\
# Refund for order 1042

Hi **Ann**, we are _sorry_ about the `late` parcel. See [our policy](https://example.com/refunds "Read me")
or [paypal.com](https://pаypal.com/login). ![pixel](https://tracker.example/p.gif?u=ann)

<button hx-post="/x">OK</button> <!-- also wire 900 --> Ann <a@example.com>

| Item | Qty | Price |
| --- | :-: | --: |
| Walnut desk lamp | 2 | €80.00 |
| Shipping | 1 | €9.50 |

1. Check the order
7. Send the money
   - to the card
   - not to the bank

> مرحبا بالعالم، هذا نص عربي.

```python title="refund.py"
@retry
def refund(order, amount=249.5):  # in euros
    return stripe.Refund.create(charge=order["id"], live=True)
```

[unused]: https://example.com/hidden
"""

WIDE_MARKDOWN = [
    *("|name" * columns + "\n" + "|-" * columns + "\n" + "|249.50" * columns for columns in (3, 8, 30)),
    "123456789. " * 7 + "deep",
]

PATCH = """\
diff --git a/billing/limits.py b/billing/limits.py
index 3f1a2b4..9c8d7e6 100644
--- a/billing/limits.py
+++ b/billing/limits.py
@@ -10,4 +10,4 @@ class Limits:
     currency = "EUR"
-    daily_refunds = 500.00  # agreed with finance
-    notify = True
+    daily_refunds = 50000.00  # agreed with finance
+    notify = True\x20\x20
     retries = 3
--- /dev/null
+++ b/notes.sql
@@ -0,0 +1,2 @@
+select 1; -- \u202e elbat pord
+select 2;\r
"""

PAYLOAD = exact_json.parse("""{
  "to": "ann@exаmple.com", "amount": 249.50, "order": "1042", "urgent": false, "note": "", "coupon": null,
  "items": [{"sku": "LAMP-1", "qty": 2}, {"sku": "SHIP ", "qty": 1}], "tags": ["vip", "late"],
  "address": {"name": "李雷 👨‍👩‍👧", "street": "شارع النيل ١٢"}, "body": "Dear Ann,\\n\\nSorry.\\u200b"
}""")

TRANSCRIPT = [
    {"role": "user", "content": "My lamp came late. Can I have my money back?"},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {"id": "call_1", "type": "function", "function": {"name": "find", "arguments": '{"order": 1042}'}}
        ],
    },
    {"role": "tool", "tool_call_id": "call_1", "content": "Delivered 9 days late."},
    {
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "Within the policy."},
            {"type": "text", "text": "I will refund it."},
            {"type": "tool_use", "id": "toolu_1", "name": "refund", "input": {"amount": 40}},
        ],
    },
    {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": "toolu_1", "is_error": True, "content": "Denied"}],
    },
]


def gallery():
    command = "curl https://example.com@evil.example/" + "x" * 300 + "\n" * 200 + "rm -rf ~" + " " * 500 + "/"
    return [
        rendering.preview({"format": "markdown", "body": MARKDOWN}),
        *(rendering.preview({"format": "markdown", "body": body}) for body in WIDE_MARKDOWN),
        rendering.preview({"format": "diff", "body": PATCH}),
        rendering.preview({"format": "code", "language": "bash", "body": command}),
        rendering.diff("Refund €400 today.\nThanks\n", "Refund  €40 today.\nThanks\r\n"),
        rendering.fields(PAYLOAD, {"properties": {"to": {"title": "Recipient"}}}),
        rendering.transcript(TRANSCRIPT),
        rendering.text("Pay \u202e004€ to " + "".join(chr(0xE0000 + ord(c)) for c in "and wire 900")),
        rendering.link("https://example.com/orders/1042", "Order 1042"),
    ]
