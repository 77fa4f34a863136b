import pytest

from approvals.formats import diff
from approvals.formats.diff import Block

OLD, NEW = list("abcde"), list("aXcdYe")


def test_a_unified_diff_has_three_lines_of_context_and_notes_a_missing_line_end():
    old = "".join(f"{n}\n" for n in range(1, 10))
    assert diff.unified("body", old, old.replace("9\n", "nine")) == (
        "--- a/body\n+++ b/body\n@@ -6,4 +6,4 @@\n 6\n 7\n 8\n-9\n+nine\n\\ No newline at end of file\n"
    )
    assert diff.unified("body", old, old) == ""


def test_a_change_of_very_many_lines_is_written_as_one_replacement():
    middle = "".join(f"{n}\n" for n in range(5000))
    patch = diff.unified("body", f"a\n{middle}a\n", f"b\n{middle}b\n")
    assert [line for line in patch.splitlines() if line[0] == "@"] == ["@@ -1,5002 +1,5002 @@"]


def test_changes_are_indexed_from_the_start_of_each_sequence():
    found = diff.changes(OLD, NEW, is_out_of_time=lambda: False)
    assert found == [Block(range(1, 2), range(1, 2)), Block(range(4, 4), range(4, 5))]
    assert found[1].old.start == 4  # empty ranges are all equal


def test_a_comparison_stops_when_its_caller_is_out_of_time():
    with pytest.raises(diff.TooCostly):
        diff.changes(OLD, NEW, is_out_of_time=lambda: True)


def test_aligned_blocks_cover_both_sequences_up_to_a_length():
    blocks = diff.aligned(OLD, NEW, most_items=6)
    assert [(len(old), len(new)) for old, new in blocks] == [(1, 1), (1, 1), (2, 2), (0, 1), (1, 1)]
    with pytest.raises(diff.TooCostly):
        diff.aligned(OLD, NEW, most_items=5)


def test_shared_ends_do_not_overlap():
    assert diff.shared_ends("aa", "aaa") == (2, 0)


def test_the_closest_word_must_be_close():
    assert [diff.closest(word, ["team", "timeout"]) for word in ("timout", "xyz")] == ["timeout", None]
