"""The formulas for the shape of lines and masks."""

from collections.abc import Sequence

import numpy as np

from fundus_core.measurements.lines import Lines, Runs

# Bends are judged after a Gaussian of this many pixels along the line, at the standard scale.
CURVATURE_SMOOTHING = 8.0


def tortuosity_density(lines: Lines) -> np.ndarray:
    """At each point of evenly spaced lines, per pixel (after Grisan et al. 2008).

    A line is cut into bends where it changes from turning left to right. Each bend adds its arc over its chord, less
    one, which is spread over its points. So the mean grows with both the number and the depth of the bends.
    """
    smooth = lines.smoothed(CURVATURE_SMOOTHING)
    points = smooth.points
    turns_left = ((np.roll(points, -1) - points) * (points - np.roll(points, 1)).conj()).imag > 0
    begins = turns_left != np.roll(turns_left, 1)
    begins[lines.runs.starts] = True
    bends = Runs(np.diff(np.flatnonzero(begins), append=len(points)))
    arcs, chords = Lines(points, bends).lengths, np.abs(points[bends.lasts] - points[bends.starts])
    # A loop counts as no more than a half circle and a bit.
    excess = np.minimum((arcs - chords) / (chords + 1e-9), 1)
    return np.asarray((excess / bends.counts)[bends.owners])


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
