import subprocess
import sys

import pytest

SET_A_TIMER_WHILE_TWO_HOURS_FAST = """
import datetime, django, time_machine
django.setup()
from hitl.server.daphne import reactor

with time_machine.travel(datetime.timedelta(hours=2)):
    timer = reactor.callLater(1, print)
print(timer.getTime() - reactor.seconds())
"""


@pytest.mark.one_database
def test_daphnes_timers_go_on_when_the_clock_is_set_back():
    left_s = subprocess.check_output([sys.executable, "-c", SET_A_TIMER_WHILE_TWO_HOURS_FAST])
    assert float(left_s) <= 1
