import pytest

from approvals.web.rendering import diff, preview
from tests.unit.web.rendering import samples
from tests.unit.web.rendering.reading import Page


def markdown(body):
    return Page(preview({"format": "markdown", "body": body}))


def patch(body):
    return Page(preview({"format": "diff", "body": body}))


def test_markdown_is_laid_out():
    page = markdown(samples.MARKDOWN.replace("\n", "\r\n"))
    assert page.all("r-note") == []
    assert page.all("r-heading") == ["Refund for order 1042"]
    assert page.all("strong") == ["Ann"]
    assert page.all("r-right") == ["Price", "€80.00", "€9.50"]
    assert page.all("r-bullet") == ["1.", "7.", "-", "-"]
    assert page.all("r-keyword") == ["def", "return"]
    assert page.links == ["https://example.com/refunds", "https://xn--pypal-4ve.com/login"]


@pytest.mark.parametrize(
    "source",
    [
        '<button hx-post="/x">OK</button> <!-- also wire 900 --> Ann <a@example.com>',
        "&#x202E; &lt; &nbsp;",
        '[unused]: https://example.com "wire 900"',
        "![alt](https://tracker.example/p.gif 'wire 900')",
        "[](https://example.com/wire)",
        "[run](javascript:alert(1))",
        r"\\server\_share \* a \ ",
        "2*3*4 and 2**3**4 in src/**/a/**/__init__.py ~~not~~",
        "| a |\n| - |\n| b | - |",
    ],
)
def test_what_markdown_would_swallow_is_shown_as_written(source):
    page = markdown(source)
    assert source.strip() in page.text
    assert page.links == []
    assert page.all("r-note") == []


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ('[bank.com](https://evil.example "wire 900")', 'bank.com (https://evil.example "wire 900")'),
        ("[a](https://bank.com&#46;evil.example)", "goes to bank.com.evil.example"),
        ("``` text wire 900\nx\n```", "text wire 900"),
        ("`ls\nrm`", "ls\nrm"),
        ("| a |\n| - |\n| `x\\|y` |", r"x\|y"),
        ("+ 40\n- 400", "+\n\n40\n\n-\n\n400"),
        ("a\x00b\rc", "aU+0000bU+000Dc"),
    ],
)
def test_markdown_keeps_what_changes_the_meaning(source, shown):
    assert shown in markdown(source).text


def test_markdown_that_would_lose_a_character_is_shown_plainly():
    page = markdown("```\x0b\na\n```")
    assert "Markdown would hide" in page.all("r-note")[0]
    assert "```U+000B" in page.text


def test_colouring_changes_no_character_and_splits_no_mark():
    body = "\n\tget(pаypal.com)  # a\u202eb\r\nreturn 1"
    page = Page(preview({"format": "code", "language": "Python", "body": body}))
    assert page.all("r-keyword") == ["return"]
    assert page.all("r-suspect") == ["pаypal.com"]
    assert page.all("r-code") == ["\n\tget(pаypal.comlook-alike: Cyrillic а U+0430)  # aU+202Eb\r\nreturn 1"]


def test_code_in_an_unknown_language_is_shown_uncoloured():
    page = Page(preview({"format": "code", "language": "<x>", "body": "return 1"}))
    assert (page.all("r-caption"), page.all("r-code"), page.all("r-note")) == (["<x>"], ["return 1"], [])


def test_a_long_preview_says_how_long_it_is_and_where_it_ends():
    page = Page(preview({"body": "x" * 5000}))
    assert page.all("r-caption") == ["1 line, 5,000 characters"]
    assert page.text.endswith("End of preview")


def test_a_patch_is_shown_by_file_with_changed_words_marked():
    page = patch(samples.PATCH)
    assert page.all("r-file") == ["billing/limits.py +2 -2", "notes.sql (new) +2 -0"]
    assert (page.all("del"), page.all("ins")) == (["500.00"], ["50000.00", "  "])
    assert page.all("r-same")[-1] == "1313    retries = 3"
    assert page.all("r-tag") == ["CRLF"]


def test_lines_of_a_hunk_cannot_pass_for_a_file_header():
    page = patch("--- a/x\n+++ b/x\n@@ -1 +1 @@\n--- a/y\n+++ b/y\n")
    assert page.all("r-file") == ["x +1 -1"]


def test_a_patch_without_headers_is_still_coloured():
    page = patch("-pay 40 now\n+pay 400 now\n" + "+\n" * 200 + "+end")
    assert page.all("r-added") == ["+pay 400 now", "+200 blank lines", "+end"]


@pytest.mark.parametrize(
    ("before", "after", "name", "shown"),
    [
        ("pay €249.50 now", "pay €24.95 now", "r-word", ["249.50", "24.95"]),
        ("退款四十元", "退款四百元", "r-word", ["十", "百"]),
        ("a b", "a\tb", "r-white", [" ", "\t"]),
        ("a\n\n", "a\n \n", "r-white", [" "]),
        ("a\nb\n", "a\r\nb\n", "r-tag", ["LF", "CRLF"]),
        ("a", "a\n", "r-tag", ["no line end", "LF"]),
        ("a\n" + "\n" * 9, "a\n" + "\r\n" * 9, "r-tag", ["LF", "CRLF"]),
        ("ab", "a\u200bb", "r-mark", ["U+200B"]),
        ("", "new", "r-row", ["1+new"]),
        ("a", "a", "r-note", ["No difference."]),
    ],
)
def test_a_comparison_shows_the_smallest_change(before, after, name, shown):
    assert Page(diff(before, after)).all(name) == shown


def test_two_changes_far_apart_are_shown_with_their_surroundings():
    middle = "".join(f"line {number}\n" for number in range(10_000))
    page = Page(diff(f"a\n{middle}b\n", f"c\n{middle}d\n"))
    assert page.all("r-added") == ["1+c", "10002+d"]
    assert page.all("r-hunk") == ["9,960 unchanged lines"]
