import csv
import errno
import json
import os
import shutil
import signal
import time
from dataclasses import replace

import cv2
import numpy as np
import pydicom
import pytest
import skimage.data
from PIL import Image

import fundus_core
from fundus_core import read_mask
from fundus_core.analysis import job
from fundus_core.datasets.generated import STRUCTURES
from fundus_core.errors import UnreadableFile
from fundus_core.imaging.preprocessing import prepare, resize
from fundus_core.imaging.settings import Preprocessing
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Predictor
from fundus_core.targets import LESIONS


def table(out):
    with (out / "results.csv").open(encoding="utf-8", newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def made(out):
    return {path: path.stat().st_mtime_ns for path in (out / "vessels").rglob("*.png")}


def test_a_messy_folder(tmp_path, save, retina, analyze):
    root, out = tmp_path / "in", tmp_path / "in/results"
    good = ["left/01.png", "left/01.TIF", "right/01.png", "a.b c.bmp", "眼底.png", "=1+1.png", "<b>,'\".png", "IM0001"]
    for name in good[:-1]:
        save(root / name, retina)
    dicom = pydicom.Dataset()
    dicom.SOPClassUID, dicom.PatientName, dicom.PatientID = "1.2.840.10008.5.1.4.1.1.7", "Secret^Name", "Secret42"
    dicom.set_pixel_data(retina, "RGB", 8)
    dicom.save_as(root / "IM0001", enforce_file_format=True)
    for name in ("Thumbs.db", "._01.jpg", "notes.txt"):
        (root / name).write_text("no image")
    (root / "empty.jpg").touch()
    (root / "cut.png").write_bytes((root / good[0]).read_bytes()[:9000])
    (root / "gone.png").symlink_to(root / "nowhere")
    (root / "left/loop").symlink_to(root)
    save(root / "blank.png", retina * 0)
    save(root / "tiny.png", retina[::20, ::20])
    save(root / "cat.png", skimage.data.chelsea())
    save(root / f"{'x' * 250}.png", retina)
    causes = {"empty.jpg": "empty", "cut.png": "truncated", "gone.png": "No such file", "blank.png": "blank"}
    causes |= {"tiny.png": "too small", "cat.png": "not look like a fundus", f"{'x' * 250}.png": "too long"}

    for _ in range(2):  # The second time, the output lies among the inputs.
        status, _, said = analyze(root, out=out)
        rows = table(out)
        assert status == 1
        assert "8 ok" in said and "7 failed; 3 other files left out" in said
        assert list(rows) == [name.replace("=", "./=") for name in sorted([*good, *causes])]
    for name, cause in causes.items():
        assert rows[name]["status"] == "failed" and cause in rows[name]["message"]
        assert not any(list(rows[name].values())[3:])
    assert len({tuple(row.values())[1:] for row in rows.values() if row["status"] == "ok"}) == 1
    assert {path.relative_to(out / "vessels").as_posix() for path in made(out)} == {f"{name}.png" for name in good}
    mask = np.asarray(Image.open(out / "vessels/left/01.TIF.png"))
    assert mask.shape == retina.shape[:2] and set(np.unique(mask)) == {0, 255}
    assert not any(b"Secret" in path.read_bytes() for path in out.rglob("*") if path.is_file())


def test_no_photograph_is_passed_over_in_silence(tmp_path, save, retina, analyze, monkeypatch):
    save(tmp_path / "in/no extension", retina, format="JPEG")
    save(tmp_path / "in/raw.NEF", retina, format="TIFF")
    save(tmp_path / "in/locked/a.png", retina)
    scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: scandir("nowhere" if str(path).endswith("locked") else path))
    analyze(tmp_path / "in")
    found = {name: row["status"] for name, row in table(tmp_path / "out").items()}
    assert found == {"locked": "failed", "no extension": "ok", "raw.NEF": "failed"}


def test_a_name_that_is_no_utf8(tmp_path, save, retina, analyze):
    save(tmp_path / "in" / os.fsdecode(b"m\xfcller.png"), retina)
    assert analyze(tmp_path / "in")[0] == 0
    assert [row["status"] for row in table(tmp_path / "out").values()] == ["ok"]


def test_every_kind_of_model_at_once(tmp_path, toy_model, clinic, analyze):
    others = [toy_model(tmp_path / "l", LESIONS), toy_model(tmp_path / "d", ["optic_disc"])]
    others += [
        toy_model(tmp_path / "myopia", "01", "classification"),
        toy_model(tmp_path / "grade", "abc", "classification"),
    ]
    assert analyze(clinic, "--probabilities", *(word for other in others for word in ("--model", other)))[0] == 0
    out = tmp_path / "out"
    row = table(out)["0.png"]
    assert all(value for name, value in row.items() if name != "message" and "optic_disc" not in name)
    assert row["message"] == "What was found of the optic disc does not have a disc's size or shape."
    assert [name for name in row if "probability" in name] == [
        *(f"grade_{c}_probability" for c in "abc"),
        "myopia_probability",
    ]
    for structure in STRUCTURES:
        probabilities = np.asarray(Image.open(out / f"probabilities/{structure}/0.png.png"))
        assert np.array_equal(probabilities > 32767, read_mask(out / f"{structure}/0.png.png"))
    described = json.loads((out / "run.json").read_text())["models"]
    assert (described[2]["name"], described[2]["thresholds"]) == ("d", {"optic_disc": 0.5})
    assert len({model["hash"] for model in described}) == 6  # With `quality`.


def test_wrong_calls_write_nothing(tmp_path, clinic, analyze, toy_model, model):
    shutil.copytree(clinic, tmp_path / "other/clinic")
    (tmp_path / "empty").mkdir()
    for arguments, cause in [
        ([tmp_path / "nowhere"], "does not exist"),
        ([tmp_path / "empty"], "No photographs"),
        ([clinic, tmp_path / "other/clinic"], "would both be called clinic/0.png"),
        ([clinic, "--model", model], "would both write vessels"),
        ([clinic, "--model", "vesels"], "no model folder"),
    ]:
        status, _, error = analyze(*arguments)
        assert (status, error.count("\n")) == (2, 1) and cause in error
    assert not (tmp_path / "out").exists()
    assert "both input and output" in analyze(clinic, out=clinic)[2]


def test_several_folders_lead_with_their_names(tmp_path, clinic, analyze):
    analyze(clinic, shutil.copytree(clinic, tmp_path / "second"))
    assert list(table(tmp_path / "out"))[3:5] == ["clinic/3.png", "second/0.png"]


def test_photographs_beside_other_results_are_found(tmp_path, clinic, analyze):
    (tmp_path / "study").mkdir()
    analyze(clinic.rename(tmp_path / "study/clinic"), out=tmp_path / "study")
    analyze(tmp_path)
    assert list(table(tmp_path / "out")) == [f"study/clinic/{i}.png" for i in range(4)]


def test_only_what_changed_is_redone(tmp_path, clinic, analyze, save, retina, toy_model):
    out = tmp_path / "out"
    analyze(clinic)
    before, rows = made(out), table(out)
    times = (clinic / "0.png").stat()
    save(clinic / "0.png", retina // 2)
    os.utime(clinic / "0.png", ns=(times.st_atime_ns, times.st_mtime_ns))
    (out / "vessels/1.png.png").unlink()
    (clinic / "2.png").write_text("ruined")
    analyze(clinic)
    assert {path.name: time == before[path] for path, time in made(out).items()} == {
        "0.png.png": False,
        "1.png.png": False,
        "3.png.png": True,
    }
    assert [table(out)[name] == rows[name] for name in rows] == [False, True, False, True]
    toy_model(tmp_path / "toy", bias=-1)
    analyze(clinic)
    assert table(out)["3.png"] != rows["3.png"]


def test_earlier_results_are_never_lost(tmp_path, clinic, analyze, save, retina):
    out = tmp_path / "out"
    analyze(clinic)
    masks, first = made(out), (out / "results.csv").read_bytes()
    status, _, error = analyze(save(tmp_path / "elsewhere/0.png", retina // 2))
    assert status == 2 and "would replace" in error
    assert analyze(save(tmp_path / "elsewhere/new.png", retina))[0] == 0
    assert (out / "results-earlier-1.csv").read_bytes() == first
    assert masks.items() < made(out).items()
    assert "4 already done" in analyze(clinic.rename(tmp_path / "moved"))[2]
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/report.html").write_text("mine")
    assert analyze(tmp_path / "moved", out=tmp_path / "thesis")[0] == 2


def test_after_a_full_disk(tmp_path, clinic, analyze, monkeypatch):
    write_bytes = job.write_bytes

    def full_at_the_third(path, content):
        if path.name == "2.png.png":
            raise OSError(errno.ENOSPC, "No space left on device")
        write_bytes(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(job, "write_bytes", full_at_the_third)
        status, _, error = analyze(clinic)
    assert (status, error.count("\n")) == (2, 1) and "No space left" in error
    assert analyze(clinic)[0] == analyze(clinic, out=tmp_path / "unbroken")[0] == 0
    assert (tmp_path / "out/results.csv").read_bytes() == (tmp_path / "unbroken/results.csv").read_bytes()


@pytest.fixture
def many(tmp_path, save, retina):
    for i in range(60):
        save(
            tmp_path / f"many/{i:02}.bmp",
            np.roll(retina, i, axis=0) if i < 5 else (retina * (1 - i / 100)).astype(np.uint8),
        )
    return tmp_path / "many"


def wait_for_masks(out, process):
    while len(list(out.glob("vessels/[!.]*"))) < 6:
        assert process.poll() is None
        time.sleep(0.01)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_after_a_kill(tmp_path, many, model, analyze, python, stop):
    out = tmp_path / "out"
    process = python("-m", "fundus_core", "analyze", many, "--out", out, "--model", model, wait=False)
    wait_for_masks(out, process)
    process.send_signal(stop)
    assert process.wait() == (130 if stop == signal.SIGINT else -9)
    first = (out / "vessels/00.bmp.png").stat().st_mtime_ns
    assert analyze(many)[0] == analyze(many, out=tmp_path / "unbroken")[0] == 0
    assert (out / "vessels/00.bmp.png").stat().st_mtime_ns == first
    assert (out / "results.csv").read_bytes() == (tmp_path / "unbroken/results.csv").read_bytes()
    assert not list(out.rglob(".partial*"))


def test_on_a_dask_cluster_that_loses_a_worker(tmp_path, many, model, analyze, python):
    distributed = pytest.importorskip("distributed")
    out = tmp_path / "out"
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        victim = next(iter(client.run(os.getpid).values()))
        address = cluster.scheduler_address
        process = python(
            "-m", "fundus_core", "analyze", many, "--out", out, "--model", model, "--scheduler", address, wait=False
        )
        wait_for_masks(out, process)
        os.kill(victim, signal.SIGKILL)
        assert len(made(out)) < 60
        assert process.wait(120) == 0
    analyze(many, out=tmp_path / "local")
    assert (out / "results.csv").read_bytes() == (tmp_path / "local/results.csv").read_bytes()


def test_the_default_call_needs_no_framework_and_no_connection(tmp_path, python):
    program = """
import sys
events = []
sys.addaudithook(lambda event, _: events.append(event) if event in ("socket.connect", "socket.getaddrinfo") else None)
from fundus_core.cli.fundus import app, exit_status
status = exit_status(app, "fundus", ["analyze", "--out", "out"])
print(status, events, [name for name in ("tensorflow", "keras", "paddle") if name in sys.modules])
"""
    result = python("-c", program, cwd=tmp_path, CI="")
    assert result.stdout == "0 [] []\n"
    assert result.stderr.count("\n") == 1
    assert read_mask(tmp_path / "out/vessels/retina.jpg.png").shape == (1411, 1411)


def test_from_python(tmp_path, clinic, model, analyze, retina):
    analyze(clinic)
    from_file, from_array = fundus_core.analyze(clinic / "0.png", model), fundus_core.analyze(retina / 255, model)
    assert from_file.measurements == from_array.measurements
    assert np.array_equal(from_array.masks["vessels"], read_mask(tmp_path / "out/vessels/0.png.png"))
    assert from_array._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(UnreadableFile, match="fundus"):
        fundus_core.analyze(skimage.data.coffee(), model)
    with pytest.raises(UnreadableFile, match="BGR"):
        fundus_core.analyze(retina[..., ::-1], model)
    with pytest.raises(UnreadableFile, match="more than one photograph"):
        fundus_core.analyze(np.hstack([retina, retina]), model, fundus_check=False)
    assert fundus_core.analyze(skimage.data.coffee(), model, fundus_check=False).masks["vessels"].shape == (400, 600)


def test_tta_turns_each_flip_back_before_averaging(model, retina):
    pixels, frame = prepare(retina, Preprocessing("fov_box", (64, 64), "unit"))
    card = ModelFolder.open(model).card
    from_the_left = Predictor(card, lambda batch: np.roll(batch[..., :1], 1, axis=2))
    both_sides = (np.roll(pixels[..., :1], 1, axis=1) + np.roll(pixels[..., :1], -1, axis=1)) / 2
    np.testing.assert_allclose(from_the_left.segment_prepared(pixels, frame, tta=True).output, both_sides, atol=1e-6)


def test_burned_in_text_stays_out_of_the_overlay(model, retina):
    labelled = cv2.putText(retina.copy(), "DOE", (4, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 1)
    assert np.array_equal(fundus_core.analyze(labelled, model).overlay(), fundus_core.analyze(retina, model).overlay())


@pytest.mark.parametrize(("side", "border"), [(600, 0), (4000, 0), (1411, 500)])
def test_the_shipped_model_sees_the_same_vessels_at_any_size(side, border):
    retina = skimage.data.retina()
    resized = cv2.resize(retina, (side, side), interpolation=cv2.INTER_AREA if side < 1411 else cv2.INTER_CUBIC)
    plain = fundus_core.analyze(retina, "vessels")
    other = fundus_core.analyze(np.pad(resized, ((0, 0), (border, border), (0, 0))), "vessels")
    mask = cv2.resize(other.masks["vessels"][:, border : border + side].astype(np.float32), (1411, 1411)) >= 0.5
    assert 2 * (mask & plain.masks["vessels"]).sum() / (mask.sum() + plain.masks["vessels"].sum()) > 0.92
    assert 10 < plain.measurements["vessel_density_percent_of_fov"] < 20
    expected = plain.measurements | {"fov_diameter_px": plain.measurements["fov_diameter_px"] * side / 1411}
    assert other.measurements == pytest.approx(expected, rel=0.07)


def test_of_two_discs_the_one_with_more_probability_stays(toy_model, tmp_path):
    picture = np.full((256, 256, 3), (200, 120, 60), np.uint8)
    for centre, radius in (((80, 128), 14), ((176, 128), 6)):
        cv2.circle(picture, centre, radius, (200, 20, 60), -1)
    found = {
        name: fundus_core.analyze(picture, toy_model(tmp_path / name, [name], size=256), fundus_check=False).masks[name]
        for name in ("vessels", "optic_disc")
    }
    assert found["vessels"][128, [80, 176]].all()
    assert found["optic_disc"][128, 80] and not found["optic_disc"][:, 128:].any()


def test_lesions_need_evidence_and_keep_away_from_the_rim(tmp_path, toy_model, retina):
    card = replace(ModelFolder.open(toy_model(tmp_path / "toy", LESIONS)).card, least_evidence=0.7)
    pixels, frame = prepare(retina, Preprocessing("fov", (256, 256), "unit"))

    def marked(*spots):
        output = np.zeros((1, 256, 256, 4), np.float32)
        for x, y, height in spots:
            output[0, y : y + 2, x : x + 2, 2] = height
        mask = Predictor(card, lambda _: output.copy()).segment_prepared(pixels, frame).mask("hard_exudates")
        return cv2.connectedComponents(mask.view(np.uint8))[0] - 1

    sure = (60, 100, 0.95), (120, 100, 0.9), (180, 160, 0.8)
    assert marked(*sure, (100, 200, 0.6), (1, 128, 1)) == 4
    assert marked(sure[0], (120, 100, 0.6), (1, 128, 1), (253, 128, 1)) == 0


@pytest.mark.parametrize(("red", "shown"), [(0.2, False), (0.4, True)])
def test_bright_spots_need_support_from_a_group_of_red_lesions(tmp_path, toy_model, retina, red, shown):
    card = ModelFolder.open(toy_model(tmp_path / "toy", LESIONS)).card
    card = replace(card, least_evidence=0.6, evidence_groups=(LESIONS, LESIONS[:2]))
    output = np.zeros((1, 256, 256, 4), np.float32)
    output[0, 100, 60:200:60, 2], output[0, 160, 60:200:60, 1] = 0.9, red
    prepared = prepare(retina, Preprocessing("fov", (256, 256), "unit"))
    assert Predictor(card, lambda _: output).segment_prepared(*prepared).mask("hard_exudates").any() == shown


@pytest.mark.parametrize(("side", "resolved"), [(400, False), (600, True)])
def test_a_small_photograph_gets_no_count_of_microaneurysms(tmp_path, toy_model, side, resolved):
    folder = toy_model(tmp_path / "toy", LESIONS[::-1], bias=0)
    replace(ModelFolder.open(folder).card, least_evidence=0.5).write(folder / "card.json")
    result = fundus_core.analyze(resize(skimage.data.retina(), (side, side)), folder, fundus_check=False)
    assert result.masks["microaneurysms"].any() == resolved and result.measurements["haemorrhages_count"]
    assert (result.measurements["microaneurysms_count"] is None) != resolved
    assert ("cannot show microaneurysms" in result.message) != resolved
