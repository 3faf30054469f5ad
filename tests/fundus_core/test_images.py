import gzip
import io
import struct
import zlib

import cv2
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.encaps import encapsulate

from fundus_core import read_image, read_mask
from fundus_core.errors import UnreadableFile
from fundus_core.files.images import shape_of


@pytest.fixture(scope="module")
def photo(retina):
    return np.ascontiguousarray(retina[:300])


def dicom(path, pixels, interpretation, bits=8, jpeg=None):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.OphthalmicPhotography8BitImageStorage
    dataset.PatientName = "Secret^Name"
    dataset.set_pixel_data(pixels, interpretation, bits)
    if jpeg:
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.JPEGBaseline8Bit
        dataset.PixelData = encapsulate([jpeg])
        dataset["PixelData"].is_undefined_length = True
    dataset.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize("name", ["a.png", "a.TIF", "a.bmp", "a.ppm", "a.webp", "眼 底.v2.png"])
def test_lossless_formats_give_the_same_pixels(tmp_path, save, photo, name):
    assert np.array_equal(read_image(save(tmp_path / name, photo, lossless=True)), photo)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".ppm"])
@pytest.mark.parametrize("factor", [257, 256, 16, 4095 / 255, 1])
@pytest.mark.parametrize("grey", [False, True])
def test_deep_files_give_the_8_bit_pixels(tmp_path, photo, suffix, factor, grey):
    expected = photo[..., [0, 0, 0]] if grey else photo
    deep = np.rint(expected * float(factor)).astype(np.uint16)
    path = tmp_path / f"deep{'.pgm' if grey and suffix == '.ppm' else suffix}"
    cv2.imwrite(str(path), deep[..., 0] if grey else deep[..., ::-1])
    assert np.array_equal(read_image(path), expected)


@pytest.mark.parametrize(("mode", "name"), [("RGBA", "a.png"), ("RGBA", "a.tif"), ("CMYK", "a.tif")])
def test_other_colour_modes(tmp_path, photo, mode, name):
    Image.fromarray(photo).convert(mode).save(tmp_path / name)
    assert np.array_equal(read_image(tmp_path / name), photo)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.jpg", "a.webp"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation_is_undone(tmp_path, save, photo, name, orientation, turns):
    exif = Image.Exif()
    exif[274] = orientation
    options = {"quality": 98} if name == "a.jpg" else {"lossless": True}
    path = save(tmp_path / name, np.rot90(photo, turns), exif=exif, **options)
    assert shape_of(path) == photo.shape[:2]
    assert np.abs(read_image(path).astype(int) - photo).mean() < 1.5


def test_dicom_in_every_colour_space(tmp_path, photo):
    grey = np.ascontiguousarray(photo[..., 0])
    assert np.array_equal(read_image(dicom(tmp_path / "IM001", photo, "RGB")), photo)
    assert np.array_equal(read_image(dicom(tmp_path / "a.DCM", grey, "MONOCHROME2"))[..., 1], grey)
    inverted = 4095 - grey.astype(np.uint16) * 16
    assert np.array_equal(read_image(dicom(tmp_path / "b.dcm", inverted, "MONOCHROME1", 12))[..., 1], grey)
    ybr = pydicom.pixels.convert_color_space(photo, "RGB", "YBR_FULL")
    assert np.abs(read_image(dicom(tmp_path / "c.dcm", ybr, "YBR_FULL")).astype(int) - photo).max() <= 2
    jpeg = io.BytesIO()
    Image.fromarray(photo).save(jpeg, "JPEG", quality=98, subsampling=1)
    compressed = dicom(tmp_path / "d.dcm", photo, "YBR_FULL", jpeg=jpeg.getvalue())
    assert np.abs(read_image(compressed).astype(int) - photo).mean() < 1.5


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.bmp", "a.ppm", "a.webp", "a.dcm", "deep.png"])
def test_truncated_files_are_refused(tmp_path, save, photo, name):
    path = tmp_path / name
    if name == "deep.png":
        cv2.imwrite(str(path), photo.astype(np.uint16) * 257)
    else:
        dicom(path, photo, "RGB") if name == "a.dcm" else save(path, photo)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UnreadableFile, match=name):
        read_image(path)


@pytest.mark.parametrize("side", [12_500, 60_000])
def test_the_size_limit_is_checked_from_the_header(tmp_path, save, side):
    content = bytearray(save(tmp_path / "a.png", np.zeros((4, 4), np.uint8)).read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(UnreadableFile, match="150 megapixels"):
        read_image(tmp_path / "a.png")


def test_one_rule_reads_every_kind_of_mask(tmp_path, save):
    truth = cv2.circle(np.zeros((64, 80), np.uint8), (30, 30), 17, 1, -1)
    opaque, zero = np.full_like(truth, 255), 0 * truth
    two_labels = truth.copy()
    two_labels[:30] *= 2
    palette = Image.fromarray(truth, "P")
    palette.putpalette([3, 3, 3, 253, 253, 253])
    palette.save(tmp_path / "palette.gif")
    kinds = {
        "01.png": truth,
        "012.png": two_labels,
        "bits.png": truth > 0,
        "255.ppm": truth * 255,
        "deep.png": truth.astype(np.uint16) * 65535,
        "lossy.jpg": truth * 255,
        "blue.png": np.dstack([zero, zero, truth * 128]),
        "red_opaque.tif": np.dstack([truth * 255, zero, zero, opaque]),
        "white_on_clear.png": np.dstack([opaque, opaque, opaque, truth * 255]),
        "black_on_clear.png": np.dstack([zero, zero, zero, truth * 255]),
    }
    for name, pixels in kinds.items():
        save(tmp_path / name, pixels)
    (tmp_path / "packed.ppm.gz").write_bytes(gzip.compress((tmp_path / "255.ppm").read_bytes()))
    for path in tmp_path.iterdir():
        assert np.array_equal(read_mask(path), truth > 0), path.name
    assert not read_mask(np.full((4, 4), 3, np.uint8)).any()
    assert read_mask(opaque).all()
