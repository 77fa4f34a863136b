"""Pages end by bytes as well as by count, and together they miss nothing."""

import re
from itertools import pairwise
from random import Random

import pytest
from django.urls import reverse

from approvals import lifecycle, limits
from approvals.db.fast_path import hot_queries
from approvals.domain.inputs import NewComment
from approvals.errors import Conflict
from approvals.models import Action
from tests.harness.api import an_ask
from tests.harness.cast import set_policies

ROOM = 50_000


@pytest.fixture(autouse=True)
def _small_pages(monkeypatch):
    monkeypatch.setattr(limits, "PAGE_BYTES", ROOM)


def walk(get, path, **query):
    found = []
    while True:
        page = get(path, **query).json()
        found.append(page["items"])
        assert page["has_more"] == (page["next_cursor"] is not None)
        if not page["has_more"]:
            return found
        query["cursor"] = page["next_cursor"]


def comment(who, subject, body):
    said = NewComment(body=body)
    return lifecycle.add_comment(type(subject), actor=who.actor, subject_id=subject.id, said=said)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_pages_of_any_sizes_hold_everything_once_and_keep_within_their_bytes(cast, get, seed):
    random = Random(seed)

    def ask():
        return an_ask(payload="é" * random.choice([5, 5, 4000, 9000, 30_000]), editable=None)

    def size(actions):
        return sum(len(action["payload"].encode()) for action in actions)

    runs = [cast.agent.park_run(*(ask() for _ in range(random.randint(1, 3)))) for _ in range(12)]
    actions = Action.objects.order_by("-id")
    for path, expected, weigh in [
        ("/actions", actions, size),
        ("/runs", runs[::-1], lambda page: sum(size(run["actions"]) for run in page)),
    ]:
        pages = walk(get, path, limit=5)
        assert [one["id"] for page in pages for one in page] == [str(one.id) for one in expected]
        assert all(len(page) == 1 or (len(page) <= 5 and weigh(page) <= ROOM) for page in pages)
        # No page ended early: the next item would have taken it over, counting each row's own bytes.
        for page, following in pairwise(pages):
            assert len(page) == 5 or weigh([*page, following[0]]) > ROOM / 2
    [outlines] = walk(get, "/runs", with_actions="false")
    assert [run["actions"] for run in outlines] == [[]] * 12


def test_what_does_not_fit_a_page_is_not_loaded(cast, get, monkeypatch):
    *_, newest = (cast.agent.park(payload="x" * ROOM, editable=None) for _ in range(3))
    loaded, load = [], hot_queries.contents
    monkeypatch.setattr(hot_queries, "contents", lambda ids, *rest: loaded.extend(ids) or load(ids, *rest))
    assert [one["id"] for one in get("/actions").json()["items"]] == [str(newest.id)]
    assert loaded == [newest.ask_id]


def test_a_history_is_whole_or_refused_unless_pages_are_asked_for(cast, get, monkeypatch):
    run = cast.agent.park_run()
    for number in range(6):
        comment(cast.agent, run, f"{number} " * 10_000)
    path = f"/runs/{run.id}/history"
    [whole] = walk(get, path)
    assert len(whole) == 8

    monkeypatch.setattr(limits, "WHOLE_HISTORY_BYTES", 2 * ROOM)
    refused = get(path)
    assert (refused.status_code, refused.json()["error"]) == (400, "history_too_large")
    pages = walk(get, path, limit=3)
    assert [len(page) for page in pages] == [3, 2, 2, 1]
    assert [event for page in pages for event in page] == whole
    for cursor in ("soon", "9" * 30):
        assert get(path, cursor=cursor).json()["issues"][0]["path"] == "cursor"


def test_an_author_at_the_limit_of_comments_stops_nobody_else(cast, monkeypatch):
    monkeypatch.setattr(limits, "COMMENTS_PER_AUTHOR", 2)
    set_policies('[[policy]]\nname = "two"\nteam = "Reviewers"\napprovals = 2')
    action, other = cast.agent.park(), cast.agent.park()
    for author in (cast.agent, cast.reviewer):
        comment(author, action, "One")
        comment(author, action, "Two")
        with pytest.raises(Conflict, match="2 comments on this action") as refusal:
            comment(author, action, "Three")
        assert refusal.value.code == "too_many_comments"
    comment(cast.agent, other, "Elsewhere")

    cast.reviewer.approve(action, comment="A decision's comment is not counted")
    with pytest.raises(Conflict, match="2 comments"):
        cast.reviewer.approve(action, comment="But approving again only comments")
    assert cast.teammate.approve(action).status == "approved"


@pytest.mark.slow
@pytest.mark.parametrize("noun", ["action", "run"])
@pytest.mark.parametrize("page", ["{}", "admin:approvals_{}_change"])
def test_a_long_timeline_is_shown_in_parts(cast, client, monkeypatch, noun, page):
    monkeypatch.setattr("approvals.reads.pages._TIMELINE_BYTES", ROOM)
    run = cast.agent.park_run()
    action = cast.reviewer.approve(run.actions.get())
    subject = run if noun == "run" else action
    for number in range(5):
        comment(cast.agent, subject, f"remark-{number} {'x' * 19_000}")
    client.force_login(cast.admin.user)

    address, query, parts = reverse(page.format(noun), args=[subject.id]), {}, []
    while query is not None:
        html = client.get(address, query).text
        parts.append(re.findall(r"remark-(\d)", html))
        assert ("Show the latest" in html) == bool(query)
        assert "<dt>Approved</dt>" in html or page.format(noun) != "admin:approvals_action_change"
        earlier = re.search(r"\?before=(\d+)", html)
        query = earlier and {"before": earlier[1]}
    assert parts == [["3", "4"], ["1", "2"], ["0"]]
    refused = client.get(address, {"before": "x"})
    assert (refused.status_code, "before: must be" in refused.text) == (400, True)
