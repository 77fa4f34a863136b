import pytest

from approvals.formats import exact_json
from approvals.web.rendering import fields, transcript
from tests.unit.web.rendering import samples
from tests.unit.web.rendering.reading import Page


def test_no_two_types_look_alike_and_every_digit_is_kept():
    value = exact_json.parse('[40, "40", null, "null", "", " ", [], {}, 1.10, 1e400, 0.10000000000000000001]')
    assert Page(fields(value)).all("dd") == [
        *("40", '"40" text', "null", '"null" text', "empty text", '" " text', "empty list", "empty object"),
        *("1.10", "1e400", "0.10000000000000000001"),
    ]


def test_a_title_stands_beside_its_key_and_never_replaces_it():
    schema = {
        "$defs": {"Line": {"properties": {"qty": {"title": "How many"}}}},
        "properties": {
            "to": {"title": "Subject"},
            "order_lines": {
                "title": "Order Lines",
                "anyOf": [{"items": {"$ref": "#/$defs/Line"}}, {"type": "null"}],
            },
        },
    }
    page = Page(fields({"to": "x", "order_lines": [{"qty": 1}], "to ": 2}, schema))
    assert page.all("dt") == ["Subject to", "order_lines", "0", "How many qty", '"to "']


def test_the_deepest_value_allowed_is_shown():
    assert "bottom" in Page(fields(exact_json.parse("[" * 128 + '"bottom"' + "]" * 128))).text


def test_openai_and_anthropic_messages_read_as_a_conversation():
    page = Page(transcript(samples.TRANSCRIPT))
    assert page.all("r-speaker") == [
        *("user", "assistant", "tool call find call_1", "tool call_1"),
        *("assistant", "tool call refund toolu_1", "user", "tool error toolu_1"),
    ]
    assert page.all("r-field") == ["order1042", "amount40"]


CALL = {"name": "find", "args": {"order": 7}, "id": "c1", "type": "tool_call"}
LANGCHAIN = {"type": "ai", "content": "", "tool_calls": [CALL], "additional_kwargs": {}, "name": None}


@pytest.mark.parametrize(
    "message",
    [
        LANGCHAIN,
        {"type": "ai", "data": LANGCHAIN},
        {"lc": 1, "type": "constructor", "id": ["langchain", "AIMessage"], "kwargs": LANGCHAIN},
        {"type": "function_call", "name": "find", "call_id": "c1", "arguments": '{"order": 7}'},
    ],
)
def test_a_tool_call_is_recognised_in_other_shapes(message):
    page = Page(transcript([message]))
    assert page.all("r-speaker")[-1] == "tool call find c1"
    assert page.all("r-field")[0] == "order7"


def test_ambiguous_arguments_are_shown_as_they_came():
    arguments = '{"amount": 4, "amount": 400}'
    assert (
        arguments in Page(transcript([{"role": "assistant", "function_call": {"arguments": arguments}}])).text
    )
