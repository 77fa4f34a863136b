"""Reads rendered HTML as a person would see it, and refuses anything live."""

from html.parser import HTMLParser

from django.utils.safestring import SafeString

INLINE = {"a", "bdi", "code", "del", "em", "ins", "s", "span", "strong"}
VOID = {"br", "hr"}
BLOCKS = {
    "blockquote",
    "dd",
    "div",
    "dl",
    "dt",
    "li",
    "ol",
    "p",
    "table",
    "tbody",
    "td",
    "th",
    "thead",
    "tr",
    "ul",
}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        assert isinstance(html, SafeString)
        self.links = []
        self._pieces = []
        self._open = []
        self._elements = []
        self.feed(html.encode().decode())
        self.close()
        assert self._open == []
        self.text = "".join(self._pieces)

    def all(self, name):
        """The text of each element with this tag or class."""
        return ["".join(pieces) for names, pieces in self._elements if name in names]

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        assert tag in INLINE | VOID | BLOCKS
        if tag == "a":
            self.links.append(attributes.pop("href"))
            assert self.links[-1].lower().startswith(("http://", "https://"))
            assert (attributes.pop("rel"), attributes.pop("target")) == ("noopener noreferrer", "_blank")
        assert attributes.keys() <= {"class", "data-column", "dir", "title"}
        if tag not in INLINE:
            self._pieces.append("\n")
        if tag not in VOID:
            self._elements.append(([tag, *attributes.get("class", "").split()], []))
            self._open.append(self._elements[-1])

    def handle_endtag(self, tag):
        assert self._open.pop()[0][0] == tag

    def handle_data(self, data):
        self._pieces.append(data)
        for _, pieces in self._open:
            pieces.append(data)

    def handle_comment(self, data):
        raise AssertionError(f"a comment hides {data!r}")
