"""From a file to its pixels, by the decoder that its content calls for."""

import gzip
import io
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from fundus_core.errors import UnreadableFile, UserError
from fundus_core.files.discovery import TIFF_SIGNATURES, UNSUPPORTED_SUFFIXES, is_dicom, open_regular
from fundus_core.files.raster import TOO_LARGE, Raster, check_size

Source = Path | np.ndarray

FORMATS = ("JPEG", "PNG", "BMP", "PPM", "WEBP", "GIF", "JPEG2000")

# Pillow warns from 89 megapixels on. MAX_PIXELS is the limit here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def decode(source: Source | str) -> Raster:
    """A file's or an array's picture, with pixels of the shape (H, W, C)."""
    raster = Raster(source) if isinstance(source, np.ndarray) else _decode_file(Path(source))
    pixels = raster.pixels[..., None] if raster.pixels.ndim == 2 else raster.pixels
    if pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size or pixels.dtype.kind not in "buif":
        raise UserError(f"An image must be numbers of the shape (height, width, 3), not {pixels.shape}.")
    if pixels.dtype == bool:
        pixels = pixels.view(np.uint8) * np.uint8(1 if raster.palette is not None else 255)
    return replace(raster, pixels=pixels)


def shape_of(source: Source) -> tuple[int, ...]:
    """The upright height and width, from the header alone where Pillow can read it."""
    if isinstance(source, Path):
        with suppress(Exception), open_regular(source) as file, Image.open(file, formats=(*FORMATS, "TIFF")) as picture:
            if picture.format != "TIFF":
                turned = picture.getexif().get(ExifTags.Base.Orientation, 1) > 4
                return picture.size if turned else picture.size[::-1]
            if not picture.is_animated:  # type: ignore[attr-defined]
                return picture.size[::-1]  # Pillow reports a TIFF's size upright already.
    return decode(source).pixels.shape[:2]


def _decode_file(path: Path) -> Raster:
    try:
        if path.suffix.lower() in UNSUPPORTED_SUFFIXES:
            raise ValueError(f"the format {path.suffix} is not supported; save it as TIFF, PNG or JPEG")
        with open_regular(path) as file:
            content = gzip.decompress(file.read()) if path.suffix.lower() == ".gz" else file.read()
        if not content:
            raise ValueError("the file is empty")
        if is_dicom(content) or path.suffix.lower() in (".dcm", ".dicom"):
            from fundus_core.files.dicom import decode_dicom

            return decode_dicom(content)
        if content.startswith(TIFF_SIGNATURES):
            from fundus_core.files.tiff import decode_tiff

            return decode_tiff(content)
        return _decode_picture(content)
    except UnidentifiedImageError:
        raise UnreadableFile(path, "it is damaged, or not an image in a known format") from None
    except Image.DecompressionBombError:
        raise UnreadableFile(path, TOO_LARGE) from None
    except Exception as error:  # Decoders raise nearly anything on a damaged file.
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        raise UnreadableFile(path, cause.rstrip(".")) from error


def _decode_picture(content: bytes) -> Raster:
    with Image.open(io.BytesIO(content), formats=FORMATS) as picture:
        check_size(*picture.size)
        # Pillow would cut deep colour to its high byte, which leaves 4 bits of a 12-bit photograph.
        if picture.format == "JPEG2000":
            import imagecodecs

            return Raster(imagecodecs.jpeg2k_decode(content))
        if _has_deep_colour(picture):
            pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
            if pixels is None:
                raise ValueError("its pixel data are truncated or damaged")
            return Raster(pixels[..., ::-1])
        ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode in ("L", "LA", "RGB", "RGBA", "F") or picture.mode.startswith("I"):
            return Raster(np.asarray(picture))
        if picture.mode == "P" and not picture.has_transparency_data:
            return Raster(np.asarray(picture), palette=np.array(picture.getpalette(), np.uint8).reshape(-1, 3))
        plain = "L" if picture.mode == "1" else "RGB"
        return Raster(np.asarray(picture.convert("RGBA" if picture.has_transparency_data else plain)))


def _has_deep_colour(picture: ImageFile.ImageFile) -> bool:
    layout = str(picture.tile[0][3]) if picture.format in ("PNG", "PPM") else ""
    return picture.mode in ("RGB", "RGBA") and (";16" in layout or "65535" in layout)
