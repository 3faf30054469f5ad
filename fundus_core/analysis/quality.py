"""Plain figures of a photograph's quality."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundus_core.analysis.measurements import Measurements
from fundus_core.imaging.fov import Fov
from fundus_core.imaging.preprocessing import frame_for
from fundus_core.imaging.settings import Preprocessing

COLUMNS = ("sharpness_percent_contrast", "exposure_percent_of_white", "usable_percent_of_fov")
VIEW_DIAMETER = 640
SMALLEST_DIAMETER = 64
TOO_DARK, WASHED_OUT = 25, 235


@dataclass(frozen=True)
class View:
    """The FOV at one size for all photographs, black outside: what quality is judged on and overlays are drawn on."""

    pixels: np.ndarray
    interior: np.ndarray
    fov: Fov

    @classmethod
    def of(cls, image: np.ndarray, fov: Fov) -> "View":
        frame = frame_for(fov, Preprocessing("fov", (VIEW_DIAMETER,) * 2, "unit"))
        inside = frame.inside.view(np.uint8)
        pixels = frame.cut(image)
        interior = cv2.erode(inside, np.ones((25, 25), np.uint8), borderValue=0)  # Away from the rim's sharp edge.
        return cls(pixels, interior, fov)

    def mean(self, channel: np.ndarray) -> float:
        return float(cv2.mean(channel, self.interior)[0])


def quality(view: View) -> Measurements:
    """Sharpness is the mean contrast of details 2 to 5 pixels wide in the view, against the mean brightness."""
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
    return {name: 100 * figure for name, figure in zip(COLUMNS, figures, strict=True)}


def why_unusable(view: View) -> str | None:
    """Why there is nothing to measure, if there is not."""
    if view.fov.several:
        return "it holds more than one photograph; save each eye as a file of its own"
    if view.fov.diameter < SMALLEST_DIAMETER or not view.interior.any():
        return f"it is too small: the FOV must be at least {SMALLEST_DIAMETER} pixels across"
    if cv2.meanStdDev(view.pixels, mask=view.interior)[1].max() < 1:
        return "it is blank"
    return None
