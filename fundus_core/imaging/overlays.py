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
    for colour, mask in layers:
        step = max(len(mask) // (2 * height), 1)  # Two samples to a pixel are enough.
        if (mask := mask[step // 2 :: step, step // 2 :: step]).any():
            weight = resize(mask.view(np.uint8) * np.uint8(255), (width, height)) * np.float32(opacity / 255)
            picture = cv2.blendLinear(picture, cv2.add(np.zeros_like(picture), (*colour, 0)), 1 - weight, weight)
    return picture
