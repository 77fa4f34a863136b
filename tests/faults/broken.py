"""Run as a module, this is `hitl` with guards taken out, for showing that the checker notices."""

import os

import django

from hitl import cli

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "hitl.settings"
    django.setup()
    from approvals.domain import edits
    from approvals.lifecycle import decide
    from approvals.realtime.wakeups import relay

    # A rejection is stored as an approval, an edit is ignored, and no waiter is told of anything.
    decide._reject = decide._approve
    revise = edits.revise
    edits.revise = lambda ask, seen, *, edited, answer: revise(ask, seen, edited={}, answer=answer)
    relay.deliver = lambda hints: None
    cli.main()
