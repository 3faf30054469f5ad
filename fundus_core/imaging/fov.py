"""The field of view (FOV): the part of a photograph that shows the retina."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

SUBPIXEL_BITS = 4


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @classmethod
    def around(cls, mask: np.ndarray) -> "Box":
        """The smallest that holds a boolean mask's pixels. OpenCV alone is slow to cross empty rows."""
        if not len(rows := np.flatnonzero(mask.view(np.uint8).max(axis=1))):
            return cls(0, 0, 0, 0)
        left, _, width, height = cv2.boundingRect(mask[rows[0] : rows[-1] + 1].view(np.uint8).max(axis=0)[None])
        return cls(left, int(rows[0]), width, int(rows[-1] - rows[0]) + height)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    @property
    def corners(self) -> np.ndarray:
        """(x, y), clockwise from the top left."""
        return (np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * self[2:] + self[:2]).astype(np.float32)


@dataclass(frozen=True)
class Fov:
    """A convex outline, so that it can be drawn at any scale.

    Attributes:
        outline: (x, y) corners, with (0, 0) at the top left corner of the first pixel.
        shape: The photograph's height and width.
        several: Whether the picture holds more than one photograph. The outline then surrounds them all.
    """

    outline: np.ndarray
    shape: tuple[int, int]
    several: bool = False

    @classmethod
    def whole(cls, image: np.ndarray) -> "Fov":
        height, width = image.shape[:2]
        return cls(Box(0, 0, width, height).corners, (height, width))

    @cached_property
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

    def contains(self, x: float, y: float) -> bool:
        """Whether the middle of the pixel (x, y) lies inside."""
        return bool(cv2.pointPolygonTest(self.outline, (x + 0.5, y + 0.5), False) >= 0)

    def mask(self, box: Box | None = None, size: tuple[int, int] | None = None) -> np.ndarray:
        """True inside the FOV: over the whole photograph, or over `box` resized to `size` (width, height)."""
        box = box or Box(0, 0, self.shape[1], self.shape[0])
        width, height = size or (box.width, box.height)
        canvas = np.zeros((height, width), np.uint8)
        cv2.fillConvexPoly(canvas, self._drawn(box, width, height), 1, shift=SUBPIXEL_BITS)
        return canvas.view(bool)

    def crop(self, image: np.ndarray, box: Box | None = None) -> np.ndarray:
        """The photograph within `box` (by default the FOV's), black outside the FOV."""
        box = box or self.box
        return self.blacked_out(image[box.slices], box)

    def blacked_out(self, pixels: np.ndarray, box: Box) -> np.ndarray:
        """The pixels of `box`, at any size, black outside the FOV.

        Every network and every picture gets its pixels here, so captions and the surround reach none of them.
        """
        height, width = pixels.shape[:2]
        pixels = cv2.copyTo(pixels, self.mask(box, (width, height)).view(np.uint8))
        if len(self.outline) > 4:  # Networks take the steps of a hard rim for exudates.
            cv2.polylines(pixels, [self._drawn(box, width, height)], True, (0, 0, 0), 1, cv2.LINE_AA, SUBPIXEL_BITS)
        return np.asarray(pixels)

    def _drawn(self, box: Box, width: int, height: int) -> np.ndarray:
        """The outline as OpenCV draws it on `box` at that size."""
        corners = (self.outline - (box.left, box.top)) * (width / box.width, height / box.height) - 0.5
        return np.rint(corners * 2**SUBPIXEL_BITS).astype(np.int32)
