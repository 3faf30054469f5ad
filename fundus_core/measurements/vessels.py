"""Measurements of all vessels in the FOV. They are relative to the FOV, so they do not depend on the resolution."""

from functools import partial

import numpy as np

from fundus_core.measurements.declaration import Column, Measurement, Unmeasurable
from fundus_core.measurements.eye import Eye
from fundus_core.measurements.geometry import box_dimension
from fundus_core.measurements.tree import STANDARD_DIAMETER, standard_masks, tree_of
from fundus_core.targets import VESSELS

BOX_SIDES = (4, 8, 16, 32, 64, 128)
SHORTEST_BRANCH = 20
_TOO_FEW = "Too few vessels were found."


def _fractal_dimension(eye: Eye) -> list[float]:
    if not (mask := standard_masks(eye)[VESSELS]).any():
        raise Unmeasurable(_TOO_FEW)
    return [box_dimension(mask, BOX_SIDES)]


def _mean_width(eye: Eye) -> list[float]:
    widths = tree_of(eye, VESSELS).widths
    if not (known := np.isfinite(widths)).any():
        raise Unmeasurable(_TOO_FEW)
    return [float(100 * widths[known].mean() / STANDARD_DIAMETER)]


def _arc_over_chord(eye: Eye) -> list[float]:
    lines = tree_of(eye, VESSELS).lines
    chords = np.abs(lines.points[lines.runs.lasts] - lines.points[lines.runs.starts])
    if not (long := (lines.lengths >= SHORTEST_BRANCH) & (chords > 0)).any():
        raise Unmeasurable(_TOO_FEW)
    return [float(lines.lengths[long].sum() / chords[long].sum())]


_of_vessels = partial(Measurement, "all vessels", (VESSELS,))
WHOLE_TREE = (
    _of_vessels(
        (Column("vessel_density_percent_of_fov", "% of the FOV's area", "The area of the vessels' mask.", main=True),),
        lambda eye: [eye.percent_of_fov(VESSELS)],
    ),
    _of_vessels(
        (
            Column(
                "vessel_fractal_dimension",
                "1 to 2",
                "Box counting, with boxes from 1/256 to 1/8 of the FOV's diameter.",
            ),
        ),
        _fractal_dimension,
        default=False,
    ),
    _of_vessels(
        (
            Column(
                "vessel_mean_width_percent_of_fov_diameter",
                "% of the FOV's diameter",
                "The mean width of the photograph's intensity profiles across the vessels.",
            ),
        ),
        _mean_width,
    ),
    _of_vessels(
        (
            Column(
                "vessel_tortuosity_arc_over_chord",
                "ratio",
                "The lengths of the branches between junctions over the distances between their ends; 1 is straight. "
                "Branches under 2% of the FOV's diameter are left out.",
            ),
        ),
        _arc_over_chord,
        default=False,
    ),
)
