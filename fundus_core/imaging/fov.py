"""The field of view (FOV): the part of a photograph that shows the retina."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

DETECTION_SIZE = 600
# The FOV's edge is where a pixel differs from the surround by one of these shares of what the retina typically does.
# The first suits most photographs. A hazy surround needs a higher one, and a dark periphery a lower one.
EDGE_LEVELS = (0.18, 0.1, 0.28, 0.05, 0.02)
SUBPIXEL_BITS = 4


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)


@dataclass(frozen=True)
class Fov:
    """A convex outline, so that it can be drawn at any scale.

    Attributes:
        outline: (x, y) corners, with (0, 0) at the top left corner of the first pixel.
        shape: The photograph's height and width.
    """

    outline: np.ndarray
    shape: tuple[int, int]

    @classmethod
    def whole(cls, image: np.ndarray) -> "Fov":
        height, width = image.shape[:2]
        return cls(np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32), (height, width))

    @property
    def box(self) -> Box:
        left, top = np.rint(self.outline.min(axis=0)).astype(int).tolist()
        right, bottom = np.rint(self.outline.max(axis=0)).astype(int).tolist()
        return Box(left, top, max(right - left, 1), max(bottom - top, 1))

    @property
    def diameter(self) -> int:
        """The box's longer side: cameras clip the circle at the top and bottom, but rarely at the sides."""
        return max(self.box.width, self.box.height)

    @property
    def area(self) -> float:
        return float(cv2.contourArea(self.outline))

    def mask(self, box: Box | None = None, size: tuple[int, int] | None = None) -> np.ndarray:
        """True inside the FOV: over the whole photograph, or over `box` resized to `size` (width, height)."""
        box = box or Box(0, 0, self.shape[1], self.shape[0])
        width, height = size or (box.width, box.height)
        corners = (self.outline - (box.left, box.top)) * (width / box.width, height / box.height) - 0.5
        canvas = np.zeros((height, width), np.uint8)
        cv2.fillConvexPoly(canvas, np.rint(corners * 2**SUBPIXEL_BITS).astype(np.int32), 1, shift=SUBPIXEL_BITS)
        return canvas.view(bool)


def detect_fov(image: np.ndarray) -> Fov:
    """Find the FOV of an RGB photograph on a black, grey or white surround. With no surround, it is the whole image.

    Example:
        >>> import skimage.data
        >>> 1380 < detect_fov(skimage.data.retina()).diameter <= 1411
        True
    """
    fov = Fov.whole(image)
    # A rectangle may be a photograph pasted on a page, with a surround of its own: look inside it once more.
    for _ in range(2):
        box = fov.box
        outline = _outline(image[box.slices])
        if outline is None:
            break
        fov = Fov(outline + np.array([box.left, box.top], np.float32), fov.shape)
        if fov.area < 0.97 * fov.box.width * fov.box.height:
            break
    return fov


def _outline(image: np.ndarray) -> np.ndarray | None:
    """The convex hull of the largest region that differs from the corners, or None if they are no surround."""
    height, width = image.shape[:2]
    if min(height, width) < 32:
        return None
    scale = min(1.0, DETECTION_SIZE / max(height, width))
    size = max(round(width * scale), 16), max(round(height * scale), 16)
    small = cv2.medianBlur(cv2.resize(image, size, interpolation=cv2.INTER_LINEAR), 3)

    side = max(min(size) // 30, 2)
    ends = slice(side), slice(-side, None)
    corners = np.concatenate([small[rows, columns].reshape(-1, 3) for rows in ends for columns in ends])
    surround = np.median(corners, axis=0).round()
    red, green, blue = cv2.split(cv2.absdiff(small, (*surround, 0.0)))
    # Red tells the retina from stray light best. The other channels count too, for red-free photographs.
    difference = cv2.max(red, cv2.convertScaleAbs(cv2.max(green, blue), alpha=0.7))
    otsu, _ = cv2.threshold(difference, 0, 255, cv2.THRESH_OTSU)
    sample = difference[::4, ::4]
    if not (sample > otsu).any():
        return None
    typical = float(np.median(sample[sample > otsu]))
    unevenness = float(np.median(np.abs(corners - surround).max(axis=1)))
    coloured = np.ptp(surround) > max(0.25 * typical, 8)
    if coloured or unevenness > 0.1 * typical:
        return None

    thresholds = [max(level * typical, 2.5 * unevenness, 1.5) for level in EDGE_LEVELS]
    hulls = [hull for threshold in thresholds if (hull := _hull(difference > threshold)) is not None]
    if not hulls:
        return None
    steps = cv2.morphologyEx(difference, cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8))
    sharpness = [_sharpness(hull, steps) for hull in hulls]
    hull = next(hull for hull, value in zip(hulls, sharpness, strict=True) if value >= 0.85 * max(sharpness))
    return hull * np.array([width / size[0], height / size[1]], np.float32)


def _hull(region: np.ndarray) -> np.ndarray | None:
    # Opening removes burned-in text, even where it touches the FOV.
    brush = np.ones((max(region.shape) // 100 * 2 + 1,) * 2, np.uint8)
    opened = cv2.morphologyEx(region.view(np.uint8), cv2.MORPH_OPEN, brush)
    contours, _ = cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return None
    largest = max(contours, key=cv2.contourArea)
    centres = cv2.convexHull(largest)[:, 0]
    pixel_corners = (centres[:, None] + np.array([[0, 0], [1, 0], [0, 1], [1, 1]])).reshape(-1, 2)
    hull = cv2.convexHull(pixel_corners.astype(np.float32))[:, 0]
    # Neither a speck nor a ragged region is a FOV.
    return hull if cv2.contourArea(largest) >= max(0.02 * region.size, 0.75 * cv2.contourArea(hull)) else None


def _sharpness(hull: np.ndarray, steps: np.ndarray) -> float:
    """The geometric mean of the step in brightness along an outline, leaving out the image's own edges."""
    line = cv2.polylines(np.zeros_like(steps), [hull.astype(np.int32)], True, 1)
    along = steps[2:-2, 2:-2][line[2:-2, 2:-2].view(bool)]
    return float(np.exp(np.log(along + 1.0).mean())) if along.size else 0.0
