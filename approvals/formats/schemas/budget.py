"""Limits on the work of one check and of one request's checks, and a count of what was left unchecked."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

STEPS = 250_000
CPU_SECONDS = 2.0  # steps differ in cost; processor time does not grow when the machine is busy
DEPTH = 200  # keywords within keywords, each a few frames of Python's stack


class Exhausted(Exception):
    pass


class _Budget:
    def __init__(self, share: float) -> None:
        self.steps = STEPS
        self.depth = DEPTH
        self.unchecked = 0
        self.deadline = time.thread_time() + CPU_SECONDS * share


# jsonschema passes no context of ours to a keyword, so the budget is a context variable.
_current: ContextVar[_Budget] = ContextVar("schema_budget")
_request_spent_s: ContextVar[float | None] = ContextVar("schema_request_spent", default=None)


@contextmanager
def one_request() -> Iterator[None]:
    """A request may hold many checks. Once they have used `CPU_SECONDS` together, no more begin."""
    token = _request_spent_s.set(0)
    try:
        yield
    finally:
        _request_spent_s.reset(token)


def request_is_spent() -> bool:
    return (_request_spent_s.get() or 0) > CPU_SECONDS


@contextmanager
def limited(share: float = 1) -> Iterator[None]:
    """Runs one check, with `share` of `CPU_SECONDS`."""
    began, token = time.thread_time(), _current.set(_Budget(share))
    try:
        yield
    finally:
        _current.reset(token)
        if (spent := _request_spent_s.get()) is not None:
            _request_spent_s.set(spent + time.thread_time() - began)


def spend(steps: int = 1) -> None:
    budget = _current.get()
    budget.steps -= steps
    if budget.steps < 0 or time.thread_time() > budget.deadline:
        raise Exhausted


def note_unchecked() -> None:
    _current.get().unchecked += 1


def unchecked_so_far() -> int:
    """If this grew while a subschema was applied, the value may only seem to fit it."""
    return _current.get().unchecked


@contextmanager
def deeper() -> Iterator[None]:
    spend()
    budget = _current.get()
    if budget.depth == 0:
        raise Exhausted
    budget.depth -= 1
    try:
        yield
    finally:
        budget.depth += 1
