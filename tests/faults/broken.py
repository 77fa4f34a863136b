"""Run as a module, this is `hitl` with guards taken out, for showing that the checker notices."""

import os

import django

from tests.faults import puppet
from tests.faults.bounds.guards import take_out

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "hitl.settings"
    django.setup()
    from approvals import clock
    from approvals.domain import edits
    from approvals.lifecycle import decide
    from approvals.realtime.wakeups import listener, relay

    # A rejection is stored as an approval, an edit is ignored, and no waiter is told of anything.
    decide._reject = lambda *arguments: decide._approve(*arguments, proof=None)
    revise = edits.revise
    edits.revise = lambda ask, seen, *, edited, **rest: revise(ask, seen, edited={}, **rest)
    relay.deliver = listener.deliver = lambda hints: None
    # Each process goes by its own clock.
    clock._is_the_databases = lambda: False
    take_out("earning trust")
    puppet.main()
