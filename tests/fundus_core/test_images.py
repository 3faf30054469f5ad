import gzip
import io
import os
import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image
from pydicom.encaps import encapsulate

from fundus_core import read_image, read_mask
from fundus_core.errors import UnreadableFile
from fundus_core.files.decoding import shape_of


@pytest.fixture(scope="module")
def photo(retina):
    return np.ascontiguousarray(retina[:300])


def dicom(path, pixels, interpretation, bits=8, jpeg=None, syntax=pydicom.uid.JPEGBaseline8Bit, **fields):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.OphthalmicPhotography8BitImageStorage
    dataset.PatientName = "Secret^Name"
    dataset.set_pixel_data(pixels, interpretation, bits)
    if jpeg:
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.PixelData = encapsulate([jpeg])
        dataset["PixelData"].is_undefined_length = True
    dataset.update(fields)
    dataset.save_as(path, enforce_file_format=True)
    return path


def error(found, expected):
    assert found.shape == expected.shape
    return np.abs(found.astype(int) - expected).mean()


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


ADOBE_YCBCR = b"\xff\xee\x00\x0eAdobe\x00d\x00\x00\x00\x00\x01"


@pytest.mark.parametrize("kind", ["RGB", "YBR_FULL_422"])
@pytest.mark.parametrize("stream", ["JFIF", "JFIF and Adobe", "Adobe", "subsampled, no marker", "RGB"])
@pytest.mark.parametrize("header", [{}, {"PlanarConfiguration": 1}, {"Rows": 400, "Columns": 300}])
def test_a_dicom_files_jpeg_stream_decides(tmp_path, photo, kind, stream, header):
    buffer = io.BytesIO()
    Image.fromarray(photo).save(buffer, "JPEG", quality=98, **({"keep_rgb": True} if stream == "RGB" else {}))
    jpeg = buffer.getvalue()
    if stream != "RGB":
        jpeg = jpeg[:2] + jpeg[2:20] * ("JFIF" in stream) + ADOBE_YCBCR * ("Adobe" in stream) + jpeg[20:]
    path = dicom(tmp_path / "a.dcm", photo, "RGB", jpeg=jpeg, PhotometricInterpretation=kind, **header)
    assert error(read_image(path), photo) < 1.5


LOSSLESS = {
    pydicom.uid.JPEGLosslessSV1: lambda pixels: imagecodecs.jpeg8_encode(
        pixels, lossless=True, bitspersample=8 * pixels.itemsize
    ),
    pydicom.uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    pydicom.uid.JPEG2000Lossless: lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="J2K", reversible=True),
}


@pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda syntax: syntax.keyword)
def test_lossless_dicom(tmp_path, photo, syntax):
    grey = photo[..., 0].astype(np.int16)
    for pixels, kind, expected in [(photo, "RGB", photo), (grey * 16 - 2048, "MONOCHROME2", photo[..., [0, 0, 0]])]:
        stream = LOSSLESS[syntax](pixels if kind == "RGB" else pixels.view(np.uint16))
        path = dicom(tmp_path / "a.dcm", pixels, kind, 8 * pixels.itemsize, stream, syntax)
        assert np.array_equal(read_image(path), expected)
        with pytest.raises(UnreadableFile):
            read_image(dicom(path, pixels, kind, 8 * pixels.itemsize, stream[:-5000], syntax))


@pytest.mark.parametrize(
    ("kind", "bits", "convert"),
    [
        ("MONOCHROME1", 16, lambda grey: (4095 - grey * 16).astype(np.uint16)),
        ("MONOCHROME1", 16, lambda grey: (32767 - grey * 256).astype(np.int16)),
        ("MONOCHROME2", 16, lambda grey: (grey * 256 - 32768).astype(np.int16)),
        ("MONOCHROME2", 16, lambda grey: (grey * 128).astype(np.int16)),
        ("MONOCHROME2", 12, lambda grey: (grey * 16 - 2048).astype(np.int16)),
        ("MONOCHROME2", 8, lambda grey: (grey - 128).astype(np.int8)),
    ],
)
def test_signed_and_inverted_dicom(tmp_path, photo, kind, bits, convert):
    path = dicom(tmp_path / "a.dcm", convert(photo[..., 0].astype(int)), kind, bits)
    assert np.array_equal(read_image(path), photo[..., [0, 0, 0]])


def test_dicom_that_is_no_photograph_or_has_false_colours(tmp_path, photo):
    with pytest.raises(UnreadableFile, match="another modality"):
        read_image(dicom(tmp_path / "a.dcm", photo, "RGB", Modality="CT"))
    with pytest.raises(UnreadableFile, match="colours"):
        read_image(dicom(tmp_path / "a.dcm", photo, "YBR_FULL", Modality="OP"))


@pytest.mark.parametrize("bits", range(10, 17))
@pytest.mark.parametrize("intruder", ["none", "hot pixels", "text", "strip"])
def test_no_single_pixel_or_label_decides_the_depth(photo, bits, intruder):
    rng, step = np.random.default_rng(bits), 2 ** (bits - 8)
    deep, marks = photo.astype(np.uint16) * step + rng.integers(step, size=photo.shape, dtype=np.uint16), 0 * photo
    if intruder == "hot pixels":
        marks[tuple(rng.integers(300, size=(2, 50)))] = 255
    elif intruder == "strip":
        marks[270:] = 255
    if intruder in ("text", "strip"):
        colour = (255,) * 3 if intruder == "text" else (1,) * 3
        cv2.putText(marks, "DOE 1961-01-01 OD", (4, 292), cv2.FONT_HERSHEY_SIMPLEX, 0.8, colour, 2, cv2.LINE_AA)
    found = read_image(np.where(marks, marks * np.uint16(257), deep))
    assert np.array_equal(found[marks == 0], photo[marks == 0])


def test_a_dark_picture_that_was_widened_stays_dark(photo):
    assert np.array_equal(read_image((photo // 8).astype(np.uint16) * 257), photo // 8)


def test_tiff_layouts(tmp_path, photo):
    deep, grey = photo.astype(np.uint16) * 257, photo[..., 0]
    planes = np.moveaxis(deep, -1, 0)
    for name, pixels, options in [
        ("planar", planes, {"photometric": "rgb", "planarconfig": "separate", "compression": "lzw"}),
        ("imagej", planes, {"imagej": True, "metadata": {"axes": "CYX"}}),
        ("float", photo / np.float32(255), {"photometric": "rgb", "bigtiff": True, "byteorder": ">"}),
    ]:
        tifffile.imwrite(tmp_path / name, pixels, **options)
        assert np.array_equal(read_image(tmp_path / name), photo), name
    for pixels in (~grey, ~deep[..., 0], 4095 - grey.astype(np.uint16) * 16):
        tifffile.imwrite(tmp_path / "white.tif", pixels, photometric="miniswhite")
        assert np.array_equal(read_image(tmp_path / "white.tif")[..., 0], grey)
    tifffile.imwrite(tmp_path / "jpeg.tif", photo, compression="jpeg", compressionargs={"level": 98})
    assert error(read_image(tmp_path / "jpeg.tif"), photo) < 1.5
    with tifffile.TiffWriter(tmp_path / "pages.tif") as tiff:
        tiff.write(photo[::4, ::4], subfiletype=1)
        tiff.write(photo)
    assert np.array_equal(read_image(tmp_path / "pages.tif"), photo)
    assert shape_of(tmp_path / "pages.tif") == photo.shape[:2]


@pytest.mark.parametrize("bits", [8, 12, 16])
def test_jpeg_2000(tmp_path, photo, bits):
    pixels = photo if bits == 8 else photo.astype(np.uint16) << bits - 8
    (tmp_path / "a.jp2").write_bytes(imagecodecs.jpeg2k_encode(pixels, reversible=True, bitspersample=bits))
    assert np.array_equal(read_image(tmp_path / "a.jp2"), photo)


def test_the_range_of_arrays(photo):
    spiked = photo / 255
    spiked[0, 0], spiked[0, 1] = 300, np.nan
    for array in (photo / 255 * 1.002, spiked, photo.astype(float), photo.astype(int), photo * 257.0):
        assert error(read_image(array), photo) < 0.3
    for array in (photo / 127.5 - 1, (photo - photo.mean()) / photo.std()):
        with pytest.raises(UnreadableFile, match="from 0 to 1"):
            read_image(array)


def test_a_named_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.jpg")
    with pytest.raises(UnreadableFile, match="pipe"):
        read_image(tmp_path / "a.jpg")
