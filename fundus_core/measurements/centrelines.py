"""A mask's centrelines as a graph: smooth segments that meet at junctions."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from fundus_core.measurements.lines import Lines, Runs

FREE_END = 0
SMOOTHING = 3.0  # In pixels: enough to remove a skeleton's staircase.
SHORTEST_SPUR = 8
# A pixel's eight neighbours as the bits of one byte, clockwise.
_RING = np.array([[1, 2, 4], [128, 0, 8], [64, 32, 16]], np.float32)
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
# The skeleton leaves a junction on three sides or more. Counting neighbours would take each corner for one.
_BRANCHING = (((np.roll(_BITS, 1, axis=1) < _BITS).sum(axis=1) > 2) | (_BITS.sum(axis=1) > 4)).view(np.uint8)


class Segment(NamedTuple):
    """`points` are x + iy. `ends` are the junctions at the first and at the last, or FREE_END."""

    points: np.ndarray
    ends: tuple[int, int]

    @property
    def reversed(self) -> "Segment":
        return Segment(self.points[::-1], self.ends[::-1])


def trace(mask: np.ndarray) -> tuple[Lines, list[tuple[int, int]]]:
    """The lines between the junctions of a mask's skeleton, and their ends. A rough edge's spurs are left out."""
    from skimage.morphology import skeletonize

    skeleton = skeletonize(mask, method="zhang").view(np.uint8)
    junctions = cv2.LUT(cv2.filter2D(skeleton, -1, _RING, borderType=cv2.BORDER_CONSTANT), _BRANCHING) & skeleton
    junctions = cv2.dilate(junctions, np.ones((3, 3), np.uint8))
    _, numbers = cv2.connectedComponents(junctions, ltype=cv2.CV_16U)
    near = cv2.dilate(numbers, np.ones((3, 3), np.uint8))

    pixels = _one_way(cv2.findContours(skeleton & ~junctions, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0])
    tips = pixels.points[np.column_stack([pixels.runs.starts, pixels.runs.lasts])]
    ends = near[tips.imag.astype(int), tips.real.astype(int)].tolist()
    found = (
        Segment(points, (first, last))
        for points, (first, last) in zip(pixels.runs.split(pixels.points), ends, strict=True)
    )
    kept = _joined(
        [segment for segment in found if FREE_END not in segment.ends or len(segment.points) >= SHORTEST_SPUR]
    )
    kept = [segment for segment in kept if len(segment.points) > 2]
    lines = Lines.of([segment.points for segment in kept]).evenly_spaced().smoothed(SMOOTHING).evenly_spaced()
    return lines, [segment.ends for segment in kept]


def by_junction(lines: Lines, ends: list[tuple[int, int]]) -> dict[int, list[np.ndarray]]:
    """The lines at each junction, each turned so that it starts there."""
    found = defaultdict(list)
    for points, (first, last) in zip(lines.runs.split(lines.points), ends, strict=True):
        found[first].append(points)
        found[last].append(points[::-1])
    found.pop(FREE_END, None)
    return found


def _one_way(outlines: Sequence[np.ndarray]) -> Lines:
    """A thin line's outline runs along it and back: take the longest way between two turns. A loop has none."""
    runs = Runs(np.fromiter(map(len, outlines), int))
    points = np.concatenate([np.empty((0, 1, 2)), *outlines])[:, 0] @ (1, 1j)

    def around(owners: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        return np.asarray(points[runs.starts[owners] + ranks % runs.counts[owners]])

    before, after = (around(runs.owners, runs.ranks + step) - points for step in (-1, 1))
    turns = np.flatnonzero(((before * after.conj()).real > 0) | (runs.counts[runs.owners] == 1))
    owners, ranks = runs.owners[turns], runs.ranks[turns]
    following = np.where(np.diff(owners, append=-1), ranks[owners.searchsorted(owners)], np.roll(ranks, -1))
    steps = (following - ranks) % runs.counts[owners]
    longest = np.lexsort((-steps, owners))[np.diff(owners, prepend=-1) > 0]
    ways = Runs(steps[longest] + 1)
    return Lines(around(owners[longest][ways.owners], ranks[longest][ways.owners] + ways.ranks), ways)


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
