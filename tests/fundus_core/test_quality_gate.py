"""Which photographs are ungradable, and what their rows hold."""

import cv2
import numpy as np
import pytest

import fundus_core
from fundus_core import read_results
from fundus_core.measurements.quality import QUALITY_CLASSES


def test_an_ungradable_row_has_its_quality_and_no_other_figure(tmp_path, clinic, analyze, toy_model):
    strict = toy_model(tmp_path / "strict", QUALITY_CLASSES, "classification", bias=3)
    assert analyze(clinic, "--model", strict)[0] == 0
    table = read_results(tmp_path / "out")
    assert set(table["status"]) == {"ungradable"} and table["message"].str.contains("to measure").all()
    assert (table["quality_score"] < 0.5).all() and table["sharpness_percent_contrast"].notna().all()
    assert table.filter(like="vessel_").shape[1] and table.filter(like="vessel_").isna().all(axis=None)
    analyze(clinic, "--model", strict, "--no-fundus-check")
    table = read_results(tmp_path / "out")
    assert set(table["status"]) == {"ok"} and table["vessel_density_percent_of_fov"].notna().all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 7), "blurred or hazy"),
        (lambda pixels: 0.1 * pixels + (150, 100, 75), "blurred or hazy"),
        (lambda pixels: 0.08 * pixels + 14, "too dark"),
        (lambda pixels: 3.5 * pixels + 20, "washed out"),
        (lambda pixels: 230 - 1.6 * pixels[..., [1, 1, 1]], "angiogram"),
    ],
    ids=["out of focus", "fog", "dark", "bright", "bright vessels in grey"],
)
def test_the_shipped_gate_turns_away_a_ruined_photograph(retina, model, change, cause):
    ruined = np.clip(change(retina.astype(float)), 0, 255) * (retina.max(axis=2, keepdims=True) > 20)
    result = fundus_core.analyze(ruined.astype(np.uint8), model)
    assert result.status == "ungradable" and cause in result.message


def test_the_shipped_gate_passes_a_photograph_that_is_only_soft_dim_or_grey(retina, model):
    versions = [retina, cv2.GaussianBlur(retina, (0, 0), 0.8), (0.6 * retina).astype(np.uint8), retina[..., [1, 1, 1]]]
    assert [result.status for result in fundus_core.analyze(versions, model)] == ["ok"] * 4
