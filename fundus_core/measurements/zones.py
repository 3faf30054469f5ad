"""The optic disc as a landmark, and the zones around it. They let cameras with different angles of view be compared."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundus_core.imaging.fov import Box
from fundus_core.imaging.preprocessing import Frame
from fundus_core.measurements.declaration import Unmeasurable
from fundus_core.measurements.eye import Eye
from fundus_core.targets import FOVEA, OPTIC_DISC, target

PLAUSIBLE_DIAMETERS = (0.035, 0.6)  # As shares of the FOV's.
LEAST_ROUNDNESS = 0.55  # Its area over that of the circle around it.
LEAST_SOLIDITY = 0.92  # Atrophy that is taken for disc makes it ragged.
LEAST_FROM_RIM = 0.45  # From its centre, in diameters. A whole, upright oval that touches the rim has about this.
NEAREST_FOVEA = 1.5  # From the disc's centre, in diameters. Of 250 validation eyes, the nearest lay at 1.6.
CUT_BY_RIM = "The optic disc is cut by the rim of the FOV, so its size is unknown."


@dataclass(frozen=True)
class Disc:
    """The centre (x, y), the diameter of a circle of the same area, and its area over that of its convex hull."""

    centre: np.ndarray
    diameter: float
    solidity: float

    def at(self, frame: Frame) -> "Disc":
        """From the photograph's pixels to a frame's."""
        return Disc(frame.from_photograph(self.centre), self.diameter * frame.scale, self.solidity)

    def distances(self, points: np.ndarray) -> np.ndarray:
        """Of points x + iy from the centre, in diameters."""
        return np.asarray(np.abs(points - complex(*self.centre)) / self.diameter)


@dataclass(frozen=True)
class Zone:
    """A ring between two distances from the disc's centre, in disc diameters. The margin is at 0.5."""

    inner: float
    outer: float
    least_in_view: float

    @property
    def title(self) -> str:
        return f"{self.inner - 0.5:g} to {self.outer - 0.5:g} disc diameters from the disc's margin"

    def holds(self, distances: np.ndarray) -> np.ndarray:
        return np.asarray((distances >= self.inner) & (distances <= self.outer))

    def visible(self, disc: Disc, frame: Frame) -> np.ndarray:
        """Its part in the FOV, for a `disc` at the frame's scale. Raises Unmeasurable if that is too little."""
        ring = np.zeros(frame.size[::-1], np.uint8)
        for radius, value in ((self.outer, 1), (self.inner, 0)):
            cv2.circle(ring, np.rint(disc.centre).astype(int).tolist(), round(radius * disc.diameter), value, -1)
        part = ring.view(bool) & frame.inside
        share = np.count_nonzero(part) / (np.pi * disc.diameter**2 * (self.outer**2 - self.inner**2))
        if share < self.least_in_view:
            raise Unmeasurable(f"Only {share:.0%} of the zone {self.title} is in view.")
        return part


CALIBRE_ZONE, OUTER_ZONE = Zone(1, 1.5, 0.65), Zone(1, 2.5, 0.5)


def point_of(eye: Eye, name: str) -> tuple[float, float]:
    words, margin = name.replace("_", " "), target(name).margin * eye.fov.diameter
    if (point := eye.points[name]) is None:
        raise Unmeasurable(f"No {words} was found.")
    if margin and cv2.pointPolygonTest(eye.fov.outline, point, True) < margin:
        raise Unmeasurable(f"What was found of the {words} lies near the rim, where a shadow can look like it.")
    if name == FOVEA and eye.has(OPTIC_DISC) and _beside_disc(eye, point):
        raise Unmeasurable("What was found of the fovea lies too near the optic disc to be the fovea.")
    return point


def _beside_disc(eye: Eye, point: tuple[float, float]) -> bool:
    try:
        return bool(visible_disc(eye).distances(np.array(complex(*point))) < NEAREST_FOVEA)
    except Unmeasurable:
        return False


def disc_of(eye: Eye) -> Disc:
    """In the photograph's pixels. Raises Unmeasurable unless it can be a whole disc."""
    disc = visible_disc(eye)
    if cv2.pointPolygonTest(eye.fov.outline, disc.centre.tolist(), True) < LEAST_FROM_RIM * disc.diameter:
        raise Unmeasurable(CUT_BY_RIM)
    return disc


def visible_disc(eye: Eye) -> Disc:
    """The mask's largest region, which the FOV's rim may have cut."""
    return eye.once("disc", lambda: _disc(eye))


def _disc(eye: Eye) -> Disc:
    box = Box.around(mask := eye.masks[OPTIC_DISC])
    if not box.width:
        raise Unmeasurable("No optic disc was found.")
    _, regions, statistics, centres = cv2.connectedComponentsWithStats(mask[box.slices].view(np.uint8))
    largest = 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()
    diameter = 2 * np.sqrt(statistics[largest, cv2.CC_STAT_AREA] / np.pi)
    (outline,), _ = cv2.findContours((regions == largest).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    roundness = (diameter / (2 * cv2.minEnclosingCircle(outline)[1] + 1)) ** 2
    smallest, widest = PLAUSIBLE_DIAMETERS
    solidity = statistics[largest, cv2.CC_STAT_AREA] / max(cv2.contourArea(cv2.convexHull(outline)), 1)
    if (
        solidity < LEAST_SOLIDITY
        or roundness < LEAST_ROUNDNESS
        or not smallest <= diameter / eye.fov.diameter <= widest
    ):
        raise Unmeasurable("What was found of the optic disc does not have a disc's size or shape.")
    return Disc(centres[largest] + box[:2], float(diameter), float(solidity))
