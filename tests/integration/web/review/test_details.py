"""What stands around an ask: precedents, the authors of edits, revisions, and a run's parks and teams."""

import pytest
from django.contrib.auth.models import Group

from approvals import lifecycle
from approvals.audit import park_contexts, reviews
from tests.harness.api import an_ask
from tests.harness.cast import set_policies
from tests.integration.audit.history import Moves, fresh
from tests.integration.web.review.forms import HTMX, text_of

POLICIES = """
policy = [
  { name = "Four eyes", kind = "two", approvals = 2 },
  { name = "Wires", kind = "wire", team = "Finance" },
]
"""


@pytest.fixture
def do(cast):
    set_policies(POLICIES)
    return Moves(cast)


def html_of(client, subject):
    response = client.get(f"/{subject.page_path}", headers=HTMX)
    assert response.status_code == 200
    return response.text


def reading(client, subject):
    return text_of(html_of(client, subject))


def precedents_of(client, action):
    return html_of(client, action).partition('class="precedents"')[2].partition("</ul>")[0]


def command(cast, line, **more):
    fields = {"title": "Run a command", "preview": "Bash", "editable": ["payload"]}
    return cast.agent.park(payload={"command": line, **more}, **fields)


@pytest.mark.parametrize(
    ("theirs", "ours", "shown"),
    [
        ({"line": "ls -la"}, {"line": "rm -rf /"}, "command ls -la"),
        ({"line": "x" * 500 + " --dry-run"}, {"line": "x" * 500}, "xxx --dry-run"),
        ({"line": "ls"}, {"line": "ls", "sudo": True}, "sudo none"),
        ({"line": "ls", "n": "1"}, {"line": "ls", "n": 1}, 'n "1"'),
        ({"line": "ls", "to": ["a", "b"]}, {"line": "ls", "to": ["a"]}, 'to.1 "b"'),
        ({"line": "a", "b": 1, "c": 1, "d": 1}, {"line": "z"}, "c 1 and more differences"),
        ({"line": "x" * 200_000}, {"line": "ls"}, "Not compared: too long"),
    ],
)
def test_a_precedent_that_is_not_the_same_shows_how_and_is_not_green(desk, cast, theirs, ours, shown):
    cast.teammate.approve(command(cast, **theirs))
    listed = precedents_of(desk, command(cast, **ours))
    assert shown in text_of(listed)
    assert "success" not in listed


def test_a_precedent_is_what_was_approved_and_not_what_was_asked(desk, cast):
    cast.teammate.approve(command(cast, "rm -rf /"), edited={"payload.command": "<b>ls"})
    assert "It had: command <b>ls" in text_of(precedents_of(desk, command(cast, "rm -rf /")))
    same = precedents_of(desk, command(cast, "<b>ls"))
    assert "The same preview and payload" in same
    assert "dot success" in same


def test_a_precedent_says_that_a_policy_decided_it_or_that_it_was_erased(desk, cast, do):
    set_policies('[[policy]]\nname = "Never"\ndecide = "reject"')
    do.erase(command(cast, "secret"))
    listed = text_of(precedents_of(desk, command(cast, "ls")))
    assert "Rejected by the policy “Never”" in listed
    assert "Not compared: erased" in listed


def test_an_edit_is_credited_to_its_author_and_not_to_who_approved_last(desk, cast, do):
    run = cast.agent.park_run(an_ask(kind="two"))
    action = run.actions.get()
    cast.teammate.approve(action, edited={"payload.amount": 77})
    cast.reviewer.approve(action, revision=1)
    for subject in (action, run):
        edit, _, approval = reading(desk, subject).partition("Thread")[2].partition("reviewer approved")
        assert "teammate approved with edits" in edit
        assert '"amount": 77' in edit
        assert not approval.startswith(" with edits")
        assert "77" not in approval
    listed = text_of(precedents_of(desk, cast.agent.park(kind="two")))
    assert "Approved by teammate, reviewer, with edits by teammate" in listed


def test_each_of_two_editors_is_shown_with_their_own_change_even_after_a_reroute(client_of, cast, do):
    action = cast.agent.park(kind="two")
    cast.teammate.approve(action, edited={"payload.amount": 77})
    cast.reviewer.approve(action, revision=1, edited={"preview.body": "Refund less"})
    cast.outsider.user.groups.add(cast.lead.user.groups.get())
    lifecycle.reroute_action(
        actor=cast.admin.actor, action_id=action.id, team=Group.objects.get(name="Leads")
    )
    cast.lead.approve(action, revision=2)

    notice = html_of(client_of(cast.outsider), action).partition("proposals")[2].partition("</section>")[0]
    first, second = text_of(notice).split("Then changed by reviewer")
    assert ("Proposed by teammate" in first, "77" in first, "Refund less" in first) == (True, True, False)
    assert ("77" in second, "Refund less" in second) == (False, True)
    assert reviews.editors(fresh(action)) == ["teammate", "reviewer"]


def test_an_answer_is_no_edit_and_agreeing_with_it_is_no_answer(desk, cast, do):
    action = cast.agent.park(kind="two", answer_schema={"type": "string"})
    cast.teammate.approve(action, answer="blue")
    cast.reviewer.approve(action, revision=1)
    thread = reading(desk, action).partition("Thread")[2]
    assert "teammate answered, which others must now approve" in thread
    assert "reviewer approved ·" in thread
    assert reviews.editors(fresh(action)) == []


def test_an_edit_that_was_undone_has_no_author_and_an_erased_one_keeps_its_own(cast, do):
    undone, erased = (cast.agent.park(kind="two") for _ in range(2))
    for action in (undone, erased):
        cast.teammate.approve(action, edited={"payload.amount": 77})
    cast.reviewer.approve(undone, revision=1, edited={"payload.amount": 249.5})
    do.erase(do.report(cast.reviewer.approve(erased, revision=1)))
    assert [reviews.editors(fresh(action)) for action in (undone, erased)] == [[], ["teammate"]]


@pytest.mark.parametrize(
    ("change", "label", "value"),
    [
        ({"title": "Refund order 9"}, "Title", "Refund order 9"),
        ({"target_url": "https://shop.invalid/9"}, "Target", "shop.invalid/9"),
        ({"kind": "wire.send"}, "Kind", "wire.send"),
        ({"undo": "It cannot be"}, "How to undo it", "It cannot be"),
        ({"idempotent": True}, "Harmless to repeat", "true"),
        ({"recommendation": {"verdict": "reject"}}, "Recommendation", "reject"),
        ({"callback_url": "https://hooks.invalid/?token=s3cret"}, "Callback host", "hooks.invalid"),
        ({"context": {"summary": "New"}}, "Context", "It differs"),
    ],
)
def test_a_revision_lists_whatever_changed(desk, cast, change, label, value):
    first = cast.agent.park(idempotency_key="one")
    html = html_of(desk, cast.agent.park(revises=str(first.id), idempotency_key="two", **change))
    _, only = html.partition("Changed since")[2].partition("</section>")[0].split("<h3>")
    assert only.startswith(f"{label}</h3>")
    assert value in text_of(only)
    assert "s3cret" not in html


def park_again(do, run, *asks, **fields):
    for action in run.actions.filter(status="pending"):
        (do.cast.outsider if action.kind == "wire" else do.cast.reviewer).reject(action)
    return do.park_again(run, do.resume(run), *asks, **fields)


@pytest.mark.slow
def test_each_park_keeps_its_context_on_the_runs_page_and_its_actions(desk, cast, do):
    run = cast.agent.park_run(context={"transcript": [{"role": "user", "content": "First words"}]})
    park_again(do, run)
    park_again(do, run, context={"summary": "Later words"})
    said = reading(desk, run)
    assert "Context Later words" in said
    assert said.count("First words") == 1
    assert "Park 1 had the same context as park 2" in said
    for park, words in enumerate(["First words", "First words", "Later words"], 1):
        said = reading(desk, run.actions.get(park=park))
        assert (words in said, said.count(" words")) == (True, 1)


def test_a_context_that_does_not_fit_is_one_link_away(desk, cast, do, monkeypatch):
    monkeypatch.setattr(park_contexts, "_PAGE_BYTES", 10)
    run = park_again(do, cast.agent.park_run(context={"summary": "First words"}), context={})
    html = html_of(desk, run)
    assert "First words" not in html
    assert run.actions.get(park=1).page_path in html.partition("more than fits")[2].partition("</p>")[0]


def test_a_team_reads_the_context_of_its_own_parks_only(desk, client_of, cast, do):
    run = cast.agent.park_run(an_ask(kind="wire"), context={"summary": "For Finance"})
    park_again(do, run, context={"summary": "For Reviewers"})
    assert "For Finance" not in reading(desk, run) + reading(desk, run.actions.get(park=2))
    said = reading(client_of(cast.outsider), run.actions.get(park=1))
    assert ("For Finance" in said, "For Reviewers" in said) == (True, False)


def test_another_teams_actions_are_counted_and_nothing_else_is_told(desk, client_of, cast, do):
    run = cast.agent.park_run(an_ask(), an_ask(kind="wire", title="Pay Zed"))
    ours, theirs = run.actions.order_by("id")
    cast.outsider.reject(theirs, comment="Not Zed")
    for subject in (run, ours):
        html = html_of(desk, subject)
        assert "1 more action, with Finance" in text_of(html)
        assert not any(secret in html for secret in ("Zed", "outsider", "Rejected", str(theirs.id)))
    assert "more action" not in reading(client_of(cast.admin), run)
