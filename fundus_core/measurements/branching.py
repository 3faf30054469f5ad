"""Density, calibre, fractal dimension, tortuosity and bifurcations of arteries and of veins, around the disc."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import numpy as np

from fundus_core.measurements.centrelines import by_junction
from fundus_core.measurements.declaration import Column, Measurement, Unmeasurable
from fundus_core.measurements.eye import Eye
from fundus_core.measurements.geometry import direction, tortuosity_density
from fundus_core.measurements.lines import as_xy
from fundus_core.measurements.tree import SINGULAR, Tree, tree_of
from fundus_core.measurements.zones import OUTER_ZONE, Disc, disc_of
from fundus_core.targets import ARTERIES, OPTIC_DISC

# Lengths are disc diameters.
LEAST_LENGTH = 3
SHORTEST_BRANCH = 0.15
ANGLE_STRETCH = (0.03, 0.2)  # From the junction. Closer to it, a skeleton is bent.
FEWEST_ANGLES = 3
RADII = np.geomspace(0.03, 0.24, 4)


@dataclass(frozen=True)
class InZone:
    """A tree's part in the outer zone. `inside` says which of the tree's points lie in it and have a width."""

    tree: Tree
    disc: Disc
    visible: np.ndarray
    inside: np.ndarray

    @classmethod
    def of(cls, eye: Eye, name: str) -> "InZone":
        disc, tree = disc_of(eye), tree_of(eye, name)
        disc = disc.at(tree.frame)
        inside = OUTER_ZONE.holds(disc.distances(tree.lines.points)) & np.isfinite(tree.widths)
        part = cls(tree, disc, OUTER_ZONE.visible(disc, tree.frame), inside)
        if inside.sum() < LEAST_LENGTH * disc.diameter:
            raise Unmeasurable(f"Too few {name} could be measured {OUTER_ZONE.title}.")
        return part

    @property
    def widths(self) -> np.ndarray:
        return self.tree.widths[self.inside]

    def density(self) -> float:
        return float(100 * self.widths.sum() / np.count_nonzero(self.visible))

    def mean_calibre(self) -> float:
        return float(np.average(self.widths, weights=self.widths) / self.tree.frame.scale)

    def fractal_dimension(self) -> float:
        """Minkowski's: the area within r of the centrelines grows as r^(2 - D). It needs no grid of boxes."""
        window = left, top, width, height = cv2.boundingRect(self.visible.view(np.uint8))
        empty = np.ones((height, width), np.uint8)
        x, y = (
            np.rint(as_xy(self.tree.lines.points[self.inside]) - window[:2])
            .astype(int)
            .clip(0, (width - 1, height - 1))
            .T
        )
        empty[y, x] = 0
        distances = cv2.distanceTransform(empty, cv2.DIST_L2, 5)[self.visible[top : top + height, left : left + width]]
        areas = [np.count_nonzero(distances <= radius * self.disc.diameter) for radius in RADII]
        return float(2 - np.polyfit(np.log(RADII), np.log(areas), 1)[0])

    def tortuosity(self) -> float:
        runs = self.tree.lines.runs
        long = self.inside & (runs.counts >= SHORTEST_BRANCH * self.disc.diameter)[runs.owners]
        if not long.any():
            raise Unmeasurable(f"The vessels {OUTER_ZONE.title} are too broken to judge their bends.")
        bends = tortuosity_density(self.tree.lines)[long]
        return float(np.average(bends, weights=self.tree.widths[long] ** 2) * self.disc.diameter)

    @cached_property
    def angles(self) -> list[float]:
        """Between the two branches at each bifurcation. The third line, which heads for the disc, is their trunk."""
        start, stop = (max(round(share * self.disc.diameter), 1) for share in ANGLE_STRETCH)
        found = []
        for lines in by_junction(self.tree.lines, self.tree.ends).values():
            if len(lines) == 3 and OUTER_ZONE.holds(self.disc.distances(lines[0][0])):
                runs = sorted((points[:stop] for points in lines), key=self._outwards)
                if min(map(len, runs[1:])) >= max(SHORTEST_BRANCH * self.disc.diameter, start + 2):
                    first, second = (direction(run[start:]) for run in runs[1:])
                    found.append(abs(float(np.angle(first * second.conjugate(), deg=True))))
        return found

    def bifurcations(self) -> float:
        return len(self.angles)

    def median_angle(self) -> float:
        if len(angles := self.angles) < FEWEST_ANGLES:
            raise Unmeasurable(f"There are too few bifurcations {OUTER_ZONE.title} for their median angle.")
        return float(np.median(angles))

    def _outwards(self, run: np.ndarray) -> float:
        return (direction(run).conjugate() * (complex(run[0]) - complex(*self.disc.centre))).real


def branching_measurements(name: str) -> list[Measurement]:
    kind, where = SINGULAR[name], f"in the outer zone, {OUTER_ZONE.title}"

    def compute(figure: Callable[[InZone], float], eye: Eye) -> list[float]:
        return [figure(eye.once(("in zone", name), lambda: InZone.of(eye, name)))]

    def measurement(figure: Callable[[InZone], float], column: Column, default: bool = True) -> Measurement:
        return Measurement(name, (name, OPTIC_DISC), (column,), partial(compute, figure), default)

    return [
        measurement(
            InZone.density,
            Column(
                f"{kind}_density_percent_of_zone", "% of the zone in view", f"Length times width of the {name} {where}."
            ),
            default=name != ARTERIES,  # Blur hides the thin ones.
        ),
        measurement(
            InZone.mean_calibre,
            Column(
                f"{kind}_mean_calibre_px",
                "pixels",
                f"The width of the {name} in that zone, averaged over their area.",
                length=True,
            ),
        ),
        measurement(
            InZone.fractal_dimension,
            Column(
                f"{kind}_fractal_dimension",
                "1 to 2",
                "The Minkowski dimension of their centrelines in that zone, from 0.03 to 0.24 disc diameters.",
            ),
            default=False,
        ),
        measurement(
            InZone.tortuosity,
            Column(
                f"{kind}_tortuosity",
                "per disc diameter",
                "Tortuosity density in that zone: each bend's arc over chord, less one, summed and divided by length.",
                main=True,
            ),
            default=False,
        ),
        measurement(
            InZone.bifurcations,
            Column(
                f"{kind}_bifurcation_count",
                "bifurcations",
                f"Those in that zone whose branches are at least {SHORTEST_BRANCH} disc diameters long.",
            ),
            default=False,
        ),
        measurement(
            InZone.median_angle,
            Column(
                f"{kind}_bifurcation_angle_degrees",
                "degrees",
                "The median angle between the two branches of those bifurcations.",
            ),
            default=False,
        ),
    ]
