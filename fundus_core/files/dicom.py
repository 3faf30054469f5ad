"""The pixels of a DICOM file. Nothing else leaves this module, so no patient field can reach an output."""

import io
import warnings
from collections.abc import Callable

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, pixel_array

# pydicom's warnings quote the values of malformed fields.
warnings.filterwarnings("ignore", module="pydicom")


def decode_dicom(content: bytes, check_size: Callable[[int, int], None]) -> np.ndarray:
    """Grey (H, W) or RGB (H, W, 3). `check_size(width, height)` may refuse the picture before it is decoded."""
    try:
        dataset = pydicom.dcmread(io.BytesIO(content), force=True)
        size, frames = (int(dataset.Columns), int(dataset.Rows)), int(dataset.get("NumberOfFrames") or 1)
    except Exception:
        raise ValueError("this DICOM file is damaged or holds no image") from None
    check_size(*size)
    if frames > 1:
        raise ValueError(f"this DICOM file holds {frames} frames, not one photograph")
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    try:
        pixels = pixel_array(dataset)  # YBR comes back as RGB.
    except RuntimeError:
        syntax = dataset.file_meta.TransferSyntaxUID.name
        raise ValueError(f"its pixel data are damaged, or no pydicom plugin for '{syntax}' is installed") from None
    except (AttributeError, ValueError):
        raise ValueError("its pixel data are truncated or missing") from None
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(pixels, dataset)
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        pixels = (2**dataset.BitsStored - 1) - pixels
    if 8 < dataset.BitsStored < 16:
        return (pixels.clip(0) >> (dataset.BitsStored - 8)).astype(np.uint8)
    return pixels
