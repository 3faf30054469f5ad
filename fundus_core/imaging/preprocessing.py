"""Photograph → FOV → network input, and a network's output → native size."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from fundus_core.errors import UserError
from fundus_core.imaging.fov import Box, Fov
from fundus_core.imaging.fov_detection import detect_fov
from fundus_core.imaging.settings import Preprocessing

# The illumination is a blur whose sigma is one pixel of a copy this wide: 1/32 of the FOV's diameter.
ILLUMINATION_GRID = 32
LARGEST_DEVIATION = 8
SMALLEST_HALVED = 400
RELATIVE_GAIN = 14  # It gives a typical retina's green a deviation of about 1.


def resize(array: np.ndarray, size: tuple[int, int], enlarging: int = cv2.INTER_LINEAR) -> np.ndarray:
    """To (width, height), averaging areas when shrinking so that thin vessels do not alias."""
    return _resized(*_halved(array, size), size, enlarging)


def _halved(array: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Halve it while it stays at least `size`, which OpenCV does many times faster than any other shrinking.

    Also gives its true width and height, which an odd side leaves a fraction off the array's.
    """
    extent = np.array(array.shape[1::-1], float)
    while array.dtype == np.uint8 and (extent >= 2 * np.maximum(size, SMALLEST_HALVED)).all():
        if (np.abs(np.rint(np.divide(array.shape[1::-1], 2)) - extent / 2) * size >= 0.49 * extent / 2).any():
            break  # The odd sides would add up to a pixel of the result.
        array, extent = cv2.resize(array, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), extent / 2
    return array, extent


def _resized(array: np.ndarray, extent: np.ndarray, size: tuple[int, int], enlarging: int) -> np.ndarray:
    method = cv2.INTER_AREA if size[0] * size[1] < extent.prod() else enlarging
    return cv2.resize(array, None, fx=size[0] / extent[0], fy=size[1] / extent[1], interpolation=method)


@dataclass(frozen=True)
class Frame:
    """Where a network's input lies in the photograph: `box`, resized to `size` (width, height)."""

    fov: Fov
    box: Box
    size: tuple[int, int]

    @property
    def inside(self) -> np.ndarray:
        """The FOV at working scale."""
        return self.fov.mask(self.box, self.size)

    def cut(self, image: np.ndarray) -> np.ndarray:
        """The RGB photograph at working scale, black outside the FOV."""
        pixels, extent = _halved(image[self.box.slices], self.size)
        return _resized(self.fov.blacked_out(pixels, self.box), extent, self.size, cv2.INTER_CUBIC)

    def coverage(self, mask: np.ndarray) -> np.ndarray:
        """A native-size mask or probability map at working scale, uint8 from 0 to 255."""
        part = mask[self.box.slices]
        levels = cv2.convertScaleAbs(part.view(np.uint8) if part.dtype == bool else part, alpha=255)
        return resize(levels, self.size, cv2.INTER_CUBIC)

    @property
    def scale(self) -> float:
        """Working pixels to one of the photograph's, across."""
        return self.size[0] / self.box.width

    def to_photograph(self, places: ArrayLike) -> np.ndarray:
        """Working-scale places (x, y) in the photograph's pixels."""
        return np.asarray(np.add(places, 0.5) * self.box[2:] / self.size - 0.5 + self.box[:2])

    def from_photograph(self, places: ArrayLike) -> np.ndarray:
        return np.asarray((np.add(places, 0.5) - self.box[:2]) * self.size / self.box[2:] - 0.5)

    def restore(self, probabilities: np.ndarray, threshold: float | None = None) -> np.ndarray:
        """A working-scale map (h, w) at the photograph's size, zero outside the FOV. With `threshold`, as a mask."""
        native = np.zeros(self.fov.shape, np.float32 if threshold is None else bool)
        if threshold is None or probabilities.max() >= threshold:
            resized = cv2.resize(probabilities, (self.box.width, self.box.height), interpolation=cv2.INTER_LINEAR)
            values = resized if threshold is None else resized >= threshold
            np.multiply(values, self.fov.mask(self.box), out=native[self.box.slices])
        return native


def frame_for(fov: Fov, settings: Preprocessing, vessels: np.ndarray | None = None) -> Frame:
    box, size = fov.box, settings.size
    if settings.region == "whole":
        box = Box(0, 0, fov.shape[1], fov.shape[0])
    elif settings.region == "vessel_box":
        if vessels is None or not vessels.any():
            raise UserError(
                "This model crops to a vessel mask's box, and the photograph has no or an empty vessel mask."
            )
        box = Box(*cv2.boundingRect(vessels.view(np.uint8)))
    elif settings.region == "fov":
        scale = size[0] / fov.diameter
        size = max(round(box.width * scale), 1), max(round(box.height * scale), 1)
    return Frame(fov, box, size)


def prepare(
    image: np.ndarray, settings: Preprocessing, fov: Fov | None = None, vessels: np.ndarray | None = None
) -> tuple[np.ndarray, Frame]:
    """The network's input, float32 (h, w, 3), and its place in the RGB photograph. The FOV is detected if not given."""
    frame = frame_for(fov or detect_fov(image), settings, vessels)
    pixels = frame.cut(image)
    if settings.standardises:
        return _standardise(pixels, frame.inside, settings.normalisation), frame
    low, high = (int(pixels.min()), int(pixels.max())) if settings.normalisation == "min_max" else (0, 255)
    table = ((np.arange(256, dtype=np.float32) - low) / max(high - low, 1)).clip(0, 1) ** settings.gamma
    return cv2.LUT(pixels, table), frame


def _standardise(pixels: np.ndarray, inside: np.ndarray, normalisation: str) -> np.ndarray:
    mask = inside.view(np.uint8)
    # The rim fades into the surround, whose colour must not sway the statistics.
    core = cv2.erode(mask, np.ones((max(mask.shape) // 100 * 2 + 1,) * 2, np.uint8))
    values = pixels.astype(np.float32)
    if normalisation == "relative":
        light = _illumination(pixels, core)
        # The floor is a share of the retina's brightness, and keeps the noise of a dark channel or corner down.
        floor = 0.25 * sum(cv2.mean(pixels, core)) / 3 + 2
        values = cv2.divide(values - light, light + floor, scale=RELATIVE_GAIN)
    else:
        if normalisation == "local":
            values -= _illumination(pixels, core)
        mean, deviation = cv2.meanStdDev(values, mask=core)
        # A saturated or black channel holds only noise, which must not be raised to the others' level.
        gain = 1 / np.maximum(deviation, max(0.5 * deviation.max(), 1e-3))
        values = cv2.transform(values, np.hstack([np.diagflat(gain), -mean * gain]))
    return cv2.copyTo(np.clip(values, -LARGEST_DEVIATION, LARGEST_DEVIATION, out=values), mask)


def _illumination(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A wide blur of the pixels under the mask alone."""
    height, width = mask.shape
    scale = 2 * ILLUMINATION_GRID / max(height, width)
    grid = max(round(width * scale), 1), max(round(height * scale), 1)

    def blurred(array: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(resize(array.astype(np.float32), grid), (0, 0), 2)

    mean = blurred(cv2.copyTo(pixels, mask)) / (blurred(mask)[..., None] + 1e-6)
    return cv2.resize(mean, (width, height), interpolation=cv2.INTER_LINEAR)
