"""The slow cases that were found, each answered in bounded time and space with its end still shown."""

import time

import pytest

from approvals.limits import MIB
from approvals.web.rendering import diff, fields, preview, safe_renderer, transcript
from tests.unit.web.rendering.reading import Page


def shown(form, body, language=None):
    return lambda: preview({"format": form, "body": body + " last", "language": language})


CASES = {
    "open brackets": (shown("markdown", "[" * 190_000), "too large or complex"),
    "open links": (shown("markdown", "[a](" * 45_000), "too large or complex"),
    "deep quotes": (shown("markdown", "> " * 40), "too large or complex"),
    "implied cells": (shown("markdown", "|a" * 8 + "\n" + "|-" * 8 + "\n" + "a\n" * 9000), "too large"),
    "long markdown": (shown("markdown", "*a* " * (MIB // 4)), "too large or complex"),
    "backtracking lexer": (shown("markdown", "```perl\n" + "/\\" * 9000), "not coloured"),
    "long code": (shown("code", "a = 1\n" * (MIB // 6), "python"), "too large or complex"),
    "long patch": (shown("diff", "+\n" * (MIB // 2)), "too large or complex"),
    "scattered controls": (shown("plain", "a\0" * (MIB // 2)), "written with escapes"),
    "one run of controls": (shown("plain", "\0\1" * (MIB // 2)), "written with escapes"),
    "repeating lines": (lambda: diff("a\nb\n" * 50_000, "b\nb\na\n" * 50_000 + "last"), "too large"),
    "many fields": (lambda: fields([0] * (MIB // 2) + ["last"]), "Shown as JSON"),
    "many messages": (lambda: transcript([{"role": "user"}] * 20_000 + ["last"]), "Shown as JSON"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_what_would_be_slow_is_shown_plainly_and_says_so(name, monkeypatch):
    monkeypatch.setattr(safe_renderer, "CPU_SECONDS", 0.1)
    render, excuse = CASES[name]
    started = time.thread_time()
    html = render()
    assert time.thread_time() - started < 3
    assert len(html) < 6 * MIB
    assert html.count("<") < 100_000
    page = Page(html)
    assert excuse in page.text
    assert "last" in page.text[-50:]


def test_words_go_unmarked_once_time_is_up(monkeypatch):
    monkeypatch.setattr(safe_renderer, "CPU_SECONDS", -1)
    page = Page(preview({"format": "diff", "body": "-pay 40 now\n+pay 400 now"}))
    assert (page.all("r-word"), page.all("r-added")) == ([], ["+pay 400 now"])
