import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from approvals.errors import Invalid
from approvals.formats import exact_json, paths

texts = st.text(st.characters(categories=["L", "Cc", "Cs", "P", "Z", "So"]), max_size=8)
strings = texts.map(lambda text: exact_json.dumps(json.loads(json.dumps(text))))
numbers = st.from_regex(r"-?(0|[1-9][0-9]{0,120})(\.[0-9]{1,30})?([eE][+-]?[0-9]{1,5})?", fullmatch=True)
documents = st.recursive(
    numbers | strings | st.sampled_from(["true", "false", "null"]),
    lambda inner: (
        st.lists(inner, max_size=4).map(lambda items: f"[{','.join(items)}]")
        | st.dictionaries(strings, inner, max_size=4).map(
            lambda members: "{" + ",".join(f"{key}:{value}" for key, value in members.items()) + "}"
        )
    ),
    max_leaves=10,
)


@pytest.mark.slow
@given(documents)
def test_compact_json_comes_back_to_the_letter(text):
    assert exact_json.dumps(exact_json.parse(text)) == exact_json.dumps(exact_json.loads(text)) == text
    assert "\x00" not in text
    assert exact_json.same(
        exact_json.parse(exact_json.pretty(exact_json.parse(text))), exact_json.parse(text)
    )


@given(st.lists(st.text(".\\ab0", max_size=4), min_size=1, max_size=4))
def test_any_keys_make_a_path_that_splits_back(keys):
    assert paths.split(paths.join(keys)) == tuple(keys)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a":[{"b":1,"b":2}]}', "a.0.b: duplicate key"),
        ('{"a":[1,NaN]}', "a.1: NaN is not a JSON number"),
        ('{"a":\n 1,}', "line 2"),
        ("[" * 129 + "]" * 129, "128 levels"),
        ("[" * 100_000, "128 levels"),
        ("1e99999999999999999999", "out of range"),
    ],
    ids=range(6),
)
def test_what_is_ambiguous_is_refused_by_place(text, message):
    with pytest.raises(Invalid, match=message):
        exact_json.parse(text)


def test_the_deepest_nesting_allowed_is_taken():
    assert exact_json.dumps(exact_json.parse("[" * 128 + "]" * 128)) == "[" * 128 + "]" * 128


def test_sameness_minds_types_but_not_key_order():
    assert exact_json.same({"a": 1, "b": 2}, {"b": 2, "a": 1})
    assert len({exact_json.fingerprint(exact_json.parse(text)) for text in ("1", "1.0", "true", '"1"')}) == 4


@pytest.mark.slow
@given(st.lists(st.tuples(documents, st.sampled_from([0, 1, 300])), max_size=4))
def test_skimmed_json_is_written_with_the_same_bytes_as_parsed_json(members):
    plain = {f"NaN\t{key}": [exact_json.parse(text), "x" * pad] for key, (text, pad) in enumerate(members)}
    fenced = {key: exact_json.fenced(value) if value[1] else value for key, value in plain.items()}
    stored = exact_json.dumps(fenced)
    skimmed = exact_json.skim(stored)
    assert (
        exact_json.encode(skimmed) == exact_json.encode(exact_json.loads(stored)) == exact_json.encode(plain)
    )
    for key, (_, padding) in plain.items():
        assert isinstance(skimmed[key], exact_json.Verbatim) or len(padding) < 300
