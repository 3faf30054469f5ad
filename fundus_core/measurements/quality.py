"""Plain figures of a photograph's quality."""

import cv2
import numpy as np

from fundus_core.measurements.declaration import Column, Measurement
from fundus_core.measurements.eye import Eye

TOO_DARK, WASHED_OUT = 25, 235


def _quality(eye: Eye) -> list[float]:
    """Sharpness is the mean contrast of details 2 to 5 pixels wide in the view, against the mean brightness."""
    view = eye.view
    grey = cv2.cvtColor(view.pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    fine, coarse = cv2.GaussianBlur(grey, (0, 0), 1), cv2.GaussianBlur(grey, (0, 0), 2)
    red, green, blue = cv2.split(cv2.blur(view.pixels, (9, 9)))
    usable = (cv2.max(cv2.max(red, green), blue) >= TOO_DARK) & (green <= WASHED_OUT)
    brightness = view.mean(grey)
    figures = (
        view.mean(cv2.absdiff(fine, coarse)) / max(brightness, 1),
        brightness / 255,
        view.mean(usable.view(np.uint8)),
    )
    return [100 * figure for figure in figures]


QUALITY = Measurement(
    (),
    (
        Column(
            "sharpness_percent_contrast",
            "% of the mean brightness",
            "The mean contrast of fine detail. Blur lowers it and noise raises it, so compare within one camera.",
        ),
        Column("exposure_percent_of_white", "% of white", "The mean brightness."),
        Column("usable_percent_of_fov", "% of the FOV's area", "The part that is neither nearly black nor washed out."),
    ),
    _quality,
)
