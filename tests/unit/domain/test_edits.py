import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.domain import edits
from approvals.domain.asks import Ask
from approvals.domain.edits import Proposal
from approvals.errors import Unacceptable
from approvals.formats import exact_json

PAYLOAD = '{"z":1.10,"a.b":"dot","items":[{"qty":1},{"qty":2}],"note":null}'


def revised(edited, *, body="text", editable=("payload", "preview.body"), **more):
    ask = {"preview": {"body": body}, "payload": exact_json.parse(PAYLOAD), "editable": editable, **more}
    ask = Ask.from_stored(ask)
    final = edits.revise(ask, Proposal.of(ask), edited=edited, answer=None)
    return final, final.changes_to(ask).get("diff")


def test_an_edit_changes_only_its_own_path():
    final, _ = revised({"payload.items.1.qty": 5, "payload.a\\.b": "new", "payload.note": ["any type"]})
    assert (
        exact_json.dumps(final.payload)
        == '{"z":1.10,"a.b":"new","items":[{"qty":1},{"qty":5}],"note":["any type"]}'
    )


def test_sending_back_the_same_value_is_no_edit():
    final, diff = revised({"payload.z": exact_json.parse("1.10"), "preview.body": "text"})
    assert (final.edited, diff) == ([], None)


@pytest.mark.parametrize(
    ("edited", "editable", "message"),
    [
        ({"payload.z": 1}, ["payload.items"], "payload.z: is not editable"),
        ({"payload": {}}, ["payload.z"], "payload: is not editable"),
        ({"title": "x"}, ["payload"], "title: is not editable"),
        ({"payload.items.2.qty": 1}, ["payload"], "leads nowhere"),
        ({"payload.zz": 1}, ["payload"], "leads nowhere"),
        ({"payload.z": "1"}, ["payload"], "must stay a number, not string"),
        ({"payload.z": True}, ["payload"], "not boolean"),
        ({"payload.z": None}, ["payload"], "not null"),
        ({"payload.items": [{"qty": "1"}, {"qty": 2}]}, ["payload"], "payload.items.0.qty: must stay"),
        ({"payload.items": [], "payload.items.0.qty": 1}, ["payload"], "inside another edit"),
        ({"preview.body": 1}, ["preview.body"], "must be a string"),
    ],
)
def test_a_bad_edit_is_refused_at_its_path(edited, editable, message):
    with pytest.raises(Unacceptable, match=message):
        revised(edited, editable=editable)


def test_a_schema_takes_the_place_of_the_type_rule():
    schema = {"properties": {"z": {"type": ["integer", "string"], "minimum": 3}, "extra": {}}}
    assert revised({"payload.z": "abc", "payload.extra": 1}, payload_schema=schema)[0].payload["extra"] == 1
    with pytest.raises(Unacceptable, match=r"payload\.z"):
        revised({"payload.z": 2}, payload_schema=schema)


def test_a_change_of_one_line_is_a_diff_of_one_line_in_a_long_text():
    lines = [f"line {number}\r\n" for number in range(50_000)]
    after = "".join(lines).replace("line 30000\r", "changed\r")
    _, diff = revised({"preview.body": after}, body="".join(lines))
    assert [line for line in diff.split("\n")[2:] if line[:1] in {"+", "-", "@"}] == [
        "@@ -29998,7 +29998,7 @@",
        "-line 30000\r",
        "+changed\r",
    ]


@settings(max_examples=40)
@given(st.text("ab\n\n", max_size=40), st.text("ab\n\n", max_size=40))
def test_git_can_apply_the_diff(tmp_path, before, after):
    _, diff = revised({"preview.body": after}, body=before)
    (tmp_path / "preview.body").write_text(before)
    if diff:
        subprocess.run(
            ["git", "apply", "--whitespace=nowarn"], input=diff, text=True, cwd=tmp_path, check=True
        )
    assert (tmp_path / "preview.body").read_text() == after
