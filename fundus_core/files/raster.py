"""What every decoder returns, and the checks and conversions that they share."""

from dataclasses import dataclass

import cv2
import numpy as np

MAX_PIXELS = 150_000_000
TOO_LARGE = f"it has more than {MAX_PIXELS // 1_000_000} megapixels; save a smaller copy"
_YCBCR_TO_RGB = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]])


@dataclass(frozen=True)
class Raster:
    """An upright picture in its file's number type.

    Attributes:
        pixels: (H, W) or (H, W, C): grey or RGB, each perhaps with alpha. With a `palette`, its indices.
        bits: How many bits the file says it uses, if that is less than 16.
        inverted: Whether zero is white.
        palette: uint8 (entries, 3).
        pixel_size: In micrometres, if the file says.
    """

    pixels: np.ndarray
    bits: int | None = None
    inverted: bool = False
    palette: np.ndarray | None = None
    pixel_size: float | None = None


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(TOO_LARGE)


def ycbcr_to_rgb(pixels: np.ndarray, bits: int) -> np.ndarray:
    """Convert (H, W, 3). Real YCbCr came from RGB, so values that no RGB colour has prove the header wrong."""
    matrix = np.column_stack([_YCBCR_TO_RGB, -_YCBCR_TO_RGB[:, 1:].sum(axis=1) * 2 ** (bits - 1)])
    sample = cv2.transform(pixels[::8, ::8].astype(np.float32), matrix) / 2**bits
    if (np.abs(sample - 0.5) > 0.6).any(axis=2).mean() > 0.1:
        raise ValueError("its header says that its colours are YCbCr, but they are not; export it again")
    return np.asarray(cv2.transform(np.ascontiguousarray(pixels), matrix))
