"""Many short lines as one array, since a NumPy call for each would take far longer than the arithmetic."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Runs:
    """How a flat array divides into runs of `counts` items."""

    counts: np.ndarray

    @cached_property
    def starts(self) -> np.ndarray:
        return np.asarray(self.counts.cumsum() - self.counts)

    @cached_property
    def lasts(self) -> np.ndarray:
        return np.asarray(self.starts + self.counts - 1)

    @cached_property
    def owners(self) -> np.ndarray:
        """Each item's run."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each item's place in its run."""
        return np.asarray(np.arange(len(self.owners)) - self.starts[self.owners])

    def mirrored(self, owners: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """The items at those places, of which the ones beyond a run's ends are mirrored back into it."""
        last = self.counts[owners] - 1
        return np.asarray(self.starts[owners] + np.minimum(np.abs(ranks), 2 * last - ranks).clip(0, last))

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        return [values[start : last + 1] for start, last in zip(self.starts.tolist(), self.lasts.tolist(), strict=True)]


@dataclass(frozen=True, eq=False)
class Lines:
    """`points` are x + iy. Every line has at least two."""

    points: np.ndarray
    runs: Runs

    @classmethod
    def of(cls, lines: Sequence[np.ndarray]) -> "Lines":
        return cls(np.concatenate([np.empty(0, complex), *lines]), Runs(np.fromiter(map(len, lines), int)))

    @cached_property
    def along(self) -> np.ndarray:
        """How far each point lies along all the lines, laid end to end."""
        return np.abs(np.diff(self.points, prepend=self.points[:1])).cumsum()

    @property
    def lengths(self) -> np.ndarray:
        return np.asarray(self.along[self.runs.lasts] - self.along[self.runs.starts])

    def evenly_spaced(self) -> "Lines":
        """With points about one pixel apart."""
        if not len(self.points):
            return self
        steps = np.rint(self.lengths).astype(int).clip(min=2)
        runs = Runs(steps + 1)
        places = self.along[self.runs.starts][runs.owners] + runs.ranks * (self.lengths / steps)[runs.owners]
        return Lines(np.interp(places, self.along, self.points), runs)

    def smoothed(self, sigma: float) -> "Lines":
        """Evenly spaced lines after a Gaussian along each, which leaves their ends in place."""
        if not len(self.points):
            return self
        reach = round(3 * sigma)
        padded = Runs(self.runs.counts + 2 * reach)
        owners, ranks = padded.owners, padded.ranks - reach
        nearest = self.runs.starts[owners] + ranks.clip(0, self.runs.counts[owners] - 1)
        # Beyond an end, a line goes on as its own reflection in that point.
        extended = 2 * self.points[nearest] - self.points[self.runs.mirrored(owners, ranks)]
        kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
        x, y = (np.convolve(axis, kernel / kernel.sum(), "valid") for axis in (extended.real, extended.imag))
        return Lines((x + 1j * y)[padded.starts[self.runs.owners] + self.runs.ranks], self.runs)


def as_xy(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])
