"""Measurements of lesions, the disc, points and users' own structures."""

import cv2
import numpy as np

from fundus_core.measurements.declaration import Column, Measurement, Unmeasurable
from fundus_core.measurements.eye import Eye


def count_and_area(name: str) -> Measurement:
    def compute(eye: Eye) -> tuple[float, float]:
        return cv2.connectedComponents(eye.masks[name][eye.fov.box.slices].view(np.uint8))[0] - 1, eye.percent_of_fov(
            name
        )

    words = name.replace("_", " ")
    columns = (
        Column(f"{name}_count", "regions", f"The number of connected regions of {words}."),
        Column(f"{name}_area_percent_of_fov", "% of the FOV's area", f"The area of {words}."),
    )
    return Measurement((name,), columns, compute)


def centre_and_diameter(name: str) -> Measurement:
    words = name.replace("_", " ")

    def compute(eye: Eye) -> tuple[float, float, float]:
        mask = eye.masks[name].view(np.uint8)
        left, top, width, height = cv2.boundingRect(mask)
        if not width:
            raise Unmeasurable(f"No {words} was found.")
        _, _, statistics, centres = cv2.connectedComponentsWithStats(mask[top : top + height, left : left + width])
        largest = 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()
        diameter = 2 * np.sqrt(statistics[largest, cv2.CC_STAT_AREA] / np.pi)
        return (
            float(left + centres[largest, 0]),
            float(top + centres[largest, 1]),
            float(100 * diameter / eye.fov.diameter),
        )

    diameter = Column(
        f"{name}_diameter_percent_of_fov_diameter",
        "% of the FOV's diameter",
        f"The diameter of a circle with the area of the {words}.",
    )
    return Measurement((name,), (*_place(f"{name}_centre", f"The centre of the {words}"), diameter), compute)


def place(name: str) -> Measurement:
    words = name.replace("_", " ")

    def compute(eye: Eye) -> tuple[float, float]:
        if (point := eye.points[name]) is None:
            raise Unmeasurable(f"No {words} was found.")
        return point

    return Measurement((name,), _place(name, f"The {words}"), compute)


def _place(prefix: str, subject: str) -> tuple[Column, Column]:
    return (
        Column(f"{prefix}_x_px", "pixels", f"{subject}, from the left of the upright photograph."),
        Column(f"{prefix}_y_px", "pixels", f"{subject}, from the top of the upright photograph."),
    )
