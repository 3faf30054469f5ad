"""Photographs from files and arrays, however they were saved, and pictures to files."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from imagecodecs import PNG, png_encode

from fundus_core.errors import UnreadableFile
from fundus_core.files.atomic import write_bytes
from fundus_core.files.decoding import Source, decode
from fundus_core.files.depth import to_8_bits
from fundus_core.files.raster import Raster


def read_image(source: Source) -> np.ndarray:
    """An upright RGB photograph, uint8 (H, W, 3), from a file or from a grey, RGB or RGBA array.

    Transparent pixels become black.
    """
    return as_rgb(decode(source), source)


def as_rgb(raster: Raster, source: Source) -> np.ndarray:
    if raster.palette is not None:
        return raster.palette.take(raster.pixels[..., 0], axis=0, mode="clip")
    try:
        pixels = to_8_bits(on_black(raster.pixels), raster.bits)
    except ValueError as error:
        raise UnreadableFile(name_of(source), str(error)) from None
    pixels = ~pixels if raster.inverted else pixels
    return np.repeat(pixels, 3, axis=2) if pixels.shape[2] == 1 else np.ascontiguousarray(pixels)


def name_of(source: Source) -> object:
    """What a message calls a file or an array."""
    return "the array" if isinstance(source, np.ndarray) else source


def on_black(pixels: np.ndarray) -> np.ndarray:
    """(H, W, C) without its alpha channel, if it has one."""
    if pixels.shape[2] in (1, 3):
        return pixels
    colour, alpha = pixels[..., :-1], pixels[..., -1:]
    return colour if alpha.min() == alpha.max() else colour * (alpha > alpha.max() / 2)


def encode_png(pixels: np.ndarray) -> bytes:
    """A boolean mask as 0 and 255, or a grey or RGB array as it is."""
    if pixels.dtype == bool:
        return _mask_png(pixels) if pixels.any() else _empty_png(pixels.shape)
    return bytes(cv2.imencode(".png", pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1])


def _mask_png(mask: np.ndarray) -> bytes:
    """Without PNG's filters, a mask is a fifth smaller. OpenCV writes the same in five times as long."""
    levels = mask.view(np.uint8) * np.uint8(255)
    return bytes(png_encode(np.ascontiguousarray(levels), level=1, strategy=PNG.STRATEGY.RLE, filter=PNG.FILTER.NONE))


@lru_cache(8)
def _empty_png(shape: tuple[int, ...]) -> bytes:
    """Most eyes lack most lesions."""
    return _mask_png(np.zeros(shape, bool))


def write_png(path: Path, pixels: np.ndarray) -> None:
    write_bytes(path, encode_png(pixels))
