"""The pixels of a DICOM file, and their size. No other field leaves this module, so none can reach an output."""

import io
import math
import struct
import warnings
from collections.abc import Iterator

import imagecodecs
import numpy as np
import pydicom
from PIL import Image
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_color_lut, pixel_array

from fundus_core.files.raster import Raster, check_size, ycbcr_to_rgb

# pydicom's warnings quote the values of malformed fields.
warnings.filterwarnings("ignore", module="pydicom")

# Ophthalmic and other photography, and the codes that converters give to any picture.
PHOTOGRAPHY = ("OP", "XC", "OT", "SC", "")
_STREAMS = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)
# JPEG's markers.
_JFIF, _ADOBE, _START_OF_SCAN, _LOSSLESS, _JPEG_LS = 0xE0, 0xEE, 0xDA, 0xC3, 0xF7
_START_OF_FRAME = (0xC0, 0xC1, 0xC2, _LOSSLESS, _JPEG_LS)


def decode_dicom(content: bytes) -> Raster:
    try:
        dataset = pydicom.dcmread(io.BytesIO(content), force=True)
        size, frames = (int(dataset.Columns), int(dataset.Rows)), int(dataset.get("NumberOfFrames") or 1)
        kind, bits = str(dataset.PhotometricInterpretation), int(dataset.BitsStored)
    except Exception:
        raise ValueError("this DICOM file is damaged or holds no image") from None
    if str(dataset.get("Modality") or "").upper() not in PHOTOGRAPHY:
        raise ValueError("this DICOM file is no photograph, but of another modality, such as CT or OCT")
    check_size(*size)
    if frames > 1:
        raise ValueError(f"this DICOM file holds {frames} frames, not one photograph")
    syntax = dataset.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value
    try:
        if syntax in _STREAMS:
            stream = next(generate_frames(dataset.PixelData, number_of_frames=1))
        else:
            pixels, ycbcr = pixel_array(dataset, raw=True), kind.startswith("YBR")
    except Exception:  # pydicom's messages quote the file's fields.
        raise ValueError("its pixel data are truncated, missing, or compressed in an unusual way") from None
    if syntax in _STREAMS:
        decode = _jpeg_2000 if syntax in uid.JPEG2000TransferSyntaxes else _jpeg
        pixels, ycbcr = decode(stream, kind.startswith("YBR_FULL"))
        if dataset.get("PixelRepresentation") and pixels.dtype.kind == "u":  # JPEG has no sign of its own.
            pixels = ((pixels.astype(np.int32) + 2 ** (bits - 1)) & (2**bits - 1)) - 2 ** (bits - 1)
    if kind == "PALETTE COLOR":
        return Raster(apply_color_lut(pixels, dataset), pixel_size=_pixel_size(dataset))
    if ycbcr and pixels.ndim == 3:
        pixels = ycbcr_to_rgb(pixels, 8 if pixels.dtype == np.uint8 else bits)
    # Signed data may use their upper half alone, so their depth is not taken on trust.
    declared = bits if 8 < bits < 16 and pixels.dtype.kind == "u" else None
    return Raster(pixels, declared, inverted=kind == "MONOCHROME1", pixel_size=_pixel_size(dataset))


def _pixel_size(dataset: pydicom.Dataset) -> float | None:
    """Pixel Spacing in micrometres, if the pixels are square."""
    try:
        down, across = map(float, dataset.PixelSpacing)
    except (AttributeError, TypeError, ValueError):
        return None
    return 500 * (down + across) if 0 < down < math.inf and math.isclose(down, across, rel_tol=0.01) else None


def _jpeg(stream: bytes, declared_ycbcr: bool) -> tuple[np.ndarray, bool]:
    """A JPEG or JPEG-LS stream's components, and whether they are YCbCr. The header counts where the stream is mute."""
    segments = dict(_segments(stream))
    marker = next((marker for marker in _START_OF_FRAME if marker in segments), None)
    if marker is None or stream.rfind(b"\xff\xd9") < stream.rfind(b"\xff\xda"):
        raise ValueError("its pixel data are truncated or damaged")
    height, width, components = struct.unpack_from(">HHB", segments[marker], 1)
    check_size(width, height)
    if marker == _JPEG_LS:
        return imagecodecs.jpegls_decode(stream), declared_ycbcr
    names, sampling = segments[marker][6::3], segments[marker][7::3]
    if segments.get(_ADOBE, b"").startswith(b"Adobe"):
        ycbcr = segments[_ADOBE][11] != 0
    elif names.upper() == b"RGB":
        ycbcr = False
    else:
        ycbcr = declared_ycbcr or (marker != _LOSSLESS and (_JFIF in segments or len(set(sampling)) > 1))
    unconverted = "RGB" if components == 3 else None
    return imagecodecs.jpeg8_decode(stream, colorspace=unconverted, outcolorspace=unconverted), ycbcr


def _segments(stream: bytes) -> Iterator[tuple[int, bytes]]:
    """Each marker before the first scan, with its content."""
    at = 2
    while at + 4 <= len(stream) and stream[at] == 0xFF and stream[at + 1] != _START_OF_SCAN:
        marker, length = struct.unpack_from(">BH", stream, at + 1)
        yield marker, stream[at + 4 : at + 2 + length]
        at += 1 if marker == 0xFF else 2 + length  # A marker may be padded.


def _jpeg_2000(stream: bytes, declared_ycbcr: bool) -> tuple[np.ndarray, bool]:
    check_size(*Image.open(io.BytesIO(stream), formats=["JPEG2000"]).size)
    # The ninth byte of the coding style segment says whether the decoder itself turns the colours into RGB.
    transformed = stream[stream.index(b"\xff\x52\x00") + 8]
    return imagecodecs.jpeg2k_decode(stream), declared_ycbcr and not transformed
