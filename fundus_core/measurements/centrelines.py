"""A mask's centrelines as a graph: smooth segments that meet at junctions."""

from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np

FREE_END = 0
SMOOTHING = 3.0  # In pixels: enough to remove a skeleton's staircase.
SHORTEST_SPUR = 8
# A pixel's eight neighbours as the bits of one byte, clockwise.
_RING = np.array([[1, 2, 4], [128, 0, 8], [64, 32, 16]], np.float32)
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
# The skeleton leaves a junction on three sides or more. Counting neighbours would take each corner for one.
_BRANCHING = (((_BITS > np.roll(_BITS, 1, axis=1)).sum(axis=1) > 2) | (_BITS.sum(axis=1) > 4)).view(np.uint8)


@dataclass(frozen=True, eq=False)
class Segment:
    """`points` (n, 2) are (x, y), one pixel apart. `ends` are the junctions at the first and last, or FREE_END."""

    points: np.ndarray
    ends: tuple[int, int]

    @property
    def reversed(self) -> "Segment":
        return Segment(self.points[::-1], self.ends[::-1])


def trace(mask: np.ndarray) -> list[Segment]:
    """The segments between the junctions of a boolean mask's skeleton, without the spurs that a rough edge leaves."""
    from skimage.morphology import skeletonize

    skeleton = skeletonize(mask, method="zhang").view(np.uint8)
    junctions = cv2.LUT(cv2.filter2D(skeleton, -1, _RING, borderType=cv2.BORDER_CONSTANT), _BRANCHING) & skeleton
    junctions = cv2.dilate(junctions, np.ones((3, 3), np.uint8))
    _, numbers = cv2.connectedComponents(junctions, ltype=cv2.CV_16U)
    near = cv2.dilate(numbers, np.ones((3, 3), np.uint8))

    segments = []
    for outline in cv2.findContours(skeleton & ~junctions, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        if (points := _one_way(outline[:, 0])) is not None:
            first, last = (int(near[y, x]) for x, y in points[[0, -1]])
            segments.append(Segment(points, (first, last)))
    kept = [s for s in segments if FREE_END not in s.ends or len(s.points) >= SHORTEST_SPUR]
    return [Segment(smoothed(s.points, SMOOTHING), s.ends) for s in _joined(kept) if len(s.points) > 2]


def by_junction(segments: list[Segment]) -> dict[int, list[Segment]]:
    """The segments at each junction, each turned so that it starts there."""
    found = defaultdict(list)
    for segment in segments:
        for turned in (segment, segment.reversed):
            found[turned.ends[0]].append(turned)
    found.pop(FREE_END, None)
    return found


def smoothed(points: np.ndarray, sigma: float) -> np.ndarray:
    """A line of points one pixel apart, after a Gaussian along it that leaves its ends in place."""
    line = _evenly_spaced(points.astype(float))
    reach = min(round(3 * sigma), len(line) - 1)
    extended = np.concatenate([2 * line[0] - line[reach:0:-1], line, 2 * line[-1] - line[-2 : -reach - 2 : -1]])
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return _evenly_spaced(np.column_stack([np.convolve(axis, kernel / kernel.sum(), "valid") for axis in extended.T]))


def _evenly_spaced(points: np.ndarray) -> np.ndarray:
    along = np.concatenate([[0], np.hypot(*np.diff(points, axis=0).T).cumsum()])
    places = np.linspace(0, along[-1], max(round(along[-1]), 2) + 1)
    return np.column_stack([np.interp(places, along, axis) for axis in points.T])


def _one_way(outline: np.ndarray) -> np.ndarray | None:
    """A thin line's outline runs along it and back. None for a closed loop."""
    if len(outline) == 1:
        return outline
    ring = np.concatenate([outline[-1:], outline, outline[:1]])
    turns = np.flatnonzero(((ring[:-2] - outline) * (ring[2:] - outline)).sum(axis=1) > 0)
    if len(turns) < 2:
        return None
    longest = np.diff(turns, append=turns[0] + len(outline)).argmax()
    stop = (turns[(longest + 1) % len(turns)] - turns[longest]) % len(outline)
    return np.roll(outline, -turns[longest], axis=0)[: stop + 1]


def _joined(segments: list[Segment]) -> list[Segment]:
    """Join the two segments at each junction that has lost its third."""
    pool = dict(enumerate(segments))
    touching = defaultdict(list)
    for key, segment in pool.items():
        for end in segment.ends:
            touching[end].append(key)
    for junction, keys in touching.items():
        if junction == FREE_END or len(keys) != 2 or keys[0] == keys[1]:
            continue
        kept, gone = keys
        first, second = pool[kept], pool.pop(gone)
        first, second = (
            first if first.ends[1] == junction else first.reversed,
            second if second.ends[0] == junction else second.reversed,
        )
        pool[kept] = Segment(np.concatenate([first.points, second.points]), (first.ends[0], second.ends[1]))
        touching[second.ends[1]] = [kept if key == gone else key for key in touching[second.ends[1]]]
    return list(pool.values())
