import csv
import gzip
import io
import struct
import time
import zlib
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.formats.files import images, media_types, tables, texts
from tests.harness.files import archive, bomb, image, pdf

ROWS = [["name", "amount", "note"], ["Müller, J.", "1.234,50 €", 'two\nlines; "quoted"'], ["007", "£5", ""]]


def saved(rows, separator=",", ending="\r\n"):
    csv.writer(buffer := io.StringIO(), delimiter=separator, lineterminator=ending, quoting=0).writerows(rows)
    return buffer.getvalue()


def table(data, **most):
    return tables.read(texts.read(data), **{"most_rows": 10**6, "most_cells": 10**6} | most)


@pytest.mark.parametrize(
    ("data", "media_type"),
    [
        *((image(name), media_type) for media_type, name in media_types.IMAGES.items()),
        (pdf(), "application/pdf"),
        (b'<?xml version="1.0"?>\n<!-- <a> -->\n<!DOCTYPE svg [<!ENTITY a "b">]><svg/>', "image/svg+xml"),
        ("<svg/>".encode("utf-16"), "image/svg+xml"),
        (b"\xef\xbb\xbf <!doctype html><p>", "text/html"),
        (b"<SCRIPT>alert(1)</SCRIPT>", "text/html"),
        (b'<?xml version="1.0"?><Invoice/>', "text/xml"),
        (b"BMW and MZ,\nin a letter that is no bitmap.", "text/plain"),
        (b'{"a":1,"b":2}\n{"a":3,"b":4}\n', "text/plain"),
        (b"", "text/plain"),
        (saved(ROWS).encode("cp1252"), "text/csv"),
        (saved(ROWS, "\t").encode("utf-16"), "text/tab-separated-values"),
        (gzip.compress(b"text"), "application/gzip"),
        (archive("a.txt"), "application/zip"),
        (Random(1).randbytes(1000), "application/octet-stream"),
        (b"\xff\xfe\x00\xd8a", "application/octet-stream"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_type_comes_from_the_bytes(data, media_type):
    assert media_types.of(data) == media_type


@pytest.mark.parametrize(
    ("name", "data", "is_misnamed"),
    [
        ("photo.JPG", image("JPEG"), False),
        ("photo", image(), False),
        ("book.xlsx", archive("xl/workbook.xml"), False),
        ("data.json", b"{}", False),
        ("one column.csv", b"a\nb\n", False),
        ("photo.jpg", image(), True),
        ("invoice.pdf", b"<html>", True),
        ("invoice.pdf. ", b"MZ\x90\0" + bytes(100), True),
        ("page.html", b"Words, then <script>", True),
        ("notes.txt", pdf(), True),
        ("rows.csv", archive("xl/workbook.xml"), True),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_name_that_claims_another_type_is_noticed(name, data, is_misnamed):
    assert media_types.is_misnamed(name, media_types.of(data)) is is_misnamed


@pytest.mark.parametrize(("media_type", "kind"), media_types.IMAGES.items())
def test_an_image_that_is_cut_short_is_damaged(media_type, kind):
    data = image(kind)
    assert images.checked_size(data, media_type) == (60, 40)
    with pytest.raises(images.Damaged):
        images.checked_size(data[: len(data) * 3 // 4], media_type)


@pytest.mark.slow
def test_a_bomb_is_refused_by_its_header():
    with pytest.raises(images.TooManyPixels):
        images.checked_size(bomb()[:100], "image/png")


@pytest.mark.slow
def test_a_gif_of_too_many_pixels_is_refused_before_its_background_is_drawn(monkeypatch):
    monkeypatch.setattr("PIL.Image.core.fill", lambda *_: pytest.fail("It took 169 MB."))
    size, to_background = struct.pack("<HH", 13_000, 13_000), b"!\xf9\x04\x08" + bytes(4)
    with pytest.raises(images.TooManyPixels):
        images.checked_size(b"GIF89a%s\0\0\0%s,\0\0\0\0%s\0\2" % (size, to_background, size), "image/gif")


@pytest.mark.slow
def test_a_png_whose_header_unpacks_to_gigabytes_is_given_up(monkeypatch):
    monkeypatch.setattr(images, "_CPU_SECONDS_TO_OPEN", 0.1)
    profile = b"iCCPa\0\0" + zlib.compress(bytes(10**6))
    chunk = struct.pack(">I", len(profile) - 4) + profile + struct.pack(">I", zlib.crc32(profile))
    start, rest = image()[:33], image()[33:]
    assert images.checked_size(start + chunk + rest, "image/png") == (60, 40)
    with pytest.raises(images.Damaged):
        images.checked_size(start + chunk * 2000 + rest, "image/png")


@pytest.mark.slow
def test_no_file_takes_long_to_look_at():
    progressive = image("JPEG", (1000, 1000), progressive=True, quality=1)
    last_scan = progressive[progressive.rindex(b"\xff\xda") : -2][:20]
    began = time.thread_time()
    assert media_types.of(b"<!--a>" * 50_000) == "text/plain"
    assert images.checked_size(progressive[:-2] + last_scan * 100_000, "image/jpeg") == (1000, 1000)
    with pytest.raises(images.Damaged):
        images.checked_size(b"\xff\xd8\xff" + bytes(20_000_000), "image/jpeg")
    assert time.thread_time() - began < 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", tables.SEPARATORS)
def test_csv_as_spreadsheets_save_it(encoding, separator):
    for start in ("", f"sep={separator}\r\n"):
        read = table((start + saved(ROWS, separator)).encode(encoding))
        assert read == (ROWS, separator, [], True)


CELLS = st.text(',;\t|"\r\n aé1€', max_size=6)


@pytest.mark.slow
@settings(max_examples=80)
@given(
    st.lists(st.tuples(CELLS, CELLS).map(list), max_size=6),
    st.sampled_from(list(tables.SEPARATORS)),
    st.data(),
)
def test_wherever_the_reading_stops_the_rows_shown_are_true_and_whole(rows, separator, data):
    rows = [["a", "b"], *rows]
    whole = f"sep={separator}\n{saved(rows, separator)}"
    cut = data.draw(st.integers(6, len(whole)))
    read = tables.read(texts.Text(whole[:cut], "utf-8", cut == len(whole)), most_rows=5, most_cells=100)
    assert read.rows == rows[: len(read.rows)]
    assert read.is_whole == (cut == len(whole) and len(rows) <= 5)
    assert not read.is_whole or read.rows == rows


def test_what_could_be_read_two_ways_says_so():
    assert table(b"Meier;1,50\nHuber;2,75\n")[:3] == ([["Meier", "1,50"], ["Huber", "2,75"]], ";", [","])
    with pytest.raises(tables.Malformed) as raised:
        table(b'a,b\n1,2\n"3"x,4\n')
    assert raised.value.line == 3


def test_a_long_text_is_cut_between_characters():
    text = texts.read(("x" + "é" * texts.READ_BYTES).encode())
    assert (set(text.characters), text.is_whole) == ({"x", "é"}, False)
