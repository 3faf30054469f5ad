"""Moving a patch's lesions onto a patch of a healthy eye.

Healthy eyes of other cameras show a network the reflexes and textures that are no lesions. Alone, they would teach
it that those cameras never show any.
"""

import cv2
import numpy as np

MARGIN = 13  # The side of the square that moves with each lesion pixel, and within which the seam fades.
DECOY_KNOTS = 8
MOST_BLUR = 1.5  # Healthy photographs are often softer than labelled ones, and sharpness must not mark a lesion.


def graft(rng: np.random.Generator, pixels: np.ndarray, coverage: np.ndarray, healthy: np.ndarray) -> np.ndarray:
    """`healthy` with the lesions of `pixels`, both float32 (H, W, 3). `coverage` (H, W, C) labels the result too."""
    size = pixels.shape[1::-1]
    # Some bare retina moves as well, so that a seam says nothing about a lesion.
    decoys = cv2.resize(rng.standard_normal((DECOY_KNOTS,) * 2, np.float32), size, interpolation=cv2.INTER_CUBIC) > 1.5
    moved = cv2.dilate((decoys | (coverage > 0.1).any(axis=-1)).view(np.uint8), np.ones((MARGIN, MARGIN), np.uint8))
    share = cv2.blur(moved.astype(np.float32), (MARGIN, MARGIN))
    if rng.random() < 0.5:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.3, 1) * MOST_BLUR)
    return cv2.blendLinear(pixels, healthy, share, 1 - share)
