"""Fitting the FOV's rim: a circle or, in a photograph that was squashed, an upright ellipse."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundus_core.imaging.fov import Box

TOLERANCE = 2.0  # A point within this many pixels lies on the rim.
TRIALS = 80
MOST_SQUASHED = 1.8
# An ellipse bends to a short arc more easily than a circle, so it must explain this many times as many points.
ELLIPSE_ADVANTAGE = 1.15
_ANGLES = np.linspace(0, 2 * np.pi, 360, endpoint=False)
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@dataclass(frozen=True)
class Ellipse:
    """`centre` and `radii` are (x, y) in pixels. `support` is the share of the fitted points that lie on it."""

    centre: np.ndarray
    radii: np.ndarray
    support: float

    def rim(self, outwards: float = 0) -> np.ndarray:
        """One point (x, y) a degree."""
        return np.asarray(self.centre + _DIRECTIONS * (self.radii + outwards))

    def beyond(self, points: np.ndarray) -> np.ndarray:
        """How far each point (x, y) lies outside the rim, in pixels. Negative inside."""
        return np.asarray((np.hypot(*((points - self.centre) / self.radii).T) - 1) * self.radii.mean())

    def clipped(self, box: Box, outwards: float = 0) -> np.ndarray:
        """The convex outline of the part that lies in `box`."""
        points = np.vstack([self.rim(outwards).clip(box.corners[0], box.corners[2]), box.corners])
        within = self.beyond(points) < outwards + 0.2
        return np.asarray(cv2.convexHull(points[within].astype(np.float32))[:, 0])


def fit_ellipse(points: np.ndarray) -> Ellipse | None:
    """The circle or ellipse through most of (n, 2) points, by RANSAC. Notches, labels and shadows do not move it."""
    middle, spread = points.mean(axis=0), points.std(axis=0).max() + 1e-6
    x, y = ((points - middle) / spread).T
    tolerance, target = TOLERANCE / spread, -(x * x + y * y)
    # x² + y² + a·x + b·y + c + e·y² = 0, where a circle has e = 0.
    terms = np.column_stack([x, y, np.ones_like(x), y * y])

    def shapes(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For (trials, 3 or 4) coefficients: centres, radii, and which points lie on each shape."""
        a, b, c, *squashing = coefficients.T[..., None]
        e = sum(squashing)
        with np.errstate(all="ignore"):
            cx, cy = -a / 2, -b / 2 / (1 + e)
            rx = np.sqrt(cx * cx + (1 + e) * cy * cy - c)
            ry = rx / np.sqrt(1 + e)
            on_rim = np.abs(np.sqrt((x - cx) ** 2 + (1 + e) * (y - cy) ** 2) - rx) < tolerance
            on_rim &= np.abs(np.log(rx / ry)) < np.log(MOST_SQUASHED)
        return np.hstack([cx, cy]), np.hstack([rx, ry]), on_rim

    def fitted(unknowns: int) -> Ellipse | None:
        picks = np.random.default_rng(0).integers(len(points), size=(TRIALS, unknowns))
        *_, on_rim = shapes((np.linalg.pinv(terms[picks, :unknowns]) @ target[picks, None])[..., 0])
        chosen = on_rim[on_rim.sum(axis=1).argmax()]
        for _ in range(3):
            if chosen.sum() < 2 * unknowns:
                return None
            used = chosen
            (centre,), (radii,), (chosen,) = shapes(np.linalg.lstsq(terms[used, :unknowns], target[used])[0][None])
            if (chosen == used).all():
                break
        return Ellipse(centre * spread + middle, radii * spread, float(chosen.mean())) if chosen.any() else None

    circle = fitted(3)
    if circle and circle.support * ELLIPSE_ADVANTAGE >= 1:
        return circle
    ellipse = fitted(4)
    return ellipse if not circle or (ellipse and ellipse.support > circle.support * ELLIPSE_ADVANTAGE) else circle
