"""Our figures against those from experts' masks, a specialist's ranks, and the fellow eye."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.stats import spearmanr

from experiments.measurements.agreement import agreement
from fundus_core.datasets.labels import Photograph
from fundus_core.datasets.samples import Sample
from fundus_core.measurements.declaration import Values
from fundus_core.measurements.geometry import tortuosity_density
from fundus_core.measurements.lines import Lines
from fundus_core.parallel import map_ahead

Measure = Callable[..., Values]
CROSSING = 0.008  # Half of a crossing's length at most, as a share of the FOV's diameter.


def reference_masks(sample: Sample, photograph: Photograph) -> dict[str, np.ndarray]:
    """Unsure pixels close to an artery or a vein are crossings, and belong to it."""
    side = 2 * round(CROSSING * photograph.fov.diameter) + 1
    masks = {}
    for name, label in sample.labels.items():
        truth = label.truth(photograph)
        near = cv2.dilate(truth.mask.view(np.uint8), np.ones((side, side), np.uint8)).view(bool)
        masks[name] = truth.mask if truth.unsure is None else truth.mask | (truth.unsure & near)
    return masks


def against_reference_masks(
    sets: dict[str, Sequence[Sample]], measure: Measure, columns: Sequence[str]
) -> dict[str, Any]:
    """Both take the disc from the model, since these sets draw none."""

    def both(sample: Sample) -> tuple[Values, Values]:
        photograph = sample.open()
        return measure(photograph.pixels, masks=reference_masks(sample, photograph)), measure(photograph.pixels)

    camera = pd.Series([name for name, samples in sets.items() for _ in samples])
    pairs = map_ahead(both, [sample for samples in sets.values() for sample in samples])
    theirs, ours = map(pd.DataFrame, zip(*pairs, strict=True))
    groups = {name: camera == name for name in sets} | {"all": camera.notna()}
    return {
        column: {
            name: agreement(theirs[column][rows], ours[column][rows], camera[rows]) for name, rows in groups.items()
        }
        for column in columns
    }


def between_fellow_eyes(samples: Sequence[Sample], measure: Measure, columns: Sequence[str]) -> dict[str, Any]:
    """Every patient has one photograph of each eye, and the left one's name sorts first."""
    ordered = sorted(samples, key=lambda sample: (sample.patient, sample.name))
    table = pd.DataFrame(map_ahead(lambda sample: measure(sample.open().pixels), ordered))
    left, right = (table[start::2].reset_index(drop=True) for start in (0, 1))
    return {column: agreement(left[column], right[column], pd.Series("", left.index)) for column in columns}


def against_ranks(table: Path) -> dict[str, float]:
    """Spearman's correlation with RET-TORT's ranks. A cubic spline joins the points along each vessel."""

    def tortuosity(vessel: pd.DataFrame) -> float:
        points = vessel[["x", "y"]].drop_duplicates().to_numpy() @ (1, 1j)
        along = Lines.of([points]).along
        spline = CubicSpline(along, points, bc_type="natural")(np.arange(along[-1]))
        return float(tortuosity_density(Lines.of([spline]).evenly_spaced()).mean())

    found = {}
    for kind, rows in pd.read_csv(table).groupby("kind"):
        vessels = [vessel for _, vessel in rows.groupby("vessel")]
        found[str(kind)] = float(
            spearmanr([v["rank"].iloc[0] for v in vessels], list(map(tortuosity, vessels))).statistic
        )
    return found
