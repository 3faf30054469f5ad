"""A photograph's quality: the classifier's verdict, and plain figures."""

import cv2
import numpy as np

from fundus_core.measurements.declaration import QUALITY_GROUP, Column, Measurement
from fundus_core.measurements.eye import Eye

TOO_DARK, WASHED_OUT = 25, 235
# A classifier with these classes is a quality gate.
GRADABLE, POOR, NO_FUNDUS = QUALITY_CLASSES = ("gradable", "poor", "no_fundus")
LEAST_SCORE = 0.5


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


PLAIN_QUALITY = Measurement(
    QUALITY_GROUP,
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


def quality_score(model: str) -> Measurement:
    definition = f"The probability that the photograph can be graded. Below {LEAST_SCORE} it is `ungradable`."
    column = Column("quality_score", "0 to 1", definition, main=True)
    return Measurement(QUALITY_GROUP, (model,), (column,), lambda eye: [(eye.probabilities[model] or {})[GRADABLE]])


def why_ungradable(eye: Eye, model: str) -> str | None:
    """The classifier decides. The light only chooses the words."""
    probabilities = eye.probabilities[model] or {}
    if probabilities[GRADABLE] >= LEAST_SCORE:
        return None
    if probabilities[NO_FUNDUS] > probabilities[POOR]:
        return "It does not look like a colour fundus photograph. It may be an angiogram, the outer eye or a scan."
    green = cv2.blur(eye.view.pixels[..., 1], (15, 15))[eye.view.interior > 0]
    darkest, middle, brightest = np.percentile(green, (8, 50, 92))
    if middle < 40:
        return "It is too dark to measure."
    if middle > 170 or brightest > 225:
        return "It is too washed out to measure."
    if darkest < 0.45 * middle:
        return "Too much of it lies in shadow to measure."
    return "It is too blurred or hazy to measure."
