"""Whatever syntax surrounds a word, the word is on the page. `Page` checks that nothing is live."""

import re
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.formats import exact_json
from approvals.web.rendering import diff, fields, preview, transcript
from tests.unit.web.rendering.reading import Page

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)

# Each W becomes a word of its own, so that one copy cannot stand in for another.
SYNTAX = [
    *(
        "W",
        " W ",
        "\n",
        "\n\n",
        "\r\n",
        "    ",
        "\t",
        "\\",
        "`",
        "*",
        "**",
        "_",
        "~~",
        "[",
        "]",
        "(",
        ")",
        "|",
    ),
    *(
        "<!-- W -->",
        "<W W='W'>",
        "<script>W</script>",
        "&W;",
        "<https://W.example>",
        "\n[W]: W 'W'\n",
        "[W][W]",
    ),
    *(
        "[W](https://W.example 'W')",
        "![W](W (W))",
        "[](<W>)",
        "[![W](W)](http://W)",
        "\n``` text W\n",
        "\n~~~\n",
    ),
    *(
        "\n|W|W|\n|-|:-:|\n",
        "|W|W|W|\n",
        '\n|W"|W|W|W|\n|-|-|-|-|\n|W|\n',
        "\n# ",
        "\n> ",
        "\n- ",
        "\n9. ",
        "\n===\n",
        "> " * 25,
        "\n" * 9,
    ),
    *("\ndiff W\n", "\n--- W\n+++ W\n", "\n@@ -1,2 +1 @@ W\n", "\n+", "\n-", "\n\\ W"),
    *("\x00", "\u200b", "\u202e", "\ud800", "\r", "\xa0", "а.com"),
]
SOURCES = st.lists(st.sampled_from(SYNTAX), max_size=12).map("".join)

KEYS = "W role type content text name id data tool_calls function arguments input output is_error kwargs"
LEAVES = [None, 7, "", "W", '{"W": "W"}', "text", "thinking", "tool_use", "tool_result", "function_call"]
VALUES = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5)
    ),
    max_leaves=12,
)


def with_words(source):
    numbers = count()
    return re.sub("W", lambda _: f"w{next(numbers)}x", source)


def assert_shows(html, source):
    shown = Page(html).text
    assert [word for word in re.findall(r"w\d+x", source) if word not in shown] == []
    assert not re.search("[\x00\u200b\u202e]|\r(?!\n)", shown)


@pytest.mark.slow
@seeded
@given(source=SOURCES.map(with_words))
def test_every_word_of_a_preview_is_visible(source):
    for form in ("plain", "markdown", "diff", "code"):
        assert_shows(preview({"format": form, "body": source}), source)


@pytest.mark.slow
@seeded
@given(before=SOURCES.map(with_words), after=SOURCES.map(with_words))
def test_every_word_of_two_short_texts_is_visible_in_their_comparison(before, after):
    if before != after:
        assert_shows(diff(before, after), before + after)


@pytest.mark.slow
@seeded
@given(messages=st.lists(VALUES, max_size=3))
def test_every_word_of_a_payload_or_transcript_is_visible(messages):
    source = with_words(exact_json.dumps(messages))
    value = exact_json.parse(source)
    assert_shows(fields(value, value), source)
    assert_shows(transcript(value), source)
