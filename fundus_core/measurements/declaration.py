"""How a measurement is declared, and how a list of them is taken."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from fundus_core.measurements.eye import Eye

Values = dict[str, float | str | None]
"""By column name. None is an empty cell."""

TEXT = "text"
QUALITY_GROUP = "quality"
# Even the narrowest and the widest cameras see a stretch of retina between these, in micrometres.
PLAUSIBLE_FOV = (2_000, 50_000)


class Unmeasurable(Exception):
    """What a measurement needs is missing or implausible. The message is a sentence for the row."""


@dataclass(frozen=True)
class Column:
    """The table's heading, the report's glossary and the manual's list all come from these.

    Attributes:
        length: It ends in `_px`, and is also given in micrometres where the pixel size is known.
        main: The report shows its histogram.
    """

    name: str
    unit: str
    definition: str
    length: bool = False
    main: bool = False

    @property
    def in_micrometres(self) -> "Column":
        return replace(self, name=f"{self.name.removesuffix('_px')}_um", unit="µm", length=False, main=False)


@dataclass(frozen=True)
class Measurement:
    """
    Attributes:
        group: The heading under which the report shows its columns.
        needs: The targets or classifiers that it reads.
        compute: Gives one value for each column, or raises Unmeasurable.
        default: False for one that is in the table only with `--all-columns`.
    """

    group: str
    needs: tuple[str, ...]
    columns: tuple[Column, ...]
    compute: Callable[[Eye], Sequence[float | str]]
    default: bool = True

    def columns_with(self, micrometres: bool) -> list[Column]:
        return [*self.columns, *(column.in_micrometres for column in self.columns if micrometres and column.length)]


def measure(eye: Eye, measurements: Iterable[Measurement]) -> tuple[Values, list[str]]:
    """Every column's value, and the reasons for those that are empty."""
    values: Values = {}
    reasons = []
    size = eye.pixel_size
    if size and not PLAUSIBLE_FOV[0] <= size * eye.fov.diameter <= PLAUSIBLE_FOV[1]:
        width = size * eye.fov.diameter / 1000
        reasons.append(f"At {size:g} µm a pixel the FOV would be {width:.3g} mm across, so no micrometres are given.")
        size = None
    for measurement in measurements:
        names = [column.name for column in measurement.columns]
        try:
            if missing := [name for name in measurement.needs if not eye.has(name)]:
                raise Unmeasurable(f"--masks has no mask of the {missing[0].replace('_', ' ')}.")
            if doubted := [name for name in measurement.needs if name in eye.doubts]:
                raise Unmeasurable(eye.doubts[doubted[0]])
            values.update(zip(names, measurement.compute(eye), strict=True))
        except Unmeasurable as reason:
            values.update(dict.fromkeys(names))
            reasons.append(str(reason))
        for column in measurement.columns:
            if column.length and size:
                value = values[column.name]
                values[column.in_micrometres.name] = None if value is None else float(value) * size
    return values, list(dict.fromkeys(reasons))
