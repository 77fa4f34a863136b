import json

import pytest

from tests.harness.processes import hitl


@pytest.mark.one_database
def test_the_command_filters(cast, do):
    run = do.ready(title="Rückzahlung")
    do.approved()
    today = f"{run.created_at:%Y-%m-%d}"

    def exported(*words):
        done = hitl("audit", "export", *words, env={"PYTHONIOENCODING": "ascii"})
        assert done.stderr == ""
        return done.stdout.splitlines()

    rows = map(
        json.loads, exported("--id", run.id, "--since", today, "--until", f"{run.updated_at:%Y-%m-%d}")
    )
    assert [row["type"] for row in rows] == ["run.parked", "action.created", "action.approved", "run.ready"]
    later = ["--since", run.updated_at.isoformat(), "--type", "action.created", "--actor", cast.agent.name]
    assert len(exported("--format", "CSV", *later)) == 2
    minute = f"{run.created_at:%Y-%m-%dT%H:%M}"
    of_runs = exported("--type", "run", "--since", minute, "--until", minute)
    assert json.loads(of_runs[0])["type"] == "run.parked"


@pytest.mark.one_database
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--since yesterday", "--since must be like"),
        ("--since 2027-01-02 --until 2027-01-01", "earlier than --since"),
        ("--id yesterday", "is not the id"),
        ("--id 019b5a0e-7c1d-7000-8000-3f2a9c41d7e5", "no action or run"),
        ("--type action.aproved", "Did you mean action.approved?"),
    ],
)
def test_the_command_names_a_bad_filter(database, words, cause):
    done = hitl("audit", "export", *words.split(), check=False)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr
