"""Own masks, pixel sizes, swapped models, and results in Python."""

import json

import numpy as np
import pydicom
import pytest

import fundus_core
from fundus_core import read_mask, read_results
from fundus_core.errors import UserError
from fundus_core.models.prediction import Predictor


def band(rows):
    mask = np.zeros((400, 400), bool)
    mask[200 : 200 + rows, 100:300] = True
    return mask


def test_own_masks_are_measured_and_spare_the_model(tmp_path, clinic, analyze, save, monkeypatch):
    for name, rows in (("0.png.png", 4), ("1_mask.png", 8)):
        save(tmp_path / "mine/vessels" / name, band(rows))
    save(tmp_path / "mine/Hard exudates/0.tif", band(10))
    save(tmp_path / "mine/vessels/2.png", band(4)[:300])
    segmented, segment = [], Predictor.segment
    monkeypatch.setattr(Predictor, "segment", lambda *arguments: segmented.append(1) or segment(*arguments))
    assert analyze(clinic, "--masks", tmp_path / "mine")[0] == 1
    table = read_results(tmp_path / "out")
    density = table["vessel_density_percent_of_fov"]
    assert len(segmented) == 1 and density["1.png"] == pytest.approx(2 * density["0.png"], rel=0.01)
    assert table["own_masks"].fillna("").tolist() == ["hard_exudates vessels", "vessels", "", ""]
    assert table["hard_exudates_count"]["0.png"] == 1 and "no mask of the hard exudates" in table["message"]["3.png"]
    assert "400×300, but the photograph 2.png is 400×400" in table["message"]["2.png"]
    assert np.array_equal(read_mask(tmp_path / "out/vessels/1.png.png"), band(8))
    (tmp_path / "none").mkdir()
    assert "holds no mask" in analyze(clinic, "--masks", tmp_path / "none")[2]


def test_a_mask_that_was_corrected_in_the_result_folder(tmp_path, clinic, analyze, save):
    out = tmp_path / "out"
    analyze(clinic)
    before = read_results(out)["vessel_density_percent_of_fov"]
    for rows in (4, 8):
        corrected = save(out / "vessels/1.png.png", band(rows)).read_bytes()
        for done in (3, 4):
            assert f"{done} already done" in analyze(clinic, "--masks", out)[2]
        table = read_results(out)
        assert (out / "vessels/1.png.png").read_bytes() == corrected and "Your own" not in table["message"]["1.png"]
        assert (table["vessel_density_percent_of_fov"] == before).tolist() == [True, False, True, True]
        assert table["vessel_density_percent_of_fov"]["1.png"] == pytest.approx(rows * 200 / 1230, rel=0.03)


def test_pixel_sizes_from_a_flag_a_table_and_dicom(tmp_path, clinic, analyze, retina):
    def sizes(*options):
        assert analyze(clinic, *options)[0] == 0
        table = read_results(tmp_path / "out")
        return (table["fov_diameter_um"] / table["fov_diameter_px"]).fillna(0).round(3).tolist()

    analyze(clinic)
    assert read_results(tmp_path / "out").filter(like="_um").empty
    for name, spacing in (("a.dcm", [0.03, 0.03]), ("b.dcm", [1, 1]), ("c.dcm", [0.03, 0.06])):
        dicom = pydicom.Dataset()
        dicom.SOPClassUID, dicom.PixelSpacing = "1.2.840.10008.5.1.4.1.1.7", spacing
        dicom.set_pixel_data(retina, "RGB", 8)
        dicom.save_as(clinic / name, enforce_file_format=True)
    assert sizes() == [0, 0, 0, 0, 30, 0, 0]
    assert "mm across, so no micrometres" in read_results(tmp_path / "out")["message"]["b.dcm"]
    assert sizes("--pixel-size", "32,5 µm") == [32.5] * 7
    (tmp_path / "sizes.csv").write_text("File name;Pixel size (µm)\n0;28,5\n1.PNG;31\n2.png;\nother.png;5\n", "utf-8")
    assert sizes("--pixel-size", tmp_path / "sizes.csv") == [28.5, 31, 0, 0, 30, 0, 0]
    for wrong in ("0", "-3", "nan", "6 mm", "sizes.xlsx"):
        status, _, error = analyze(clinic, "--pixel-size", wrong)
        assert status == 2 and "is no size" in error


def test_a_swapped_model_takes_over_only_what_it_gives(tmp_path, toy_model, model, retina):
    plain, toy = fundus_core.analyze(retina), fundus_core.analyze(retina, model)
    swapped = fundus_core.analyze(retina, swap=[model, toy_model(tmp_path / "myopia", "01", "classification")])
    assert list(swapped.measurements) == list(plain.measurements)
    assert swapped.measurements["myopia_probability"] != plain.measurements["myopia_probability"]
    assert np.array_equal(swapped.masks["vessels"], toy.masks["vessels"])
    assert np.array_equal(swapped.masks["veins"], plain.masks["veins"])
    with pytest.raises(UserError, match="would both write vessels"):
        fundus_core.analyze(retina, swap=[model, "vessels"])


def test_run_json_says_what_each_model_was_used_for(tmp_path, clinic, model):
    fundus_core.analyze_files(clinic / "0.png", tmp_path / "out", "vessels", swap=model)
    described = json.loads((tmp_path / "out/run.json").read_text())["models"]
    assert [(found["name"], found.get("used_for")) for found in described[:2]] == [
        ("toy", None),
        ("vessels", ["arteries", "veins"]),
    ]


def test_a_list_and_a_data_frame(tmp_path, clinic, model, retina):
    (clinic / "2.png").rename(clinic / "NA")
    (clinic / "3.png").rename(clinic / "007")
    table = fundus_core.analyze_files(clinic, tmp_path / "out", model).table
    assert list(table.index) == ["0.png", "007", "1.png", "NA"]
    results = fundus_core.analyze([retina, clinic / "1.png"], model)
    densities = [result.measurements["vessel_density_percent_of_fov"] for result in results]
    assert densities == pytest.approx(table["vessel_density_percent_of_fov"][["0.png", "1.png"]].tolist(), rel=1e-5)
