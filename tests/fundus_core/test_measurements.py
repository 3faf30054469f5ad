import cv2
import numpy as np
import pytest
import skimage.data
from scipy.integrate import quad

from fundus_core import read_image
from fundus_core.analysis.plausibility import why_no_fundus
from fundus_core.imaging.fov import Fov
from fundus_core.imaging.fov_detection import detect_fov
from fundus_core.measurements.catalogue import measurements_for
from fundus_core.measurements.declaration import measure
from fundus_core.measurements.eye import Eye
from fundus_core.measurements.quality import PLAIN_QUALITY
from fundus_core.targets import target

SIDES = [600, 1024, 3000]


def measured(structure, side, shape):
    """Measure `shape(x, y)`, with x and y from 0 to 1 across a square FOV."""
    y, x = (np.ogrid[:side, :side][i].astype(np.float32) / side + 0.5 / side for i in (0, 1))
    mask = np.ascontiguousarray(np.broadcast_to(shape(x, y), (side, side)))
    own = [measurement for measurement in measurements_for([target(structure)], {}, True) if measurement.needs]
    values, reasons = measure(
        Eye(np.dstack([150 - 60 * mask.view(np.uint8)] * 3), Fov.whole(mask), {structure: mask}), own
    )
    assert bool(reasons) == (None in values.values())
    return list(values.values())


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("degrees", [0, 22, 45, 70])
def test_a_straight_vessel(side, degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))

    def bar(x, y):
        return (abs((x - 0.5) * cos + (y - 0.5) * sin) < 0.45) & (abs((y - 0.5) * cos - (x - 0.5) * sin) < 0.005)

    density, dimension, width, tortuosity = measured("vessels", side, bar)
    one_pixel = 100 / side  # The bar is drawn no more exactly than that.
    assert (density, width) == pytest.approx((0.9, 1), abs=one_pixel)
    assert tortuosity == pytest.approx(1, abs=0.01)
    assert 1 < dimension < 1.35


@pytest.mark.parametrize("side", SIDES)
def test_curved_vessels(side):
    semicircle = measured("vessels", side, lambda x, y: (abs(np.hypot(x - 0.5, y - 0.3) - 0.3) < 0.004) & (y > 0.3))
    assert semicircle[2:] == pytest.approx([0.8, np.pi / 2], rel=0.03)
    wave = measured("vessels", side, lambda x, y: abs(y - 0.5 - 0.04 * np.sin(8 * np.pi * x)) < 0.005)
    assert wave[3] == pytest.approx(
        quad(lambda x: np.hypot(1, 0.32 * np.pi * np.cos(8 * np.pi * x)), 0, 1)[0], rel=0.02
    )


def test_junctions_do_not_count_as_bends():
    assert measured("vessels", 1024, lambda x, y: (abs(x - 0.5) < 0.004) | (abs(y - 0.5) < 0.004))[3] == pytest.approx(
        1, abs=0.01
    )


def test_fractal_dimensions():
    def sierpinski(x, y):
        return ((x * 1024).astype(int) & (y * 1024).astype(int)) == 0

    assert measured("vessels", 1024, sierpinski)[1] == pytest.approx(np.log2(3), abs=0.01)
    assert measured("vessels", 1024, lambda x, y: (x < 0.5) & (y >= 0))[1] == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("side", SIDES)
def test_lesions_and_disc(side):
    def spots(x, y):
        return (np.hypot(x - 0.3, y - 0.6) < 0.08) | (np.hypot(x - 0.8, y - 0.2) < 0.02)

    assert measured("haemorrhages", side, spots) == pytest.approx([2, 100 * np.pi * (0.08**2 + 0.02**2)], rel=0.01)
    assert measured("optic_disc", side, spots) == pytest.approx(
        [0.3 * side - 0.5, 0.6 * side - 0.5, 16, 0.16 * side], abs=0.1
    )


def test_empty_masks():
    found = [measured(name, 100, lambda x, y: x > 2) for name in ("vessels", "soft_exudates", "optic_disc")]
    assert found == [[0, None, None, None], [0, 0], [None] * 4]


def eye(picture):
    image = read_image(picture)
    return Eye(image, detect_fov(image))


def view(picture):
    return eye(picture).view


def test_quality_follows_blur_light_and_glare():
    retina = skimage.data.retina()
    glare = cv2.circle(retina.copy(), (700, 700), 350, (255, 255, 255), -1)
    versions = retina, cv2.resize(retina, (3000, 3000)), cv2.GaussianBlur(retina, (0, 0), 6), retina // 2, glare
    plain, large, blurred, dim, glaring = (PLAIN_QUALITY.compute(eye(version)) for version in versions)
    assert large == pytest.approx(plain, rel=0.05)
    assert blurred[0] < 0.5 * plain[0]
    assert dim[:2] == pytest.approx([plain[0], plain[1] / 2], rel=0.05)
    assert (plain[2], glaring[2]) == pytest.approx((100, 73), abs=2)


@pytest.mark.parametrize(
    "name", ["astronaut", "coffee", "chelsea", "camera", "page", "text", "rocket", "colorwheel", "brick", "coins"]
)
def test_other_pictures_are_no_fundus(name):
    assert why_no_fundus(view(getattr(skimage.data, name)()))


def test_noise_and_gradients_are_no_fundus():
    assert why_no_fundus(view(np.random.default_rng(0).integers(256, size=(600, 600, 3), dtype=np.uint8)))
    assert why_no_fundus(view(np.linspace((200, 90, 40), (90, 40, 20), 500).astype(np.uint8)[None].repeat(400, 0)))


def test_odd_photographs_are_fundus(retina):
    for version in (
        retina // 8,
        retina[..., 1],
        retina * np.uint8([1, 0, 0]),
        retina[80:320, 80:320],
        cv2.blur(retina, (21, 21)),
    ):
        assert why_no_fundus(view(version)) is None


def test_a_green_rim_beside_a_black_shadow_is_still_a_fundus(data):
    assert why_no_fundus(view(data("ORDS") / "images/2352.jpg")) is None


@pytest.mark.parametrize("pattern", ["ODIR/images/*", "PALM/images/*", "STARE/stare-images/*", "IDRiD/**/IDRiD_?1.jpg"])
def test_real_photographs_are_fundus(data, pattern):
    folder, _, below = pattern.partition("/")
    paths = sorted(data(folder).glob(below))
    assert paths
    assert [path.name for path in paths if why_no_fundus(view(path))] == []
