import numpy as np
import pandas as pd
import pytest
import skimage.data

from experiments.measurements.agreement import agreement, icc
from experiments.measurements.references import against_ranks
from experiments.measurements.repeatability import changed, changed_back
from experiments.shipped import sets
from fundus_core import load_dataset
from fundus_core.datasets.labels import Photograph


def test_icc_is_that_of_the_analysis_of_variance():
    ratings = np.random.default_rng(0).normal(size=(30, 1)) + np.random.default_rng(1).normal((0, 0.4), 0.5, (30, 2))
    eyes, raters = ratings.mean(axis=1, keepdims=True), ratings.mean(axis=0)
    between, by_rater = 2 * eyes.var(ddof=1), 30 * raters.var(ddof=1)
    error = ((ratings - eyes - raters + ratings.mean()) ** 2).sum() / 29
    assert icc(*ratings.T) == pytest.approx((between - error) / (between + error + 2 * (by_rater - error) / 30))


def test_cameras_of_different_scales_do_not_flatter_the_icc():
    cameras = pd.Series(["small"] * 50 + ["large"] * 50)
    first, second = (
        pd.Series(np.repeat([10, 60], 50) * row) for row in np.random.default_rng(0).normal(1, 0.05, (2, 100))
    )
    assert icc(first.to_numpy(), second.to_numpy()) > 0.95 and abs(agreement(first, second, cameras)["icc"]) < 0.25
    assert agreement(first, 1.1 * first, cameras)["bias_percent"] == pytest.approx(10)


@pytest.mark.parametrize("change", ["halved", "turned"])
def test_places_lengths_and_angles_are_changed_back(change):
    def values(disc, fovea):
        right, down = fovea - disc
        place = {"fovea_x_px": fovea[0], "fovea_y_px": fovea[1], "disc_fovea_distance_px": np.hypot(right, down)}
        return place | {"disc_fovea_angle_degrees": np.degrees(np.arctan2(down, abs(right)))}

    matrix = changed(Photograph("", skimage.data.retina()), change)[1]
    for side, points in (("left", [[200, 650], [700, 700]]), ("right", [[1200, 650], [700, 700]])):
        found = changed_back(values(*(np.c_[points, [1, 1]] @ matrix.T)) | {"eye": side}, matrix)
        assert found.pop("eye") == side and found == pytest.approx(values(*np.array(points)))


def test_tortuosity_follows_a_specialists_ranks(data):
    found = against_ranks(data("RET-TORT") / "centrelines.csv")
    assert found["artery"] >= 0.90 and found["vein"] >= 0.80


def test_no_patient_lies_in_two_parts(data):
    table = sets.eyeq(data("EyeQ").parent)
    assert (table.groupby("patient_id")["part"].nunique() == 1).all() and table["part"].nunique() == 3


def test_odir_5k_keeps_odirs_test_patients_out_of_training(data):
    table = sets.odir(data("ODIR-5K").parent)
    tested = {sample.patient for sample in load_dataset("folder", data("ODIR")).test}
    assert set(table["part"][table["patient_id"].isin(tested)]) == {"test"}
    assert (table.groupby("patient_id")["part"].nunique() == 1).all()
