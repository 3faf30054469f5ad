"""Nothing of the user's is lost."""

import csv
import errno
import json
import os
import shutil

import numpy as np
import pytest

from fundus_core.analysis import job
from fundus_core.analysis.result_folder import ResultFolder


def table(path):
    return {row["file"]: row for row in csv.DictReader(path.read_text("utf-8").splitlines())}


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_users_own_masks_are_kept(tmp_path, save, retina, analyze):
    study = tmp_path / "study"
    save(study / "images/a.png", retina)
    (study / "images/bad.png").write_text("no image")
    for name in ("vessels/a.png.png", "vessels/bad.png.png", "optic_disc/a.png.png", "vessels/.partial-notes.png"):
        save(study / name, np.eye(400, dtype=bool))
    before = contents(study)
    for options in ([], ["--probabilities"], []):
        analyze(study / "images", *options, out=study)
        assert before.items() < contents(study).items()
        row = table(study / "results.csv")["a.png"]
        assert row["status"] == "ok" and "Your own vessels/a.png.png was kept" in row["message"]


def test_a_corrected_mask_is_kept_until_the_user_deletes_it(tmp_path, clinic, analyze, save, retina):
    analyze(clinic)
    mask = tmp_path / "out/vessels/0.png.png"
    ours, corrected = mask.read_bytes(), save(mask, np.eye(400, dtype=bool)).read_bytes()
    for options in ([], ["--tta"], []):
        analyze(clinic, *options)
        assert mask.read_bytes() == corrected
        assert [bool(row["message"]) for row in table(tmp_path / "out/results.csv").values()] == [1, 0, 0, 0]
    mask.unlink()
    analyze(clinic)
    assert mask.read_bytes() == ours


def test_another_patients_photograph_of_the_same_name(tmp_path, save, retina, analyze):
    out = tmp_path / "out"
    analyze(save(tmp_path / "monday/IMG_0001.png", retina).parent)
    monday = contents(out)
    (tmp_path / "monday").rename(tmp_path / "archive")
    status, _, error = analyze(save(tmp_path / "tuesday/IMG_0001.png", retina[::-1]).parent)
    assert status == 2 and "would replace" in error and contents(out) == monday
    # At the same path it may be an edit, so it is analysed, and the first results move aside.
    assert analyze((tmp_path / "tuesday").rename(tmp_path / "monday"))[0] == 0
    now = contents(out)
    assert now["results-earlier-1/vessels/IMG_0001.png.png"] == monday["vessels/IMG_0001.png.png"]
    assert now["results-earlier-1.csv"] == monday["results.csv"] != now["results.csv"]


def test_other_models_or_options_move_the_earlier_results_aside(tmp_path, clinic, analyze, fundus, toy_model):
    out = tmp_path / "out"
    analyze(clinic, "--probabilities")
    first = contents(out)
    analyze(clinic, "--probabilities")
    assert contents(out) == first
    fundus("analyze", clinic / "0.png", "--out", out, "--model", toy_model(tmp_path / "disc", ["optic_disc"]))
    now = contents(out)
    assert (now["results-earlier-1.csv"], now["results-earlier-1.json"]) == (first["results.csv"], first["run.json"])
    assert all(now[f"results-earlier-1/{path}"] == first[path] for path in first if path.endswith((".png", ".jpg")))
    assert not (out / "vessels").exists() and os.listdir(out / "overlays") == ["0.png.jpg"]


@pytest.mark.parametrize("name", ["results.csv", "run.json", "report.html"])
def test_a_table_or_report_that_is_not_ours(tmp_path, clinic, analyze, name):
    analyze(clinic)
    (tmp_path / "out" / name).write_text("my notes")
    analyze(clinic)
    assert b"my notes" in contents(tmp_path / "out").values()
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis" / name).write_text("mine")
    assert analyze(clinic, out=tmp_path / "thesis")[0] == 2
    assert contents(tmp_path / "thesis") == {name: b"mine"}


def test_a_second_analysis_is_refused(tmp_path, clinic, model, python):
    with ResultFolder.claim(tmp_path / "out"):
        result = python("-m", "fundus_core", "analyze", clinic, "--out", tmp_path / "out", "--model", model)
    assert result.returncode == 2 and "Another command is writing" in result.stderr
    assert not contents(tmp_path / "out")


@pytest.mark.parametrize("with_records", [True, False])
def test_photographs_inside_the_result_folder_are_analysed(tmp_path, clinic, analyze, save, retina, with_records):
    out = clinic / "left"
    for name in ("a.png", "vessels/b.png"):
        save(out / name, retina)
    for options in ([], ["--tta"], []):
        assert analyze(clinic, *options, out=out)[0] == 0
        assert list(table(out / "results.csv"))[4:] == ["left/a.png", "left/vessels/b.png"]
        if not with_records:
            shutil.rmtree(out / ".fundus-records")


def test_odd_paths_cost_one_row_each(tmp_path, clinic, analyze, monkeypatch):
    (clinic / "loop.jpg").symlink_to("loop.jpg")
    os.mkfifo(clinic / "pipe.jpg")
    write_bytes = job.write_bytes

    def as_on_windows(path, content):
        if path.name == "2.png.png":
            raise FileNotFoundError(errno.ENOENT, "No such file or directory")
        write_bytes(path, content)

    monkeypatch.setattr(job, "write_bytes", as_on_windows)
    for inputs in ([clinic], sorted(clinic.iterdir())):
        assert analyze(*inputs)[0] == 1
        failed = {name: row["message"] for name, row in table(tmp_path / "out/results.csv").items() if row["message"]}
        assert list(failed) == ["2.png", "loop.jpg", "pipe.jpg"]
        assert "too long" in failed["2.png"] and "pipe" in failed["pipe.jpg"]
    assert not (tmp_path / "out/overlays/2.png.jpg").exists()


def test_a_record_cannot_name_files_elsewhere(tmp_path, clinic, analyze):
    analyze(clinic)
    for path in (tmp_path / "out/.fundus-records").glob("?" * 16 + ".json"):
        files = {"../clinic/0.png": (clinic / "0.png").stat().st_size}
        path.write_text(json.dumps(json.loads(path.read_text()) | {"files": files}))
    assert analyze(clinic, "--tta")[0] == 0 and (clinic / "0.png").exists()
