import sys
import unicodedata

import pytest
from django.template import Context, Engine
from django.utils.safestring import SafeString

from approvals.web.rendering import block, concerns, link, text
from tests.unit.web.rendering.reading import Page


def tags(letters):
    return "".join(chr(0xE0000 + ord(letter)) for letter in letters)


@pytest.mark.parametrize(
    "prose",
    [
        "请访问example.com获取退款。",
        "مرحبا بالعالم ١٢٣",
        "می\u200cخواهم",
        "क्\u200dष Tiếng Việt",
        "👨\u200d👩\u200d👧 👩🏽\u200d💻 ❤\ufe0f\u200d🔥 🏳\ufe0f\u200d🌈 1\ufe0f\u20e3 🇩🇪",
        "🏴" + tags("gbsct\x7f"),
        "münchen.de, https://пример.рф, отчёт.pdf, yazı.txt",
        "postgres://app.user:secret@db/x",
        "one\r\n\r\n\ttwo",
    ],
)
def test_ordinary_writing_reads_normally(prose):
    page = Page(block(prose))
    assert page.all("r-block") == [prose]
    assert concerns(prose) == []


@pytest.mark.parametrize(
    ("source", "mark", "concern"),
    [
        ("a\u202eb", "U+202E", "direction"),
        ("a\u200b\u200b\u200bb", "U+200B×3", "hidden"),
        ("a\u200db", "U+200D", "hidden"),
        ("😀\ufe0f\ufe0f", "U+FE0F", "hidden"),
        ("ok\rrm", "U+000D", "hidden"),
        ("\x00\ud800", "U+0000 U+D800", "hidden"),
        ("e" + "\u0301" * 9, "U+0301×9", "hidden"),
        ("hi" + tags("<wire 900>"), "hidden text: <wire 900>", "hidden"),
        ("🏴" + tags("wire\x7f"), "hidden text: wire U+E007F", "hidden"),
        ("see pаypal.com", "look-alike: Cyrillic а U+0430", "look-alike"),
        ("аррӏе.com", "look-alike: Cyrillic а U+0430", "look-alike"),
        ("ann@gοogle.com", "look-alike: Greek ο U+03BF", "look-alike"),
        ("https://gıthub.com", "look-alike: Latin ı U+0131", "look-alike"),
        ("https://bank.com@evil.example/", "the host is evil.example", "look-alike"),
        ("ls" + "\n" * 201 + "rm", "200 blank lines", "blank lines"),
        ("ls" + " \r\n" * 201 + "rm", "200 blank lines", "blank lines"),
        ("ls" + " " * 5000 + "rm", "5,000 spaces", "spaces"),
    ],
)
def test_what_would_be_missed_is_marked_and_named_in_the_banner(source, mark, concern):
    assert Page(block(source)).all("r-mark") == [mark]
    assert Page(text(source)).all("r-mark") == [mark]
    for value in ({"a": [source]}, {source: 1}):
        [phrase] = concerns(value)
        assert concern in phrase


@pytest.mark.slow
def test_no_control_or_format_character_reaches_the_page():
    drawn = "\t\n\u0600\u0601\u0602\u0603\u0604\u0605\u06dd\u070f\u0890\u0891\u08e2\U000110bd\U000110cd"
    everything = map(chr, range(sys.maxunicode + 1))
    hidden = {one for one in everything if unicodedata.category(one) in ("Cc", "Cf", "Zl", "Zp")} - set(drawn)
    page = Page(block("a".join(hidden)))
    assert len(page.all("r-mark")) == len(hidden)
    assert hidden.isdisjoint(page.text)


def test_a_no_break_space_is_marked_without_alarm():
    assert Page(block("40\xa0€")).all("r-odd-space") == ["\xa0"]
    assert concerns("40\xa0€") == []


def test_a_line_is_isolated_and_shows_its_breaks():
    assert Page(text(SafeString("<b>a</b>\nc"))).all("bdi") == ["<b>a</b>↵c"]


@pytest.mark.parametrize(
    ("url", "href", "host"),
    [
        ("https://example.com/a?b=1&c=\"'<", "https://example.com/a?b=1&c=%22'%3C", "example.com"),
        ("HTTP://[::1]:8000/é", "HTTP://[::1]:8000/%C3%A9", "[::1]"),
        ("https://bank.com@evil.example", "https://bank.com@evil.example", "the host is evil.example"),
        ("https://pаypal.com", "https://xn--pypal-4ve.com", "goes to xn--pypal-4ve.com"),
    ],
)
def test_a_link_shows_its_real_host(url, href, host):
    page = Page(link(url, "bank.com"))
    assert page.links == [href]
    assert host in page.all("r-host") + page.all("r-mark") + page.all("r-tag")


@pytest.mark.parametrize(
    "url",
    [
        "javascript:alert(1)",
        "/actions/1",
        "//evil.example",
        "https://evil.example\\@bank.com",
        "https://%65vil.example",
        "https://bank.com\t.evil.example",
        "https://a..b",
        "https://evil.example⑴bank.com",
    ],
)
def test_an_address_that_is_not_plainly_http_stays_text(url):
    page = Page(link(url, "Open"))
    assert page.links == []
    assert url in page.text


def test_every_function_is_a_filter():
    engine = Engine(libraries={"rendering": "approvals.templatetags.rendering"})
    template = engine.from_string(
        "{% load rendering %}{{ s|text }}{{ s|block }}{{ s|link:s }}{{ s|diff:'' }}{{ p|preview }}"
        "{{ p|fields:p }}{{ m|transcript }}{{ s|concerns|join:'' }}"
    )
    source = "<i>\u200b"
    page = Page(template.render(Context({"s": source, "p": {"body": source}, "m": [{"content": source}]})))
    assert page.text.count("<i>U+200B") == 7
    assert page.text.endswith("hidden characters")
