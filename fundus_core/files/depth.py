"""Bringing pixels of any number type to 8 bits. Files rarely say how many of their bits they use."""

import cv2
import numpy as np

SAMPLE_SIDE = 256
DEPTHS = (8, 10, 11, 12, 13, 14, 15, 16, 24, 32)


def to_8_bits(pixels: np.ndarray, bits: int | None = None) -> np.ndarray:
    """(H, W, C) as uint8. Without `bits`, the depth is the least that holds the picture.

    Raises ValueError for floats that lie well below zero, such as a network's normalised input.
    """
    if pixels.dtype == np.uint8:
        return pixels
    step = max(max(pixels.shape[:2]) // SAMPLE_SIDE, 1)
    sample = np.nan_to_num(pixels[::step, ::step].astype(np.float64), posinf=0, neginf=0)
    low, high = np.percentile(sample, [2, 98])
    if pixels.dtype.kind == "f":
        if low < -0.1 * max(high, 0):
            raise ValueError(f"its values reach down to {low:.2g}; give values from 0 to 1 or from 0 to 255")
        if _holds(sample, 1.5):
            return np.rint(np.nan_to_num(pixels).clip(0, 1) * 255).astype(np.uint8)
        pixels, sample = np.rint(np.nan_to_num(pixels)), np.rint(sample)
    elif low < 0:  # Signed data begin at minus a power of two.
        offset = 1 << int(-low - 1).bit_length()
        pixels, sample = pixels.astype(np.int64) + offset, sample + offset
    bits = bits or _depth(sample)
    top = min(2**bits - 1, np.iinfo(pixels.dtype).max) if pixels.dtype.kind != "f" else 2**bits - 1
    return (pixels.clip(0, top) // 2 ** max(bits - 8, 0)).astype(np.uint8)


def _depth(sample: np.ndarray) -> int:
    # An 8-bit picture that was widened keeps the factor in every value, however dark it is.
    factor = int(np.gcd.reduce(sample.astype(np.int64), axis=None))
    least = 7 + factor.bit_length() if len(np.unique(sample)) > 2 else 0
    return next((bits for bits in DEPTHS if bits >= least and _holds(sample, 2**bits)), DEPTHS[-1])


def _holds(sample: np.ndarray, limit: float) -> bool:
    """Whether all that reaches `limit` is hot pixels, text or a flat label, and no patch of retina."""
    over = (sample >= limit).any(axis=2)
    textured = (sample != np.roll(sample, 1, axis=0)).any(axis=2) | (sample != np.roll(sample, 1, axis=1)).any(axis=2)
    unsaturated = (sample != sample.max()).any(axis=2)
    patches = cv2.blur((over & textured & unsaturated).astype(np.float32), (7, 7))
    return bool(over.mean() < 0.25 and patches.max() < 0.8)
