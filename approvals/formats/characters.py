"""Characters that draw nothing, or change how their neighbours are drawn."""

import re
from collections.abc import Iterator
from itertools import groupby

DIRECTIONAL = re.compile(r"[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
ODD_SPACES = r"\xa0\u1680\u2000-\u200a\u202f\u205f\u3000"

# Controls, format characters, separators, surrogates, private use, the default ignorables and blank glyphs.
_HIDDEN = (
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    r"\u2028-\u202e\u2060-\u206f\u2800\u3164\ud800-\uf8ff\ufdd0-\ufdef\ufe00-\ufe0f\ufeff\uffa0"
    r"\ufff0-\ufffc\ufffe\uffff\U00013430-\U00013440\U00016fe4\U0001bca0-\U0001bca3\U0001d159"
    r"\U0001d173-\U0001d17a\U000e0000-\U0010ffff]"
)
_EMOJI = (
    r"[\xa9\xae\u203c\u2049\u2122\u2139\u2194-\u21aa\u231a-\u23ff\u24c2\u25aa-\u27bf\u2934\u2935"
    r"\u2b05-\u2b55\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
)
_JOINING_LETTER = r"[\u0620-\u065f\u066e-\u06d3\u06d5\u0710-\u074f\u0750-\u077f\u0900-\u0dff]"
_VIRAMA = r"[\u094d\u09cd\u0a4d\u0acd\u0b4d\u0bcd\u0c4d\u0ccd\u0d4d\u0dca]"
_ACCENT = r"[\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f]"
_TAG_OFFSET = 0xE0000


def _tags(letters: str) -> str:
    return "".join(chr(_TAG_OFFSET + ord(letter)) for letter in letters)


# Ordinary uses with a visible effect: CRLF, emoji sequences, and joiners in Arabic and Indic scripts.
_LEGITIMATE = "|".join(
    [
        r"\r(?=\n)",
        rf"(?<={_EMOJI})[\ufe0e\ufe0f]",
        r"(?<=[0-9#*])\ufe0f(?=\u20e3)",
        rf"(?:(?<={_EMOJI})|(?<={_EMOJI}\ufe0f))\u200d(?={_EMOJI})",
        rf"(?<={_JOINING_LETTER})[\u200c\u200d](?={_JOINING_LETTER})",
        rf"(?<={_VIRAMA})[\u200c\u200d]",
    ]
)
_FLAG = rf"(?<=\U0001f3f4)(?:{'|'.join(map(_tags, ['gbeng', 'gbsct', 'gbwls']))})\U000e007f"
_RUN = re.compile(
    rf"(?={_HIDDEN})(?:{_FLAG}|{_LEGITIMATE}|(?P<run>(?:(?!\r\n){_HIDDEN})++))|(?P<pile>{_ACCENT}{{5,}})"
)


def hidden_runs(text: str) -> Iterator[re.Match[str]]:
    return (match for match in _RUN.finditer(text) if match.lastgroup)


def describe(run: str) -> str:
    """Names each character. Tag characters mirror ASCII, and models read them, so they are decoded."""
    parts = []
    for is_tag, characters in groupby(run, lambda character: 0x20 <= ord(character) - _TAG_OFFSET < 0x7F):
        if is_tag:
            parts.append("hidden text: " + "".join(chr(ord(tag) - _TAG_OFFSET) for tag in characters))
            continue
        for character, repeats in groupby(characters):
            count = len(list(repeats))
            parts.append(code_point(character) + (f"\N{MULTIPLICATION SIGN}{count:,}" if count > 1 else ""))
    return " ".join(parts)


def code_point(character: str) -> str:
    return f"U+{ord(character):04X}"
