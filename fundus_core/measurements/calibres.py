"""The central retinal artery and vein equivalents (Knudtson et al. 2003), and their ratio."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fundus_core.measurements.declaration import Column, Measurement, Unmeasurable
from fundus_core.measurements.eye import Eye
from fundus_core.measurements.lines import as_xy
from fundus_core.measurements.tree import tree_of
from fundus_core.measurements.zones import CALIBRE_ZONE, disc_of
from fundus_core.targets import ARTERIES, OPTIC_DISC, VEINS

BRANCHING_COEFFICIENTS = {ARTERIES: 0.88, VEINS: 0.95}
GROUP = "calibres"
WIDEST = 6
# The six widest are taken anew on each of these circles, so that no vessel counts together with its own branches.
CIRCLES = np.linspace(CALIBRE_ZONE.inner, CALIBRE_ZONE.outer, 11)
FEWEST_CIRCLES = 3


@dataclass(frozen=True)
class Crossings:
    """The widest vessels where they cross one circle, widest first, in the photograph's pixels."""

    widths: np.ndarray
    places: np.ndarray
    normals: np.ndarray


def knudtson(widths: Sequence[float], coefficient: float) -> float:
    """Join the widest with the narrowest as coefficient · √(w₁² + w₂²), until one trunk is left.

    Example:
        >>> round(knudtson([100, 90, 80, 70, 60, 50], 0.88), 1)
        134.4
    """
    trunks = sorted(widths)
    while len(trunks) > 1:
        pairs = len(trunks) // 2
        joined = [coefficient * float(np.hypot(trunks[i], trunks[-1 - i])) for i in range(pairs)]
        trunks = sorted(joined + trunks[pairs : len(trunks) - pairs])
    return trunks[0]


def widest_vessels(eye: Eye, name: str) -> list[Crossings]:
    """For each circle that six measured vessels of that kind cross."""
    return eye.once(("widest", name), lambda: _widest(eye, name))


def _widest(eye: Eye, name: str) -> list[Crossings]:
    disc, tree = disc_of(eye), tree_of(eye, name)
    disc = disc.at(tree.frame)
    CALIBRE_ZONE.visible(disc, tree.frame)
    points, owners = tree.lines.points, tree.lines.runs.owners
    rings = CIRCLES.searchsorted(disc.distances(points))
    steps = np.flatnonzero((np.diff(rings) != 0) & (np.diff(owners) == 0) & np.isfinite(tree.widths[:-1]))
    circles, chosen = np.minimum(rings[steps], rings[steps + 1]), []
    for circle in range(len(CIRCLES)):
        crossing = steps[circles == circle]
        crossing = crossing[np.unique(owners[crossing], return_index=True)[1]]  # A winding vessel counts once.
        if len(six := crossing[np.argsort(-tree.widths[crossing])[:WIDEST]]) == WIDEST:
            normals = 1j * np.sign(points[six + 1] - points[six])
            places = tree.frame.to_photograph(as_xy(points[six]))
            chosen.append(Crossings(tree.widths[six] / tree.frame.scale, places, as_xy(normals)))
    if len(chosen) < FEWEST_CIRCLES:
        raise Unmeasurable(f"Fewer than six {name} could be measured {CALIBRE_ZONE.title}.")
    return chosen


def _equivalent(name: str, eye: Eye) -> list[float]:
    values = [knudtson(six.widths.tolist(), BRANCHING_COEFFICIENTS[name]) for six in widest_vessels(eye, name)]
    return [float(np.mean(values))]


def _measurement(name: str, column: str, title: str) -> Measurement:
    definition = f"The central retinal {title} equivalent, from the six widest {name} {CALIBRE_ZONE.title}."
    return Measurement(
        GROUP,
        (name, OPTIC_DISC),
        (Column(column, "pixels", definition, length=True, main=True),),
        partial(_equivalent, name),
    )


CALIBRES = (
    _measurement(ARTERIES, "crae_px", "artery"),
    _measurement(VEINS, "crve_px", "vein"),
    Measurement(
        GROUP,
        (ARTERIES, VEINS, OPTIC_DISC),
        (Column("avr", "ratio", "The artery-to-vein ratio: CRAE over CRVE.", main=True),),
        lambda eye: [_equivalent(ARTERIES, eye)[0] / _equivalent(VEINS, eye)[0]],
    ),
)
