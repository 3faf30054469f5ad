"""How a measurement is declared, and how a list of them is taken."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from fundus_core.measurements.eye import Eye

Values = dict[str, float | None]
"""By column name. None is an empty cell."""


class Unmeasurable(Exception):
    """What a measurement needs is missing or implausible. The message is a sentence for the row."""


@dataclass(frozen=True)
class Column:
    """The table's heading, the report's glossary and the manual's list all come from these."""

    name: str
    unit: str
    definition: str


@dataclass(frozen=True)
class Measurement:
    """`compute` gives one value for each column, or raises Unmeasurable. It `needs` those targets."""

    needs: tuple[str, ...]
    columns: tuple[Column, ...]
    compute: Callable[[Eye], Sequence[float]]


def measure(eye: Eye, measurements: Iterable[Measurement]) -> tuple[Values, list[str]]:
    """Every column's value, and the reasons for those that are empty."""
    values: Values = {}
    reasons = []
    for measurement in measurements:
        names = [column.name for column in measurement.columns]
        try:
            values.update(zip(names, measurement.compute(eye), strict=True))
        except Unmeasurable as reason:
            values.update(dict.fromkeys(names))
            reasons.append(str(reason))
    return values, list(dict.fromkeys(reasons))
