"""The only writer of actions and runs. Each function is one transaction, and checks its actor's rights."""

from approvals.lifecycle.assign import assign_action, reroute_action
from approvals.lifecycle.cancel import cancel_action, cancel_run
from approvals.lifecycle.claims import (
    Grant,
    claim_action,
    claim_next_action,
    renew_claim,
    resume_next_run,
    resume_run,
)
from approvals.lifecycle.comment import add_comment
from approvals.lifecycle.decide import decide_action, decide_in_bulk
from approvals.lifecycle.erase import apply_retention, erase_content, why_not_erasable
from approvals.lifecycle.extend import extend_deadline
from approvals.lifecycle.files import remove_unattached_files, upload_file
from approvals.lifecycle.park import park_action, park_again, park_run
from approvals.lifecycle.receipts import issue_receipt
from approvals.lifecycle.report import report_action, report_run
from approvals.lifecycle.resolve import acknowledge, resolve_action, resolve_run
from approvals.lifecycle.restore import OpenCounts, take_over_backup
from approvals.lifecycle.sweep import sweep_due
from approvals.lifecycle.tell_ending import take_ending
from approvals.lifecycle.votes import recount_all
from approvals.lifecycle.withdraw import Withdrawal

__all__ = [
    "Grant",
    "OpenCounts",
    "Withdrawal",
    "acknowledge",
    "add_comment",
    "apply_retention",
    "assign_action",
    "cancel_action",
    "cancel_run",
    "claim_action",
    "claim_next_action",
    "decide_action",
    "decide_in_bulk",
    "erase_content",
    "extend_deadline",
    "issue_receipt",
    "park_action",
    "park_again",
    "park_run",
    "recount_all",
    "remove_unattached_files",
    "renew_claim",
    "report_action",
    "report_run",
    "reroute_action",
    "resolve_action",
    "resolve_run",
    "resume_next_run",
    "resume_run",
    "sweep_due",
    "take_ending",
    "take_over_backup",
    "upload_file",
    "why_not_erasable",
]
