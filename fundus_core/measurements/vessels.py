"""Measurements of a whole vessel tree. They are relative to the FOV, so they do not depend on the resolution."""

from functools import partial

import cv2
import numpy as np

from fundus_core.imaging.preprocessing import frame_for
from fundus_core.imaging.settings import Preprocessing
from fundus_core.measurements.declaration import Column, Measurement, Unmeasurable
from fundus_core.measurements.eye import Eye
from fundus_core.targets import ARTERIES, VEINS, VESSELS

# Vessels are measured on a copy whose FOV is this many pixels across.
STANDARD_DIAMETER = 1024
BOX_SIDES = (4, 8, 16, 32, 64, 128)
SHORTEST_BRANCH = 20
SINGULAR = {VESSELS: "vessel", ARTERIES: "artery", VEINS: "vein"}


def tree_measurements(name: str) -> list[Measurement]:
    prefix = SINGULAR[name]
    density = Column(f"{prefix}_density_percent_of_fov", "% of the FOV's area", f"The area of the {name}.")
    dimension = Column(
        f"{prefix}_fractal_dimension", "1 to 2", "Box counting, with boxes from 1/256 to 1/8 of the FOV's diameter."
    )
    shape = (
        Column(
            f"{prefix}_mean_width_percent_of_fov_diameter",
            "% of the FOV's diameter",
            "The mask's area over the length of its centrelines.",
        ),
        Column(
            f"{prefix}_tortuosity_arc_over_chord",
            "ratio",
            "The lengths of the branches between junctions over the distances between their ends; 1 is straight. "
            "Branches under 2% of the FOV's diameter are left out.",
        ),
    )
    return [
        Measurement((name,), (density,), lambda eye: [eye.percent_of_fov(name)]),
        Measurement((name,), (dimension,), partial(_fractal_dimension, name)),
        Measurement((name,), shape, partial(_shape, name)),
    ]


def _standard_coverage(name: str, eye: Eye) -> np.ndarray:
    return frame_for(eye.fov, Preprocessing("fov", (STANDARD_DIAMETER,) * 2, "unit")).coverage(eye.masks[name])


def _shape(name: str, eye: Eye) -> tuple[float, float]:
    from skimage.morphology import skeletonize

    coverage = _standard_coverage(name, eye)
    skeleton = skeletonize(coverage > 127).view(np.uint8)
    if (tortuosity := _tortuosity(skeleton)) is None:
        raise Unmeasurable(f"Too few {name} were found.")
    # An outline of a thin line runs along it twice.
    length = sum(_smooth_length(outline) for outline in _outlines(skeleton)) / 2
    width = cv2.sumElems(coverage)[0] / 255 / length
    return 100 * width / STANDARD_DIAMETER, tortuosity


def _fractal_dimension(name: str, eye: Eye) -> list[float]:
    """Box counting: how fast the number of occupied boxes grows as they shrink."""
    mask = _standard_coverage(name, eye) > 127
    if not mask.any():
        raise Unmeasurable(f"Too few {name} were found.")
    boxes = np.pad(mask, [(0, -side % BOX_SIDES[-1]) for side in mask.shape])
    counts, side = [], 1
    while side < BOX_SIDES[-1]:
        boxes, side = boxes[::2] | boxes[1::2], 2 * side
        boxes = boxes[:, ::2] | boxes[:, 1::2]
        if side in BOX_SIDES:
            counts.append(np.count_nonzero(boxes))
    return [float(-np.polyfit(np.log(BOX_SIDES), np.log(counts), 1)[0])]


def _tortuosity(skeleton: np.ndarray) -> float | None:
    """The summed lengths of the branches between junctions, over the summed distances between their ends."""
    neighbours = cv2.boxFilter(skeleton, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
    arcs = chords = 0.0
    for outline in _outlines(skeleton & (neighbours <= 3)):
        if len(outline) < 2 * SHORTEST_BRANCH:
            continue
        points = outline[:, 0]
        ends = points[_turning_points(points)]
        if len(ends) == 2:  # A closed loop has none.
            arcs += _smooth_length(outline) / 2
            chords += float(np.hypot(*(ends[0] - ends[1])))
    return max(arcs / chords, 1.0) if chords else None


def _turning_points(points: np.ndarray) -> np.ndarray:
    """Where an outline turns back on itself."""
    ring = np.concatenate([points[-1:], points, points[:1]])
    return np.asarray((ring[:-2] == ring[2:]).all(axis=1))


def _outlines(lines: np.ndarray) -> list[np.ndarray]:
    return list(cv2.findContours(lines, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0])


def _smooth_length(outline: np.ndarray) -> float:
    """Without the pixels' staircase, which would add up to 8% to a straight line."""
    return float(cv2.arcLength(cv2.approxPolyDP(outline, 1.5, True), True))
