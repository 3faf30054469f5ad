"""The formulas for the shape of lines and masks."""

from collections.abc import Sequence

import numpy as np

from fundus_core.measurements.lines import Lines

# Bends are judged after a Gaussian of this many pixels along the line, at the standard scale.
CURVATURE_SMOOTHING = 8.0


def curvatures(lines: Lines) -> np.ndarray:
    """How sharply evenly spaced lines turn at each point, in radians per pixel. It is 0 at their ends."""
    points, runs = lines.smoothed(CURVATURE_SMOOTHING).points, lines.runs
    before, after = points - np.roll(points, 1), np.roll(points, -1) - points
    turns = np.abs(np.angle(after * before.conj()))
    turns[runs.starts] = turns[runs.lasts] = 0
    return np.asarray(turns)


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


def direction(points: np.ndarray) -> complex:
    """The unit vector of the straight line that fits a run of points x + iy, from its first to its last."""
    slope = complex((np.arange(len(points)) - (len(points) - 1) / 2) @ points)
    return slope / (abs(slope) + 1e-9)
