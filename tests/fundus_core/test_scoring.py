import json
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest

from fundus_core import load_dataset, read_image, score
from fundus_core.errors import UserError
from fundus_core.imaging.fov_detection import detect_fov
from fundus_core.imaging.identity import Identity, Known
from fundus_core.metrics.segmentation import SegmentationScores, tally
from fundus_core.models.card import Card
from keras_lmbf.evaluate import evaluate


def test_drives_second_observer(data, fundus, tmp_path):
    drive = data("DRIVE")
    status, printed, _ = fundus(
        "score", drive / "test/2nd_manual", "--dataset", "drive", "--data", drive, "--out", tmp_path
    )
    found = json.loads((tmp_path / "metrics.json").read_text())["structures"]["vessels"]
    assert status == 0
    assert found["model"] == found["second_observer"]
    assert found["model"]["fov"]["counts"] == {"tp": 447_468, "fp": 109_064, "fn": 130_181, "tn": 3_851_430}
    everywhere = found["model"]["all_pixels"]["pooled"]
    assert [everywhere[name]["value"] for name in ("accuracy", "specificity")] == pytest.approx(
        [0.9637, 0.9819], abs=5e-5
    )
    assert all(text in printed for text in ("0.7891", "0.9473", "inside the FOV", "native size", "second observer"))
    assert len(list((tmp_path / "overlays/vessels").iterdir())) == 20


def test_palms_known_answer(data, tmp_path):
    known = data("PALM") / "known-answer"
    (tmp_path / "labels.csv").write_bytes((known / "test_labels.csv").read_bytes())
    for name in pd.read_csv(known / "test_labels.csv")["imgName"]:
        (tmp_path / name).touch()
    scores = score(known / "submission.csv", "palm", tmp_path).metrics["scores"]
    assert (scores["auc"]["value"], scores["accuracy"]["value"]) == pytest.approx((0.99877, 0.9825), abs=5e-6)


@pytest.mark.parametrize("form", ["8-bit", "16-bit", "npy"])
def test_probability_maps_are_ranked_and_thresholded(tmp_path, save, form):
    for sample in load_dataset("generated", None, structures=["vessels"]).test:
        probabilities = 0.3 * sample.labels["vessels"].source + np.random.default_rng(0).uniform(0, 0.1, (128, 128))
        if form == "npy":
            np.save(tmp_path / f"{sample.name[:2]}_prob.npy", probabilities)
        else:
            kind = np.uint8 if form == "8-bit" else np.uint16
            save(tmp_path / f"{sample.name}.png", (probabilities * np.iinfo(kind).max).astype(kind))
    for threshold, f1 in [(0.2, 1), (0.5, 0)]:
        pooled = score(tmp_path, "generated", None, threshold=threshold).metrics["structures"]["vessels"]["model"][
            "fov"
        ]["pooled"]
        assert (pooled["auc"]["value"], pooled["f1"]["value"]) == (1, f1)


@pytest.mark.parametrize("spelling", ["0.9", '"0,9"', "90%", "9E-1"])
def test_risks_in_any_spelling(tmp_path, spelling):
    rows = [f"{i},{spelling if i % 2 else 0}" for i in range(48, 64)]
    (tmp_path / "risks.csv").write_text("\n".join(["FileName,PM Risk", *rows]))
    assert score(tmp_path / "risks.csv", "generated", None).metrics["scores"]["calibration_error"][
        "value"
    ] == pytest.approx(0.05)


def test_mistakes_get_one_line(fundus, tmp_path, save):
    save(tmp_path / "few/10.png", np.zeros((128, 128), np.uint8))
    for i in range(10, 14):
        save(tmp_path / f"small/{i}.png", np.zeros((64, 64), np.uint8))
        save(tmp_path / f"broken/{i}.png", np.zeros((128, 128), np.uint8)).write_text("text")
    (tmp_path / "risks.csv").write_text("name,risk\n" + "".join(f"{i},{i}\n" for i in range(64)))
    for arguments, cause in [
        (["few", "--dataset", "generated"], "No prediction in"),
        (["small", "--dataset", "generated"], "is 64×64"),
        (["broken", "--dataset", "generated"], "Cannot read"),
        (["risks.csv", "--dataset", "generated"], "'48' is no probability"),
        (["nowhere", "--dataset", "generated"], "does not exist"),
        (["few", "--dataset", "drive", "--data", tmp_path], "holds no DRIVE images"),
        (["few", "--dataset", "drive"], "needs --data"),
        (["few", "--dataset", "dirve"], "Choose from: drive"),
        (["few"], "--dataset"),
    ]:
        status, printed, error = fundus("score", tmp_path / arguments[0], *arguments[1:])
        assert (status, printed, error.count("\n")) == (2, "", 1)
        assert cause in error


def test_evaluate_and_score_agree_with_analyze(tmp_path, toy_model, save, fundus):
    model = toy_model(tmp_path / "model")
    for sample in load_dataset("generated", None, structures=["vessels"]).test:
        save(tmp_path / "in" / sample.name, sample.image)
    assert fundus("analyze", tmp_path / "in", "--out", tmp_path / "out", "--model", model)[0] == 0
    evaluated, scored = evaluate(model), score(tmp_path / "out", "generated", None)
    counts = [result.metrics["structures"]["vessels"]["model"]["fov"]["counts"] for result in (evaluated, scored)]
    assert counts[0] == counts[1] and counts[0]["tp"] > 500
    assert {"metrics.json", "roc.png", "precision_recall.png"} < {
        p.name for p in (model / "evaluation/generated-test").iterdir()
    }


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("field", ["trained_on", "validated_on"])
def test_a_test_set_that_the_model_has_seen_is_refused(tmp_path, toy_model, field, exact):
    seen = load_dataset("generated", None, structures=["vessels"]).test[1]
    card = toy_model(tmp_path) / "card.json"
    copy = seen.image if exact else cv2.imdecode(cv2.imencode(".jpg", cv2.resize(seen.image, (500, 500)))[1], 1)
    pixels, signature = Identity.of(copy, detect_fov(copy))
    replace(Card.read(card), **{field: (pixels,)}, signatures={} if exact else {pixels: signature}).write(card)
    with pytest.raises(UserError, match=r"learned from 1 of these test images \(11\.png\)"):
        evaluate(tmp_path)
    assert not (tmp_path / "evaluation").exists()


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_a_turned_copy_is_known_and_another_eye_is_not(retina, quarters, mirrored):
    def identity(image):
        return Identity.of(image := np.ascontiguousarray(image), detect_fov(image))

    def turned(image):
        return identity(np.rot90(image[:, ::-1] if mirrored else image, quarters))

    known = Known([identity(retina[20:-20])])
    assert turned(cv2.resize(retina[20:-20], None, fx=0.9, fy=0.9)) in known
    assert turned(load_dataset("generated", None, structures=["vessels"]).test[0].image) not in known


@pytest.mark.parametrize("form", ["three levels", "8 bits in 16", "a faint map among others", "white background"])
def test_predictions_are_read_as_training_reads_masks(tmp_path, save, form):
    for i, sample in enumerate(load_dataset("generated", None, structures=["vessels"]).test):
        truth, noise = sample.labels["vessels"].source, np.random.default_rng(0).integers(50, size=(128, 128))
        levels = {
            "three levels": (truth * (120 + 120 * (noise > 25))).astype(np.uint8),
            "8 bits in 16": (truth * 200 + noise).astype(np.uint16),
            "a faint map among others": (truth * (60000 if i else 200) + noise).astype(np.uint16),
            "white background": ~truth,
        }[form]
        save(tmp_path / sample.name, levels)
    if form == "white background":
        with pytest.raises(UserError, match="invert it"):
            score(tmp_path, "generated", None)
    else:
        found = score(tmp_path, "generated", None).metrics["structures"]["vessels"]["model"]["fov"]["per_image"]
        assert [image["f1"] for image in found.values()] == [0 if "faint" in form else 1, 1, 1, 1]


def test_an_incomplete_public_set_is_named_as_such(tmp_path, save):
    for i, sample in zip((1, 2, 21, 22), load_dataset("generated", None, structures=["vessels"]).test, strict=True):
        save(tmp_path / f"drive/{i:02}_{'test' if i < 21 else 'training'}.tif", sample.image)
        save(tmp_path / f"drive/manual/{i:02}_manual1.gif", sample.labels["vessels"].source)
    evaluation = score(tmp_path / "drive/manual", "drive", tmp_path / "drive")
    assert evaluation.metrics["protocol"]["split"] == "official (incomplete: 4 of 40 images)"
    assert "incomplete: 4 of 40 images" in evaluation.text


def test_intervals_resample_patients():
    rng, everywhere = np.random.default_rng(0), np.ones((20, 20), bool)
    eyes = [tally(rng.random((20, 20)) < share, everywhere, everywhere) for share in np.linspace(0.1, 0.9, 6)]
    once, repeated = SegmentationScores(), SegmentationScores()
    for patient, eye in enumerate(eyes):
        once.add(str(patient), eye)
        for visit in range(5):
            repeated.add(f"{patient}-{visit}", eye, str(patient))
    for kind in ("pooled", "per_image_mean"):
        assert repeated.report("fov")[kind]["f1"] == pytest.approx(once.report("fov")[kind]["f1"])


def test_error_overlays_show_nothing_outside_the_fov(tmp_path, save):
    sample = load_dataset("generated", None, structures=["vessels"]).test[0]
    save(tmp_path / "images/a.png", np.pad(sample.image, ((0, 20), (0, 0), (0, 0)), constant_values=255))
    save(tmp_path / "labels/a.png", np.pad(sample.labels["vessels"].source, ((0, 20), (0, 0))))
    score(tmp_path / "labels", "folder", tmp_path, split="0_0_100", out=tmp_path / "out")
    overlay = read_image(tmp_path / "out/overlays/vessels/a.png.png")
    assert overlay[:128].any() and not overlay[128:].any()
