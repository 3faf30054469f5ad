"""Masks from files, by the one rule that training and scoring share."""

import cv2
import numpy as np

from fundus_core.errors import UnreadableFile
from fundus_core.files.decoding import Source, decode
from fundus_core.files.images import name_of, on_black

MOST_MASK_LEVELS = 4
MOST_FOREGROUND = 0.6


def read_levels(source: Source) -> np.ndarray:
    """A mask or probability map as one channel (H, W) in its own number type: each pixel's brightest colour."""
    raster = decode(source)
    pixels = raster.pixels
    if raster.palette is not None:
        return raster.palette.max(axis=1).take(pixels[..., 0], mode="clip")
    if pixels.shape[2] in (2, 4):
        # A mask painted in black on a transparent layer is in the alpha channel alone.
        painted_black = not pixels[..., :-1].any() and not pixels[..., -1].all()
        pixels = pixels[..., -1:] if painted_black else on_black(pixels)
    if pixels.shape[2] == 1:
        return pixels.max() - pixels[..., 0] if raster.inverted else pixels[..., 0]
    return np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])


def distinct_levels(levels: np.ndarray) -> np.ndarray:
    if levels.dtype != np.uint8:
        return np.unique(levels)
    return np.flatnonzero(cv2.calcHist([levels], [0], None, [256], [0, 256]))


def read_mask(source: Source) -> np.ndarray:
    """A boolean mask (H, W), by the one rule that serves every data set.

    With up to four levels, as in 0/1, palette and coloured masks, all but the darkest are foreground. With more,
    as after JPEG or anti-aliasing, the foreground is what lies above the middle of their range.
    """
    levels = read_levels(source)
    distinct = distinct_levels(levels)
    low, high = distinct[0].item(), distinct[-1].item()
    if low == high:
        return np.full(levels.shape, low == 1 or low > 127)
    return levels > (low if len(distinct) <= MOST_MASK_LEVELS else (low + high) / 2)


def refuse_inverted(mask: np.ndarray, source: Source) -> np.ndarray:
    """Pass on a structure's mask, unless it is plainly drawn dark on bright."""
    if np.count_nonzero(mask) > MOST_FOREGROUND * mask.size:
        raise UnreadableFile(name_of(source), "it covers most of the image. Masks must be bright on dark: invert it")
    return mask
