from argparse import Namespace
from collections.abc import Callable
from functools import partial

from django.core.management import CommandError

from approvals.domain.actors import COMMAND_LINE
from approvals.formats import exact_json
from hitl.commands import prepare
from hitl.commands.progress import progress


def pause(options: Namespace) -> None:
    prepare()
    from approvals.config import pauses

    _change_each(options, pauses.pause, done="Paused {}.", needless="{} was paused already.")


def resume(options: Namespace) -> None:
    prepare()
    from approvals.config import pauses

    _change_each(options, pauses.resume, done="Resumed {}.", needless="{} was not paused.")


def withdraw(options: Namespace) -> None:
    prepare()
    from approvals.lifecycle import withdraw

    name = exact_json.storable(options.name)
    withdrawal = withdraw.Withdrawal(name, actor=COMMAND_LINE)
    try:
        with progress("Withdrawing", lambda: withdrawal.remaining) as advance:
            for count in withdrawal.steps():
                advance(count)
    finally:  # each batch stands, also if this is interrupted
        print(withdraw.in_words(withdrawal.cancelled))
    for sentence in withdraw.what_is_left(name):
        print(sentence)
    if withdrawal.remaining:
        raise CommandError("Another process held some of it for too long. Run this again.")


def _change_each(options: Namespace, change: Callable[..., bool], *, done: str, needless: str) -> None:
    from approvals.db.held_locks import each_when_free
    from approvals.models import Agent

    everyone = Agent.objects.values_list("name", flat=True)
    names = list(everyone) if options.all else [exact_json.storable(options.name)]
    if not names:
        print("There are no agents.")
    for name, was_changed in each_when_free(names.copy(), partial(change, actor=COMMAND_LINE)):
        names.remove(name)
        print((done if was_changed else needless).format(name), flush=True)
    if names:
        raise CommandError(f"Not changed, since another process held on too long: {', '.join(names)}.")
