"""Measurements of lesions and of users' own structures."""

import cv2
import numpy as np

from fundus_core.measurements.declaration import Column, Measurement, Unmeasurable
from fundus_core.measurements.eye import Eye
from fundus_core.measurements.zones import disc_of, point_of
from fundus_core.targets import FOVEA, LESIONS, OPTIC_DISC, target


def _check_visible(eye: Eye, name: str) -> None:
    if eye.fov.diameter < (smallest := target(name).smallest_fov) and not eye.masks[name].any():
        raise Unmeasurable(f"A FOV under {smallest} pixels across cannot show {name}.")


def count_and_area(name: str) -> Measurement:
    def compute(eye: Eye) -> tuple[float, float]:
        _check_visible(eye, name)
        # A hole's outline runs the other way round, which makes its area positive.
        count = sum(cv2.contourArea(outline, oriented=True) <= 0 for outline in eye.outlines(name))
        return count, eye.percent_of_fov(name)

    words = name.replace("_", " ")
    columns = (
        Column(f"{name}_count", "regions", f"The number of connected regions of {words}.", main=True),
        Column(f"{name}_area_percent_of_fov", "% of the FOV's area", f"The area of {words}."),
    )
    return Measurement("lesions" if name in LESIONS else words, (name,), columns, compute)


def macular_area(name: str) -> Measurement:
    def compute(eye: Eye) -> list[float]:
        (x, y), radius = point_of(eye, FOVEA), disc_of(eye).diameter
        left, top = max(int(x - radius), 0), max(int(y - radius), 0)
        _check_visible(eye, name)
        rows, columns = np.nonzero(eye.masks[name][top : int(y + radius) + 2, left : int(x + radius) + 2])
        return [
            float(100 * np.count_nonzero(np.hypot(columns + left - x, rows + top - y) <= radius) / np.pi / radius**2)
        ]

    definition = f"The area of {name.replace('_', ' ')} within one disc diameter of the fovea."
    column = Column(f"{name}_area_percent_of_macula", "% of that circle's area", definition)
    return Measurement("lesions", (name, OPTIC_DISC, FOVEA), (column,), compute, default=False)
