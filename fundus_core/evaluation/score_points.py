"""Scoring points against a data set's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fundus_core.datasets.labels import Photograph, Point
from fundus_core.metrics.bootstrap import bootstrap_by_patient, defined
from fundus_core.metrics.confusion import ratio
from fundus_core.targets import POINT_RADIUS

HEADINGS = {
    "within_tolerance": f"within {POINT_RADIUS:.1%}",
    "found": "found",
    "mean_distance_px": "mean distance, px",
    "mean_distance_percent": "mean distance, %",
    "absent_when_out_of_view": "absent when out of view",
}


@dataclass(frozen=True)
class Miss:
    """How far a predicted point lies from its label. `pixels` is NaN unless the one is found and the other in view."""

    name: str
    patient: str
    in_view: bool
    found: bool
    pixels: float
    fov_diameter: float

    @classmethod
    def of(cls, photograph: Photograph, patient: str, truth: Point, found: tuple[float, float] | None) -> "Miss":
        in_view = truth.in_view(photograph)
        pixels = math.dist(found, (truth.x, truth.y)) if found and in_view else math.nan
        return cls(photograph.name, patient, in_view, found is not None, pixels, photograph.fov.diameter)


def point_scores(misses: Sequence[Miss]) -> dict[str, Any]:
    """Percentages are of the FOV's diameter. A point that is in view and not found is not within the tolerance."""
    in_view, found, pixels, diameter = np.array(
        [[m.in_view, m.found, m.pixels, m.fov_diameter] for m in misses], float
    ).T
    both, distance = in_view * found, np.nan_to_num(pixels)
    sums = {
        "within_tolerance": (both * (distance <= POINT_RADIUS * diameter), in_view),
        "found": (both, in_view),
        "mean_distance_px": (distance, both),
        "mean_distance_percent": (100 * distance / diameter, both),
        "absent_when_out_of_view": ((1 - in_view) * (1 - found), 1 - in_view),
    }

    def scores(drawn: np.ndarray) -> dict[str, np.ndarray]:
        return {name: ratio(drawn @ part, drawn @ whole) for name, (part, whole) in sums.items()}

    return {
        "scores": bootstrap_by_patient(scores, [miss.patient for miss in misses]),
        "per_image": {miss.name: {"distance_px": defined(miss.pixels)} for miss in misses},
    }
