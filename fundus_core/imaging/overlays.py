"""Masks drawn over photographs."""

from collections.abc import Iterable

import cv2
import numpy as np

from fundus_core.imaging.preprocessing import resize
from fundus_core.targets import Colour


def thumbnail(image: np.ndarray, longest: int) -> np.ndarray:
    """At most `longest` pixels a side."""
    scale = min(longest / max(image.shape[:2]), 1)
    size = max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)
    return resize(image, size)


def paint(picture: np.ndarray, layers: Iterable[tuple[Colour, np.ndarray]], opacity: float = 0.85) -> np.ndarray:
    """Blend each colour into an RGB picture under its boolean mask, which may be larger than the picture."""
    height, width = picture.shape[:2]
    pixels = picture.reshape(-1, 3).copy()
    for colour, mask in layers:
        # Two samples each way to a pixel are enough.
        samples = cv2.resize(mask.view(np.uint8), (2 * width, 2 * height), interpolation=cv2.INTER_NEAREST_EXACT)
        coverage = cv2.resize(samples * np.uint8(4), (width, height), interpolation=cv2.INTER_AREA).ravel()
        places = np.flatnonzero(coverage > 0)
        under = pixels.take(places, axis=0)
        pixels[places] = np.rint(
            under + (np.array(colour, np.float32) - under) * (coverage[places, None] * (opacity / 4))
        )
    return pixels.reshape(picture.shape)
