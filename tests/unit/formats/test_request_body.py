import gzip
import json
import zlib

import pytest

from approvals.domain.asks import FirstPark
from approvals.errors import Invalid
from approvals.formats import exact_json, request_body
from approvals.formats.schemas import budget
from tests.harness.api import a_run, an_ask

FILLER = json.dumps("x" * 70_000)


def with_checkpoint(text, after=""):
    return f'{{ "title": "\\"checkpoint\\":", "checkpoint" : {text}{after} }}'.encode()


def test_a_large_checkpoint_is_kept_as_the_text_it_was():
    checkpoint = f'{{"b": [1.10, -0, "\\ud800"], "a": {FILLER}}}'
    read = request_body.read(with_checkpoint(checkpoint, ', "n": 2.50'), "")
    assert exact_json.dumps(read) == f'{{"title":"\\"checkpoint\\":","checkpoint":{checkpoint},"n":2.50}}'


@pytest.mark.parametrize(
    ("inside", "after", "message"),
    [
        ('{"a": 1, "a": 2}', "", "checkpoint.1.a: duplicate key"),
        ("NaN", "", "checkpoint.1: NaN"),
        ('{"a":' * 127 + "1" + "}" * 127, "", "128 levels"),
        ("01", "", "Not valid JSON"),
        ("1", ', "checkpoint": 1', "checkpoint: duplicate key"),
    ],
    ids=range(5),
)
def test_a_large_checkpoint_is_held_to_the_same_rules(inside, after, message):
    with pytest.raises(Invalid, match=message):
        request_body.read(with_checkpoint(f"[{FILLER}, {inside}]", after), "")


def test_time_spent_on_payloads_does_not_count_against_the_schemas(monkeypatch):
    monkeypatch.setattr(budget, "CPU_SECONDS", 1e-9)
    assert len(FirstPark.read(a_run(*[an_ask(payload=list(range(2000)), editable=None)] * 20)).actions) == 20


@pytest.mark.parametrize(
    ("body", "encoding", "weight"),
    [
        (b" " * 200_000, "", (200_000, False)),
        (b"[]," * 3000, "identity", (9000, True)),
        (gzip.compress(b" " * 200_000), "", (200_000, False)),
        (gzip.compress(b"1," * 6000), "gzip", (12_000, True)),
        (bomb := zlib.compress(b" " * 300_000), "deflate", (len(bomb) * 1032, True)),
        (b"not gzip", "gzip", (8, False)),
    ],
    ids=range(6),
)
def test_a_body_is_weighed_by_what_it_unzips_to_and_by_its_values(body, encoding, weight):
    assert request_body.weigh(body, encoding) == weight


@pytest.mark.slow
def test_the_schemas_of_one_request_share_a_budget(monkeypatch):
    monkeypatch.setattr(budget, "CPU_SECONDS", 0.15)
    answer = {"verdict": "approve", "answer": list(range(1000))}
    question = an_ask(
        answer_schema={"items": {"minimum": 0}}, recommendation=answer, payload=None, editable=None
    )
    with pytest.raises(Invalid, match="too long"):
        FirstPark.read(a_run(*[question] * 100))
