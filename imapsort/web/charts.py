"""Geometry of the bar charts, which the templates draw as SVG."""

from collections.abc import Sequence
from typing import NamedTuple

from imapsort.actions.status import Day


class Bar(NamedTuple):
    """The coordinates are percentages of the plot area."""

    series: str
    x: float
    y: float
    width: float
    height: float
    title: str


class Chart(NamedTuple):
    bars: list[Bar]
    max_count: int
    totals: dict[str, int]


def build_stacked_chart(days: Sequence[Day], *series_names: str) -> Chart:
    """`series_names` are fields of Day."""
    max_count = max([1, *(sum(getattr(day, name) for name in series_names) for day in days)])
    column_width, bars = 100 / len(days), []
    for index, day in enumerate(days):
        y = 100.0
        for name in series_names:
            if count := getattr(day, name):
                height = 100 * count / max_count
                y -= height
                title = f"{day.day:%d %b}: {count:,} {name}"
                bars.append(Bar(name, (index + 0.1) * column_width, y, 0.8 * column_width, height, title))
    return Chart(bars, max_count, {name: sum(getattr(day, name) for day in days) for name in series_names})
