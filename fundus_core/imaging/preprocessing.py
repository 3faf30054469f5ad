"""Photograph → FOV → network input, and a network's output → native size."""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy.typing import ArrayLike

from fundus_core.errors import UserError
from fundus_core.imaging.fov import Box, Fov
from fundus_core.imaging.fov_detection import detect_fov
from fundus_core.imaging.settings import Preprocessing
from fundus_core.memo import Memo

# The illumination is a blur whose sigma is one pixel of a copy this wide: 1/32 of the FOV's diameter.
ILLUMINATION_GRID = 32
LARGEST_DEVIATION = 8
SMALLEST_HALVED = 400
BAND = 96
_FROM_SOURCE = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
RELATIVE_GAIN = 14  # It gives a typical retina's green a deviation of about 1.


def resize(array: np.ndarray, size: tuple[int, int], enlarging: int = cv2.INTER_LINEAR) -> np.ndarray:
    """To (width, height), averaging areas when shrinking so that thin vessels do not alias."""
    return _resized(*Pyramid(array).halved(Box(0, 0, array.shape[1], array.shape[0]), size), size, enlarging)


@dataclass(frozen=True, eq=False)
class Pyramid(Memo):
    """A picture that keeps its halved copies, so that every model and overlay of one photograph shares them."""

    pixels: np.ndarray

    @classmethod
    def of(cls, image: "np.ndarray | Pyramid") -> "Pyramid":
        return image if isinstance(image, Pyramid) else cls(image)

    def halved(self, box: Box, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """Halve `box` while it stays at least `size`, which OpenCV does many times faster than any other shrinking.

        Also gives its true width and height, which an odd side leaves a fraction off the array's.
        """
        array, extent = self.pixels[box.slices], np.array(box[2:], float)
        while array.dtype == np.uint8 and (extent >= 2 * np.maximum(size, SMALLEST_HALVED)).all():
            if (np.abs(np.rint(np.divide(array.shape[1::-1], 2)) - extent / 2) * size >= 0.49 * extent / 2).any():
                break  # The odd sides would add up to a pixel of the result.
            halve = partial(cv2.resize, array, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            array, extent = self.once((box, array.shape), halve), extent / 2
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

    def cut(self, image: np.ndarray | Pyramid) -> np.ndarray:
        """The RGB photograph at working scale, black outside the FOV."""
        pixels, extent = Pyramid.of(image).halved(self.box, self.size)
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
        source, boxed = np.ascontiguousarray(probabilities, np.float32), native[self.box.slices]
        reached = source >= (-np.inf if threshold is None else threshold)
        if not reached.any():
            return native
        inside, (across, down) = self.fov.mask(self.box), np.divide(source.shape[::-1], self.box[2:])
        # A band fits the processor's cache, and only the part of it that can reach the threshold is enlarged.
        for top in range(0, self.box.height, BAND):
            rows = reached[max(int(top * down) - 1, 0) : int((top + BAND) * down) + 2]
            if len(columns := np.flatnonzero(rows.any(axis=0))):
                left = max(int((columns[0] - 1) / across), 0)
                window = np.s_[top : top + BAND, left : int((columns[-1] + 2) / across) + 1]
                matrix = np.array([[across, 0, (left + 0.5) * across - 0.5], [0, down, (top + 0.5) * down - 0.5]])
                values = cv2.warpAffine(
                    source, matrix, boxed[window].shape[::-1], flags=_FROM_SOURCE, borderMode=cv2.BORDER_REPLICATE
                )
                np.multiply(values if threshold is None else values >= threshold, inside[window], out=boxed[window])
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
    image: np.ndarray | Pyramid, settings: Preprocessing, fov: Fov | None = None, vessels: np.ndarray | None = None
) -> tuple[np.ndarray, Frame]:
    """The network's input, float32 (h, w, 3), and its place in the RGB photograph. The FOV is detected if not given."""
    frame = frame_for(fov or detect_fov(Pyramid.of(image).pixels), settings, vessels)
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
        values -= light
        light += floor
        cv2.divide(values, light, values, RELATIVE_GAIN)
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
