"""Figures as shapes for the template's SVG. Lengths are percentages of the chart."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date

from approvals.formats import durations
from approvals.web.review.insights.figures import OUTCOMES, Tally

_NO_FIGURE = "–"  # noqa: RUF001
_BAR_SHARE = 0.72  # of the width that each day has


@dataclass(frozen=True)
class Bar:
    kind: str
    x: float
    y: float
    width: float
    height: float
    label: str


@dataclass(frozen=True)
class Chart:
    top: str  # the value at full height
    bars: list[Bar]


def percent(part: int, whole: int) -> str:
    """Never rounded to none or all."""
    if not whole:
        return _NO_FIGURE
    rounded = round(100 * part / whole)
    return "<1%" if part and not rounded else ">99%" if part < whole and rounded == 100 else f"{rounded}%"


def rounded_duration(seconds: float | None) -> str:
    """To two units: `3h 20m`."""
    if seconds is None:
        return _NO_FIGURE
    unit = 3600 if seconds >= 86_400 else 60 if seconds >= 3600 else 1
    brief = durations.brief(round(seconds / unit) * unit)
    return "".join(f"{letter} " if letter.isalpha() else letter for letter in brief).strip()


def volume(days: Mapping[date, Tally]) -> Chart:
    most = max(tally.total for tally in days.values()) or 1
    bars = []
    for day, tally, x, width in _columns(days):
        y = 100.0
        for outcome, name in OUTCOMES.items():
            if count := tally.outcomes[outcome]:
                y -= (height := 100 * count / most)
                bars.append(Bar(outcome, x, y, width, height, f"{day:%d %b}: {count:,} {name.lower()}"))
    return Chart(f"{most:,}", bars)


def waits(days: Mapping[date, Tally]) -> Chart:
    longest = max(tally.wait(0.9) or 0 for tally in days.values()) or 1
    bars = []
    for day, tally, x, width in _columns(days):
        for kind, name, fraction in (("slowest", "90th percentile", 0.9), ("median", "median", 0.5)):
            if (seconds := tally.wait(fraction)) is not None:
                height = 100 * seconds / longest
                label = f"{day:%d %b}: {name} {rounded_duration(seconds)}"
                bars.append(Bar(kind, x, 100 - height, width, height, label))
    return Chart(rounded_duration(longest), bars)


def mix(tally: Tally) -> list[Bar]:
    bars, x = [], 0.0
    for outcome, name in OUTCOMES.items():
        if width := 100 * tally.outcomes[outcome] / (tally.total or 1):
            bars.append(Bar(outcome, x, 0, width, 100, f"{name}: {tally.outcomes[outcome]:,}"))
            x += width
    return bars


def _columns(days: Mapping[date, Tally]) -> Iterator[tuple[date, Tally, float, float]]:
    day_width = 100 / len(days)
    for index, (day, tally) in enumerate(days.items()):
        yield day, tally, day_width * (index + (1 - _BAR_SHARE) / 2), day_width * _BAR_SHARE
