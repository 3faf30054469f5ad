"""The same photograph, changed in ways that leave the eye as it is."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import cv2
import numpy as np
import pandas as pd

from experiments.measurements.agreement import agreement
from experiments.shipped.views import as_jpeg
from fundus_core.datasets.labels import Photograph
from fundus_core.datasets.samples import Sample
from fundus_core.measurements.declaration import QUALITY_GROUP, TEXT, Measurement, Values
from fundus_core.parallel import map_ahead

DEGREES, DARKENING, BLUR = 10, 0.6, 0.002  # The last is a Gaussian's sigma, as a share of the FOV's diameter.
CHANGES = ("halved", "turned", "JPEG 70", "darkened", "blurred")


def changed(photograph: Photograph, change: str) -> tuple[np.ndarray, np.ndarray]:
    """The new pixels, and the affine map to them."""
    pixels, matrix = photograph.pixels, np.eye(2, 3)
    height, width = photograph.shape
    if change == "halved":
        return cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), matrix / 2 - [0, 0, 0.25]
    if change == "turned":
        margin = width // 12  # A clipped FOV's corners would leave the picture.
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), DEGREES, 1) + np.array([0, 0, margin])
        size = width + 2 * margin, height + 2 * margin
        return cv2.warpAffine(pixels, matrix, size, flags=cv2.INTER_CUBIC), matrix
    if change == "JPEG 70":
        return as_jpeg(pixels, 70), matrix
    if change == "darkened":
        return cv2.convertScaleAbs(pixels, alpha=DARKENING), matrix
    return cv2.GaussianBlur(pixels, (0, 0), BLUR * photograph.fov.diameter), matrix


def changed_back(values: Values, matrix: np.ndarray) -> Values:
    """Lengths, places and the fovea's angle as they would be in the original photograph."""
    back = cv2.invertAffineTransform(matrix)
    result: dict[str, Any] = dict(values)
    for name, value in values.items():
        if name.endswith("_x_px") and value is not None:
            other = name.replace("_x_px", "_y_px")
            result[name], result[other] = back @ np.array([value, values[other], 1], float)
        elif name.endswith("_px") and not name.endswith("_y_px") and value is not None:
            result[name] = float(value) * np.hypot(*back[0, :2])
    if result.get("disc_fovea_angle_degrees") is not None:
        result["disc_fovea_angle_degrees"] += np.degrees(np.arctan2(back[1, 0], back[0, 0])) * (
            1 if result["eye"] == "left" else -1
        )
    return result


def repeatability(
    cameras: Mapping[str, Sequence[Sample]],
    measure: Callable[[np.ndarray], Values],
    measurements: Sequence[Measurement],
) -> dict[str, Any]:
    def versions(sample: Sample) -> list[Values]:
        photograph = sample.open()
        others = (changed(photograph, change) for change in CHANGES)
        return [measure(photograph.pixels), *(changed_back(measure(pixels), matrix) for pixels, matrix in others)]

    camera = pd.Series([name for name, samples in cameras.items() for _ in samples])
    rows = list(map_ahead(versions, [sample for samples in cameras.values() for sample in samples]))
    plain, *others = (pd.DataFrame(version) for version in zip(*rows, strict=True))
    columns: dict[str, Any] = {}
    for measurement in measurements:
        # The quality columns are meant to change.
        for column in measurement.columns if measurement.group != QUALITY_GROUP else ():
            first, seconds = (
                plain[column.name],
                {c: table[column.name] for c, table in zip(CHANGES, others, strict=True)},
            )
            found: dict[str, Any] = {"measured": int(first.notna().sum())}
            if column.unit == TEXT:
                found["same"] = min(float((first == s)[first.notna() & s.notna()].mean()) for s in seconds.values())
            else:
                centred = column.name == "disc_fovea_angle_degrees"
                found["changes"] = {change: agreement(first, s, camera, centred) for change, s in seconds.items()}
            columns[column.name] = found
    return {"photographs": camera.value_counts(sort=False).to_dict(), "columns": columns}
