import cv2
import numpy as np
import pytest

from fundus_core.imaging.augmentation import RandomView, jitter
from fundus_core.imaging.fov import Box, Fov
from fundus_core.imaging.fov_detection import detect_fov
from fundus_core.imaging.patches import grid_centres
from fundus_core.imaging.preprocessing import Frame, Pyramid, prepare, resize
from fundus_core.imaging.settings import Augmentation, Preprocessing
from fundus_core.imaging.tiling import predict_tiled
from fundus_core.measurements.eye import Eye
from fundus_core.measurements.regions import count_and_area


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.mark.parametrize("seed", range(20))
def test_tiling_changes_nothing_for_a_pointwise_network(seed):
    rng = np.random.default_rng(seed)
    pixels, tile = rng.random((*rng.integers(1, 400, 2), 3), np.float32), int(rng.choice([64, 128, 256]))

    def network(batch):
        assert all(side % 32 == 0 and side <= tile for side in batch.shape[1:3])
        return batch[..., :2] * 2

    np.testing.assert_allclose(predict_tiled(network, pixels, tile), pixels[..., :2] * 2, atol=1e-5)


@pytest.mark.parametrize("region", ["fov", "fov_box", "whole"])
def test_a_mask_survives_the_way_to_working_scale_and_back(retina, region):
    image = np.pad(retina, ((10, 90), (70, 0), (0, 0)))
    mask = cv2.circle(np.zeros(image.shape[:2], np.uint8), (300, 150), 40, 1, -1) > 0
    _, frame = prepare(image, Preprocessing(region, (256, 256), "unit"))
    assert iou(frame.restore(frame.coverage(mask) / np.float32(255)) >= 0.5, mask) > 0.985


@pytest.mark.parametrize("seed", range(20))
def test_restoring_in_bands_is_a_linear_resize(seed):
    rng = np.random.default_rng(seed)
    fov = Fov.whole(np.empty(rng.integers(20, 700, 2)))
    frame = Frame(fov, fov.box, tuple(rng.integers(20, 300, 2)))
    probabilities = rng.random(frame.size[::-1], np.float32) * (rng.random(frame.size[::-1]) < 0.003)
    expected = cv2.resize(probabilities, fov.shape[::-1])
    np.testing.assert_allclose(frame.restore(probabilities), expected, atol=1e-4)
    clear = np.abs(expected - 0.05) > 1e-4
    assert np.array_equal(frame.restore(probabilities, 0.05)[clear], expected[clear] >= 0.05)


def test_shared_halvings_give_the_same_pixels():
    image = np.random.default_rng(0).integers(256, size=(1701, 1903, 3), dtype=np.uint8)
    fov, pyramid = Fov.whole(image), Pyramid(image)
    for box, side in ((fov.box, 200), (fov.box, 640), (Box(1, 0, 1902, 1701), 640), (Box(0, 0, 1902, 1701), 200)):
        frame = Frame(fov, box, (side, side))
        assert np.array_equal(frame.cut(pyramid), frame.cut(image))


@pytest.mark.parametrize("seed", range(20))
def test_regions_are_boxed_and_counted_whatever_their_holes(seed):
    rng = np.random.default_rng(seed)
    mask = np.pad(rng.random(rng.integers(1, 60, 2)) < seed / 20, rng.integers(3, size=(2, 2)))
    assert Box.around(mask) == cv2.boundingRect(mask.view(np.uint8))
    eye = Eye(np.zeros((*mask.shape, 3), np.uint8), Fov.whole(mask), {"drusen": mask})
    assert count_and_area("drusen").compute(eye)[0] == cv2.connectedComponents(mask.view(np.uint8))[0] - 1


def test_the_papers_min_max_and_gamma():
    image = np.random.default_rng(0).integers(40, 201, (64, 64, 3), np.uint8)
    pixels, _ = prepare(image, Preprocessing("whole", (64, 64), "min_max", gamma=0.8))
    np.testing.assert_allclose(pixels, ((image - 40) / 160) ** 0.8, atol=1e-6)


@pytest.mark.parametrize("normalisation", ["standard", "local"])
def test_standardising_ignores_the_exposure(retina, normalisation):
    settings, fov = Preprocessing("fov", (256, 256), normalisation), detect_fov(retina)
    (bright, frame), (dim, _) = prepare(retina, settings, fov), prepare(retina // 2, settings, fov)
    assert np.abs(bright - dim).mean() < 0.15 * np.abs(bright).mean()  # What is left is rounding to 8 bits.
    assert not bright[~frame.inside].any()


def test_the_grid_is_row_by_row():
    labels = np.zeros((4, 7), bool)
    labels[3, 2] = labels[0, 6] = True
    assert grid_centres(labels, 2).tolist() == [[x, y] for y in (0.5, 2.5) for x in (0.5, 2.5, 4.5)]
    assert grid_centres(labels, 2, with_foreground=True).tolist() == [[2.5, 2.5]]


def test_no_augmentation_is_a_plain_crop(retina):
    rng, none = np.random.default_rng(0), Augmentation(mirror=False)
    patch = jitter(rng, RandomView(rng, none, (131.5, 231.5), 64).cut(retina), none)
    np.testing.assert_allclose(patch, retina[200:264, 100:164], atol=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_a_view_is_a_rotation_and_zoom_within_its_limits(seed):
    places = np.indices((300, 300)).transpose(1, 2, 0)[..., ::-1] + 1.0
    view = RandomView(np.random.default_rng(seed), Augmentation(degrees=15, zoom=0.2), (149, 149), 65).cut(places)
    across = (view[32, -1] - view[32, 0]) / 64
    assert view.min() > 50  # No corner is empty.
    np.testing.assert_allclose(view[32, 32], 150, atol=0.05)
    assert 1 / 1.21 < np.hypot(*across) < 1.21
    assert abs(np.degrees(np.arctan(across[1] / across[0]))) <= 15.1


@pytest.mark.parametrize("seed", range(10))
def test_mixing_channels_and_sharpening_leave_an_even_grey_alone(seed):
    grey = np.full((16, 16, 3), 0.7, np.float32)
    changed = jitter(np.random.default_rng(seed), grey, Augmentation(mixing=0.5, sharpening=1))
    np.testing.assert_allclose(changed, grey, atol=1e-5)


def test_a_rim_cuts_pixels_and_labels_alike_and_new_light_stays_inside_it():
    limits = Augmentation(rim=1, flattening=1, shading=1, saturation=1)
    pixels, labels = np.full((100, 100, 3), 3, np.float32), np.ones((100, 100, 1), np.float32)
    spreads = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        view = RandomView(rng, limits, (49.5, 49.5), 64)
        lit, kept = jitter(rng, view.cut(pixels), limits), view.cut(labels)[..., 0] > 0
        assert 0.5 <= kept.mean() < 1 and not lit[~kept].any() and lit[kept, 1].all()
        assert lit[..., 0].max() <= 1.5
        spreads.append(lit[kept, 1].std())
    assert min(spreads) == 0 and max(spreads) > 0.3


def test_relative_contrast_ignores_exposure_and_does_not_amplify_a_blurred_retina(retina):
    def deviation(image, normalisation):
        return prepare(image, Preprocessing("fov", (256, 256), normalisation))[0][60:200, 60:200, 1].std()

    blurred = cv2.GaussianBlur(retina, (0, 0), 3)
    assert deviation(retina // 2, "relative") == pytest.approx(deviation(retina, "relative"), rel=0.05)
    loss = {name: deviation(blurred, name) / deviation(retina, name) for name in ("relative", "local")}
    assert loss["relative"] < 0.8 * loss["local"]


@pytest.mark.parametrize("side", [1601, 1603, 3299])
def test_halving_first_shifts_nothing(side):
    picture = np.zeros((side, side + 2), np.uint8)
    picture[side - 70 : side - 30, side - 70 : side - 30] = 250
    moments = cv2.moments(resize(picture, (400, 400)))
    expected = (side - 50) * 400 / np.array([side + 2, side]) - 0.5
    assert np.divide((moments["m10"], moments["m01"]), moments["m00"]) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("limits", [Augmentation(shrinking=3), Augmentation(jpeg=1)])
def test_a_poorly_saved_patch_loses_detail_but_keeps_its_place_and_level(limits):
    rng = np.random.default_rng(0)
    smooth = cv2.resize(rng.normal(size=(4, 4, 3)).astype(np.float32), (96, 96), interpolation=cv2.INTER_CUBIC)
    fine = rng.normal(0, 0.3, smooth.shape).astype(np.float32)
    errors = [(jitter(rng, smooth + fine, limits) - smooth).std() for _ in range(20)]
    assert min(errors) < 0.8 * fine.std() and max(errors) < 1.3 * fine.std()
