"""Label maps: pictures in which each level or colour stands for a structure."""

from collections.abc import Sequence

import numpy as np

from fundus_core.errors import UnreadableFile
from fundus_core.files.decoding import Source, decode
from fundus_core.files.images import name_of, on_black

Value = int | tuple[int, int, int]
"""A grey level or palette index, or an RGB colour."""

# A map with more distinct values was saved as JPEG or smoothed, so its pixels are only near their values.
MOST_EXACT_VALUES = 32
MOST_STRAY_PIXELS = 0.02


def read_label_map(source: Source, values: Sequence[Value], strict: bool = True) -> np.ndarray:
    """(H, W): for each pixel, the place in `values` nearest to its level or colour.

    If `strict`, a value that is not listed is an error.
    """
    raster = decode(source)
    pixels = on_black(raster.pixels).astype(np.int32)
    codes = pixels[..., 0] if pixels.shape[2] == 1 else pixels[..., 0] << 16 | pixels[..., 1] << 8 | pixels[..., 2]
    present, counts = np.unique(codes, return_counts=True)
    colours = np.column_stack([present] * 3 if pixels.shape[2] == 1 else [present >> 16, present >> 8, present])
    colours &= 255 if pixels.shape[2] == 3 else -1
    if raster.palette is not None:
        shown = raster.palette.take(present, axis=0, mode="clip")
        # Numbers mean the indices of a coloured palette, and the levels of a grey one.
        if not all(isinstance(value, int) for value in values) or not np.ptp(shown, axis=1).any():
            colours = shown.astype(np.int32)
    listed = np.array([np.broadcast_to(value, 3) for value in values])
    distances = np.abs(colours[:, None] - listed).max(axis=2)
    exact = len(present) <= MOST_EXACT_VALUES
    stray = distances.min(axis=1) > (0 if exact else 64)
    if strict and counts[stray].sum() > (0 if exact else MOST_STRAY_PIXELS * codes.size):
        red, green, blue = colours[stray][counts[stray].argmax()]
        value = red if red == green == blue else f"#{red:02x}{green:02x}{blue:02x}"
        raise UnreadableFile(
            name_of(source), f"it has the value {value}; add that to the legend, if only as background"
        )
    return np.asarray(distances.argmin(axis=1).astype(np.uint8)[np.searchsorted(present, codes)])
