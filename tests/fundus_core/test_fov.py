import cv2
import numpy as np
import pytest

from fundus_core import load_dataset, read_image, read_mask
from fundus_core.imaging.fov_detection import detect_fov
from fundus_core.imaging.preprocessing import prepare
from fundus_core.imaging.settings import Preprocessing


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.fixture(scope="module")
def circle():
    return cv2.circle(np.zeros((400, 400), np.uint8), (200, 200), 185, 1, -1) > 0


def burn_text(image):
    return cv2.putText(image.copy(), "DOE 1961 OD", (4, 50), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 1)


CHANGES = {
    "plain": lambda image, circle: image,
    "dark": lambda image, circle: image // 12,
    "red": lambda image, circle: (image * (1, 0.1, 0.02)).astype(np.uint8),
    "red-free": lambda image, circle: image * np.uint8([0, 1, 0]),
    "grey": lambda image, circle: image[..., [1, 1, 1]],
    "white surround": lambda image, circle: np.where(circle[..., None], image, np.uint8(255)),
    "grey surround": lambda image, circle: np.where(circle[..., None], image, np.uint8(128)),
    "text": lambda image, circle: burn_text(image),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("rows", [slice(None), slice(70, 330)], ids=["whole", "clipped"])
def test_fov_is_found(retina, circle, change, rows):
    image = CHANGES[change](retina * circle[..., None], circle)[rows]
    assert iou(detect_fov(image).mask(), circle[rows]) > 0.98


@pytest.mark.parametrize("colour", [0, 255])
def test_fov_is_found_inside_a_wide_border(retina, circle, colour):
    padding = ((150, 60), (300, 200))
    image = np.pad(retina * circle[..., None], (*padding, (0, 0)), constant_values=colour)
    assert iou(detect_fov(image).mask(), np.pad(circle, padding)) > 0.97


@pytest.mark.parametrize("channels", [[0, 1, 2], [1, 1, 1]])
def test_without_a_surround_the_fov_is_everything(retina, channels):
    assert detect_fov(retina[80:320, 80:320, channels]).mask().all()


@pytest.mark.parametrize(("name", "folder"), [("drive", "DRIVE"), ("hrf", "HRF")])
def test_fov_matches_the_published_masks(data, name, folder):
    dataset = load_dataset(name, data(folder), structures=["vessels"])
    for sample in [*dataset.train, *dataset.validation, *dataset.test]:
        assert iou(detect_fov(read_image(sample.image)).mask(), read_mask(sample.fov)) >= 0.98, sample.name


@pytest.mark.parametrize(("folder", "pattern"), [("STARE", "stare-images/*"), ("CHASE_DB1", "*.jpg")])
def test_fov_matches_the_reference_masks(data, folder, pattern):
    references = sorted((data("reference-fov") / folder).iterdir())
    for image, reference in zip(sorted(data(folder).glob(pattern)), references, strict=True):
        assert iou(detect_fov(read_image(image)).mask(), read_mask(reference)) >= 0.97, image.name


@pytest.mark.parametrize("seed", range(30))
def test_a_caption_strip_lies_outside_the_fov(retina, circle, seed):
    """On any side and of any colour; beside a whole, clipped or cropped FOV, or over part of it."""
    rng = np.random.default_rng(seed)
    window = [np.s_[:], np.s_[60:340], np.s_[:330], np.s_[80:320, 80:320]][seed % 4]
    image, inside = (retina * circle[..., None])[window], circle[window]
    paper = [(0, 0, 0), (255, 255, 255), (128, 128, 128), (20, 40, 140), (12, 12, 12)][seed % 5]
    strip = np.full((rng.integers(14, 70), image.shape[1], 3), paper, np.uint8)
    ink = (0, 0, 0) if paper[0] > 200 else (255, 255, 255)
    cv2.putText(strip, "DOE, JANE 1961-01-01 ID 0042", (2, 12), cv2.FONT_HERSHEY_SIMPLEX, 0.45, ink, 1 + seed % 2)
    turns, scale = rng.integers(4), rng.choice([1, 3])
    picture = cv2.resize(np.rot90(np.vstack([image, strip]), turns).copy(), None, fx=scale, fy=scale)
    found = np.rot90(detect_fov(picture).mask(), -turns)[::scale, ::scale]
    assert not found[len(image) + 1 :].any()
    assert iou(found[: len(image)], inside) > 0.97


def test_a_dark_periphery_belongs_to_the_fov(retina, circle):
    y, x = np.ogrid[:400, :400]
    light = 0.03 + 2 * np.exp(-((x - 110) ** 2 + (y - 200) ** 2) / 60**2)
    image = (retina * (circle * light)[..., None]).clip(0, 255).astype(np.uint8)
    assert iou(detect_fov(image).mask(), circle) > 0.97


def test_a_squashed_fov_is_an_ellipse(retina, circle):
    image, inside = (cv2.resize(array[50:350], (512, 512)) for array in (retina * circle[..., None], circle.view("u1")))
    assert iou(detect_fov(image).mask(), inside > 0) > 0.985


@pytest.mark.parametrize("overlap", [-30, 0, 25])
@pytest.mark.parametrize("axis", [0, 1])
def test_two_eyes_are_noticed(retina, overlap, axis):
    pair = np.zeros((400, 800 - overlap, 3), np.uint8)
    pair[:, :400] = retina
    pair[:, -400:] = np.maximum(pair[:, -400:], retina[:, ::-1])
    assert detect_fov(pair if axis else np.rot90(pair).copy()).several
    assert not detect_fov(retina).several


@pytest.mark.parametrize("region", ["fov", "fov_box", "whole"])
@pytest.mark.parametrize("normalisation", ["unit", "min_max", "standard", "local"])
def test_nothing_outside_the_fov_reaches_a_network(retina, region, normalisation):
    fov, settings = detect_fov(retina), Preprocessing(region, (256, 256), normalisation)
    noisy = np.where(
        fov.mask()[..., None], retina, np.random.default_rng(0).integers(256, size=retina.shape, dtype="u1")
    )
    assert np.array_equal(prepare(noisy, settings, fov)[0], prepare(retina, settings, fov)[0])


@pytest.mark.parametrize("degrees", [3, 10, 30])
def test_a_turned_photograph_whose_surround_is_not_as_black_as_the_new_corners(retina, degrees):
    framed = np.pad(np.maximum(np.pad(retina, ((20, 20), (20, 20), (0, 0))), 8), ((90, 90), (90, 90), (0, 0)))
    turned = cv2.warpAffine(framed, cv2.getRotationMatrix2D((310, 310), degrees, 1), (620, 620))
    assert detect_fov(turned).area == pytest.approx(detect_fov(retina).area, rel=0.02)
