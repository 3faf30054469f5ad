"""TIFF files, through tifffile."""

import io
import logging

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from fundus_core.files.raster import Raster, check_size, ycbcr_to_rgb

_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # It logs every private tag that it cannot parse.


def decode_tiff(content: bytes) -> Raster:
    """The first of the file's largest pictures, so that a thumbnail in front of it is passed over."""
    with tifffile.TiffFile(io.BytesIO(content)) as tiff:
        if not tiff.pages:
            raise ValueError("it is truncated or holds no picture")
        series = max(tiff.series, key=lambda series: series.keyframe.imagewidth * series.keyframe.imagelength)
        page = series.keyframe
        check_size(page.imagewidth, page.imagelength * page.imagedepth)
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > len(content):
            raise ValueError("its pixel data are truncated")
        # ImageJ and OME save each colour as a page.
        if series.axes == "CYX" and series.shape[0] == 3:
            pixels = np.moveaxis(series.asarray(), 0, -1)
        else:
            pixels = np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()
        pixels, kind = _upright(pixels, page.tags.valueof("Orientation", 1)), page.photometric
        bits = page.bitspersample if 8 < page.bitspersample < 16 else None
        if kind == PHOTOMETRIC.PALETTE and page.colormap is not None:
            colours = page.colormap.T
            return Raster(pixels, palette=(colours >> 8 * (colours.max() > 255)).astype(np.uint8))
    if kind == PHOTOMETRIC.SEPARATED:
        white = np.iinfo(pixels.dtype).max
        light = (white - pixels[..., :3]).astype(np.uint32) * (white - pixels[..., 3:4])
        return Raster((light // white).astype(pixels.dtype))
    if kind == PHOTOMETRIC.YCBCR:  # The JPEG decoder has converted them already.
        return Raster(pixels if page.compression in _JPEG else ycbcr_to_rgb(pixels, page.bitspersample))
    if kind not in (PHOTOMETRIC.RGB, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE):
        raise ValueError(f"its colours are {getattr(kind, 'name', kind)}; save it as RGB")
    return Raster(pixels, bits, inverted=kind == PHOTOMETRIC.MINISWHITE)


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    pixels = pixels.swapaxes(0, 1) if orientation > 4 else pixels
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
