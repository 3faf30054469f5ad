"""Drawn eyes of known geometry."""

import cv2
import numpy as np
import pytest
from scipy.spatial import cKDTree

from fundus_core.imaging.fov_detection import detect_fov
from fundus_core.measurements.calibres import knudtson
from fundus_core.measurements.catalogue import measurements_for
from fundus_core.measurements.declaration import measure
from fundus_core.measurements.drawing import Drawing
from fundus_core.measurements.eye import Eye
from fundus_core.measurements.tree import tree_of
from fundus_core.targets import TARGETS

# Lengths are in thousandths of the picture's side.
DISC = 160
WIDTHS = {"arteries": [11, 10, 9, 8.5, 7.5, 7, 5], "veins": [15, 13.5, 12, 11, 9.5, 9, 6]}


def ray(start, degrees, length):
    return start + np.arange(1, length + 1) * np.exp(1j * np.radians(degrees))


def spokes(centre=500 + 500j, widths=WIDTHS):
    return [
        (kind, width, ray(centre + 60 * np.exp(1j * np.radians(degrees)), degrees, 400))
        for place, (kind, found) in enumerate(widths.items())
        for i, width in enumerate(found)
        for degrees in [7 + (2 * i + place) * 360 / 14]
    ]


def drawn(vessels, side=1400, centre=500 + 500j, fatter=0.0, blur=1.0, fovea=None, pixel_size=None, seed=0):
    """A photograph of dark bands with soft edges, and masks that are `fatter` by that many units."""
    scale = side / 1000
    y, x = np.indices((side, side), np.float32) / scale
    dark, masks = np.zeros((side, side), np.float32), {}
    for kind, width, line in vessels:
        points = np.column_stack([line.real, line.imag])
        near = (
            cv2.polylines(np.zeros((side, side), np.uint8), [np.int32(points * scale)], False, 1, int(24 * scale)) > 0
        )
        distance = np.full((side, side), 99, np.float32)
        distance[near] = cKDTree(points).query(np.column_stack([x[near], y[near]]))[0]
        dark = np.maximum(dark, ((width / 2 - distance) * scale + 0.5).clip(0, 1))
        masks[kind] = masks.get(kind, False) | (distance < (width + fatter) / 2)
    inside = np.hypot(x - 500, y - 500) < 490
    light = (1 - 0.3 * cv2.GaussianBlur(dark, (0, 0), blur * scale)) * (0.8 + x / 3000) * inside
    noise = np.random.default_rng(seed).normal(0, 1.5, (side, side, 1)) * inside[..., None]
    photograph = (light[..., None] * (200, 110, 60) + noise).clip(0, 255).astype(np.uint8)
    masks |= {"vessels": np.logical_or.reduce(list(masks.values()))}
    masks = {name: masks.get(name, x < 0) & inside for name, target in TARGETS.items() if target.kind == "mask"}
    masks["optic_disc"] = (np.hypot(x - centre.real, y - centre.imag) < DISC / 2) & inside
    return Eye(photograph, detect_fov(photograph), masks, {"fovea": fovea}, pixel_size=pixel_size)


def measured(eye):
    values, reasons = measure(eye, measurements_for(TARGETS.values(), {}, all_columns=True))
    return values, " ".join(reasons)


def test_knudtsons_formula_by_hand():
    first = [0.95 * np.hypot(*pair) for pair in ((6, 1), (5, 2), (4, 3))]
    assert knudtson([3, 1, 4, 6, 5, 2], 0.95) == pytest.approx(
        0.95 * np.hypot(0.95 * np.hypot(first[0], first[2]), first[1])
    )


@pytest.mark.parametrize(
    ("side", "fatter", "blur"), [(1400, 0, 1), (700, 0, 1), (2200, 0, 1), (1400, 4, 1), (1400, -2, 1), (1400, 0, 2.2)]
)
def test_calibres_do_not_depend_on_size_mask_or_blur(side, fatter, blur):
    eye, scale = drawn(spokes(), side, fatter=fatter, blur=blur), side / 1000
    values, _ = measured(eye)
    crae, crve = knudtson(WIDTHS["arteries"][:6], 0.88) * scale, knudtson(WIDTHS["veins"][:6], 0.95) * scale
    assert [values[name] for name in ("crae_px", "crve_px", "avr")] == pytest.approx(
        [crae, crve, crae / crve], rel=0.03
    )
    for kind, prefix in (("arteries", "artery"), ("veins", "vein")):
        tree, widths = tree_of(eye, kind), np.array(WIDTHS[kind])
        found = sorted(
            (np.median(along) / tree.frame.scale / scale for along in tree.lines.runs.split(tree.widths)), reverse=True
        )
        wide = widths[:6] >= 4 * blur
        assert np.array(found[:6])[wide] == pytest.approx(widths[:6][wide], rel=0.03)
        assert found[:6] == pytest.approx(widths[:6], rel=0.06)
        assert values[f"{prefix}_mean_calibre_px"] == pytest.approx(scale * widths @ widths / widths.sum(), rel=0.03)
        area = np.pi * DISC**2 * (2.5**2 - 1)
        assert values[f"{prefix}_density_percent_of_zone"] == pytest.approx(
            100 * 1.5 * DISC * widths.sum() / area, rel=0.03 if wide.all() else 0.05
        )
        assert values[f"{prefix}_fractal_dimension"] == pytest.approx(1, abs=0.05)
        assert values[f"{prefix}_tortuosity"] < 0.002 and values[f"{prefix}_bifurcation_count"] == 0


def test_a_vein_with_one_edge_marked_as_artery_counts_once():
    eye, clean = drawn(spokes()), measured(drawn(spokes()))[0]
    veins = eye.masks["veins"]
    edge = veins & ~np.roll(veins, 3, axis=0)
    eye.masks.update(arteries=eye.masks["arteries"] | edge, veins=veins & ~edge)
    values = measured(eye)[0]
    for name in ("crae_px", "crve_px", "artery_density_percent_of_zone", "artery_mean_calibre_px"):
        assert values[name] == pytest.approx(clean[name], rel=0.01)


@pytest.mark.parametrize("degrees", [70, 100])
def test_tortuosity_of_a_chain_of_arcs(degrees):
    turn, arc, along = np.radians(degrees), 80, np.arange(400)
    headings = turn * (abs(along % (2 * arc) / arc - 1) - 0.5)
    waves = [
        (kind, width, line[0] + np.cumsum(np.exp(1j * headings)) * (line[1] - line[0]))
        for kind, width, line in spokes()
    ]
    expected = (turn / 2 / np.sin(turn / 2) - 1) / arc * DISC
    # The smoothing takes a little off each bend.
    assert 0.75 * expected < measured(drawn(waves))[0]["vein_tortuosity"] < expected


@pytest.mark.parametrize(("left", "right"), [(25, 25), (10, 60), (45, 45), (20, 85)])
def test_bifurcations(left, right):
    vessels = []
    for degrees in (10, 82, 154, 226, 298):
        trunk = ray(500 + 500j, degrees, 270)
        branches = [("veins", width, ray(trunk[-1], degrees + turn, 110)) for width, turn in ((9, -left), (7, right))]
        vessels += [("veins", 11, trunk[60:]), *branches]
    values, _ = measured(drawn(vessels))
    assert values["vein_bifurcation_count"] == 5
    assert values["vein_bifurcation_angle_degrees"] == pytest.approx(left + right, abs=3)


def test_a_trunk_does_not_count_beside_its_own_branches():
    vessels = spokes()
    kind, width, line = vessels[0]
    vessels[:1] = [(kind, width, line[:165]), *((kind, 8.8, ray(line[164], 7 + turn, 120)) for turn in (-9, 9))]
    assert measured(drawn(vessels))[0]["crae_px"] == pytest.approx(
        knudtson(WIDTHS["arteries"][:6], 0.88) * 1.4, rel=0.03
    )


def test_what_cannot_be_measured_is_empty_and_says_why():
    values, message = measured(drawn(spokes(widths=WIDTHS | {"arteries": [11, 10, 9, 8, 7]})))
    assert values["crae_px"] is values["avr"] is None and values["crve_px"] and "Fewer than six arteries" in message
    for centre, cause in ((905 + 500j, "of the zone 0.5 to 1 disc"), (975 + 500j, "optic disc")):
        values, message = measured(drawn(spokes(centre), centre=centre))
        assert values["crve_px"] is None and cause in message
    assert values["optic_disc_diameter_px"] is None
    eye = drawn(spokes())
    values, message = measured(Eye(eye.photograph[..., [1, 1, 1]], eye.fov, eye.masks, eye.points))
    assert values["avr"] is None and "Without colour" in message


@pytest.mark.parametrize(("right", "side"), [(360, "left"), (-360, "right")])
def test_the_fovea_and_the_macula(right, side):
    eye = drawn(spokes(), 1000, fovea=(500 + right, 550))
    eye.masks["haemorrhages"][540:560, 490 + right : 510 + right] = True
    eye.masks["haemorrhages"][200:230, 500:530] = True
    values, _ = measured(eye)
    assert values["eye"] == side
    assert values["disc_fovea_distance_px"] == pytest.approx(np.hypot(360, 50), abs=0.5)
    assert values["disc_fovea_angle_degrees"] == pytest.approx(np.degrees(np.arctan(50 / 360)), abs=0.1)
    assert values["haemorrhages_area_percent_of_macula"] == pytest.approx(100 * 400 / (np.pi * DISC**2), rel=0.01)
    values, message = measured(drawn(spokes(), 600, fovea=(310, 510)))
    assert values["eye"] is None and "left and right are uncertain" in message


def test_a_fovea_near_the_rim_decides_nothing():
    values, message = measured(drawn(spokes(), 600, fovea=(550, 310)))
    assert values["eye"] is None and values["fovea_x_px"] is None and "near the rim" in message
    assert values["crae_px"] > 0


def test_a_fovea_beside_the_disc_decides_nothing():
    eye = drawn(spokes(), 1000, fovea=(500 + 1.3 * DISC, 500))
    values, message = measured(eye)
    assert values["eye"] is None and values["fovea_x_px"] is None and "too near the optic disc" in message
    assert values["crae_px"] > 0
    without_disc = drawn(spokes(), 1000, fovea=eye.points["fovea"])
    without_disc.masks["optic_disc"][:] = False
    assert measured(without_disc)[0]["fovea_x_px"] == eye.points["fovea"][0]


def test_a_disc_that_the_rim_cuts_still_tells_left_from_right():
    values, message = measured(drawn(spokes(), 600, centre=945 + 500j, fovea=(330, 310)))
    assert values["eye"] == "right" and values["disc_fovea_angle_degrees"] is None and "cut by the rim" in message


def test_micrometres():
    values, _ = measured(drawn(spokes(), 700, pixel_size=18))
    assert (values["crae_um"], values["fov_diameter_um"]) == (18 * values["crae_px"], 18 * values["fov_diameter_px"])
    values, message = measured(drawn(spokes(), 700, pixel_size=0.018))
    assert "crae_um" not in values and "no micrometres" in message


def test_the_drawing_lies_across_the_measured_vessels():
    eye = drawn(spokes(), 1000)
    drawing = Drawing.of(eye)
    assert [circle[2] for circle in drawing.circles] == pytest.approx([DISC, 1.5 * DISC, 2.5 * DISC], rel=0.01)
    cuts = np.array(drawing.widths["veins"]).view(complex) - (500 + 500j)
    assert abs(cuts[:, 0] - cuts[:, 1]) == pytest.approx(WIDTHS["veins"][:6], rel=0.03)
    assert abs(cuts).ravel() == pytest.approx(1.25 * DISC, abs=1.5)


def test_a_disc_with_a_lobe_of_atrophy_is_not_measured():
    eye = drawn(spokes())
    cv2.circle(eye.masks["optic_disc"].view(np.uint8), (828, 700), 50, 1, -1)
    cv2.circle(eye.masks["optic_disc"].view(np.uint8), (700, 828), 50, 1, -1)
    values, reasons = measured(eye)
    assert values["optic_disc_diameter_px"] is None and values["crae_px"] is None and "size or shape" in reasons
