"""Telling fundus photographs from pictures that plainly are none.

A retina is smooth, of one hue that is never blue, and crossed by thin dark lines. The limits lie beyond the
extremes of 400 photographs from ODIR, STARE, DRIVE, CHASE_DB1 and PALM, whole and cropped, and the spread of hue
lies beyond that of one from ORDS with a green rim. They catch stray snapshots, documents and masks, but not every
round picture.
"""

import cv2
import numpy as np

from fundus_core.imaging.view import View

SMALLEST_DIAMETER = 64
# 4π · area / perimeter² is 1 for a circle, about 0.9 for a clipped one, and 0.79 for a square.
ROUND = 0.85
MOST_EDGES_IF_ROUND, MOST_EDGES = 0.35, 0.165
FEWEST_LINES = 0.0045
MOST_BLUE, MOST_HUE_SPREAD = 0.2, 0.18


def why_unusable(view: View) -> str | None:
    """Why there is nothing to measure, if there is not."""
    if view.frame.fov.several:
        return "it holds more than one photograph; save each eye as a file of its own"
    if view.frame.fov.diameter < SMALLEST_DIAMETER or not view.interior.any():
        return f"it is too small: the FOV must be at least {SMALLEST_DIAMETER} pixels across"
    if cv2.meanStdDev(view.pixels, mask=view.interior)[1].max() < 1:
        return "it is blank"
    return None


def why_no_fundus(view: View) -> str | None:
    small = cv2.resize(view.pixels, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA).astype(np.float32)
    inside = cv2.resize(view.interior, small.shape[1::-1], interpolation=cv2.INTER_AREA) > 0
    grey, colours = small.mean(axis=2), small[inside]
    brightness = grey[inside].mean() + 15  # The offset keeps a dark photograph's noise from counting as structure.
    edges = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))[inside].mean() / brightness
    lines = cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, np.ones((5, 5), np.uint8))[inside].mean() / brightness
    blue = (colours[:, 2] > 1.15 * colours[:, 0] + 5).mean()
    hue_spread = (colours / (colours.sum(axis=1, keepdims=True) + 30)).std(axis=0).max()
    is_round = 4 * np.pi * view.frame.fov.area / cv2.arcLength(view.frame.fov.outline, True) ** 2 > ROUND

    if edges > (MOST_EDGES_IF_ROUND if is_round else MOST_EDGES):
        trait = "it has too many hard edges"
    elif blue > MOST_BLUE or hue_spread > MOST_HUE_SPREAD:
        trait = "its colours are not a retina's"
        if blue > 0.8:
            trait = "red and blue seem swapped. An array from OpenCV is BGR: pass image[..., ::-1]"
    elif lines < FEWEST_LINES and not is_round:
        trait = "it has neither a round FOV nor vessels"
    else:
        return None
    return f"it does not look like a fundus photograph: {trait}. If it is one, use --no-fundus-check"
