"""The formulas for the shape of lines and masks."""

from collections.abc import Sequence

import numpy as np

from fundus_core.measurements.centrelines import smoothed

# Bends are judged after a Gaussian of this many pixels along the line, at the standard scale.
CURVATURE_SMOOTHING = 8.0


def curvatures(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places along a line (n, 2), one pixel apart, and how sharply it turns at each, in radians per pixel."""
    line = smoothed(points, CURVATURE_SMOOTHING)
    steps = np.diff(line[:, 0] + 1j * line[:, 1])
    return line[1:-1], np.abs(np.angle(steps[1:] * steps[:-1].conj())) / (np.abs(steps).mean() + 1e-9)


def box_dimension(mask: np.ndarray, sides: Sequence[int]) -> float:
    """Box counting: how fast the number of occupied boxes grows as they shrink. `sides` are rising powers of two."""
    boxes = np.pad(mask, [(0, -side % sides[-1]) for side in mask.shape])
    counts, side = [], 1
    while side < sides[-1]:
        boxes, side = boxes[::2] | boxes[1::2], 2 * side
        boxes = boxes[:, ::2] | boxes[:, 1::2]
        if side in sides:
            counts.append(np.count_nonzero(boxes))
    return float(-np.polyfit(np.log(sides), np.log(counts), 1)[0])


def direction(points: np.ndarray) -> np.ndarray:
    """The unit vector of the straight line that fits a run of points, from its first to its last."""
    slope = np.linspace(-1, 1, len(points)) @ points
    return np.asarray(slope / (np.linalg.norm(slope) + 1e-9))
