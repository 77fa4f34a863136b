"""The reference page's example of each request body. Without one, Swagger UI invents a value for every field.

Someone will send each as it stands to a live server. So none names an address, and those that take the next
piece of work ask only for what the examples themselves park.
"""

from approvals.formats.exact_json import Json

_ASK = {
    "kind": "example.refund",
    "title": "Refund order 1042",
    "preview": "The parcel never arrived.",
    "payload": {"order": 1042, "amount": 249.5},
    "editable": ["payload.amount"],
}
_WORKFLOW = "example.refunds"
_HELD = {"claim_id": "paste-the-id-of-your-claim"}

BODIES: dict[str, Json] = {
    "Ask": _ASK,
    "Decision": {"verdict": "approve", "comment": "The carrier has confirmed the loss."},
    "BulkDecision": {"verdict": "reject", "ids": ["paste-the-id-of-an-action"]},
    "NewComment": {"body": "Was the parcel insured?"},
    "Cancellation": {"reason": "The parcel has arrived after all."},
    "ActionClaim": {"lease_s": 300},
    "NextActionClaim": {"kind": _ASK["kind"]},
    "Renewal": _HELD | {"lease_s": 300},
    "ActionResult": _HELD | {"status": "executed", "detail": "Refunded."},
    "ActionResolution": {"outcome": "executed", "comment": "It is in the ledger."},
    "FirstPark": {"workflow": _WORKFLOW, "checkpoint": {"step": 1}, "actions": [_ASK]},
    "NextPark": _HELD | {"checkpoint": {"step": 2}, "actions": [_ASK]},
    "Resumption": {"lease_s": 300},
    "NextResumption": {"workflow": _WORKFLOW},
    "RunResult": _HELD | {"status": "completed"},
    "Ending": {"lease_s": 300},
    "RunResolution": {"outcome": "completed", "comment": "It is in the ledger."},
}
