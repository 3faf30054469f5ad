import csv
import json
import shutil
import socket
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fundus_core import load_dataset, score
from fundus_core.datasets.generated import draw_fundus
from fundus_core.errors import UserError
from fundus_core.metrics.calibration import best_logit_scale
from fundus_core.metrics.classification import log_loss
from fundus_core.models.folder import ModelFolder
from fundus_core.training import loop, run
from fundus_core.training.interfaces import Batch
from paddle_omsa import learner
from paddle_omsa.evaluate import evaluate
from paddle_omsa.presets import PRESETS, ablated
from paddle_omsa.train import train

SMALL = ["--preset", "small", "--batch", "8"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory, python):
    out = tmp_path_factory.mktemp("paddle") / "myopia"
    result = python("-m", "paddle_omsa.train", *SMALL, "--out", out)
    assert result.returncode == 0, result.stderr
    return out, result


@pytest.fixture
def no_export(monkeypatch):
    monkeypatch.setattr(run, "export_in_own_process", lambda folder: None)


def test_a_trial_run_says_so_and_nothing_else(trained):
    out, result = trained
    assert [line.split()[0] for line in result.stderr.splitlines()] == ["No", "Training:", "Step", "Step", "Saved"]
    assert not result.stdout and ModelFolder.open(out).exported


def test_evaluate_score_and_analyze_agree(trained, tmp_path, save, fundus):
    evaluation = evaluate(trained[0], out=tmp_path)
    assert evaluation.metrics["scores"]["auc"]["value"] > 0.95
    assert {"confusion_matrix.png", "roc.png", "tsne.png", "grad_cam.png"} < {path.name for path in tmp_path.iterdir()}
    dataset = load_dataset("generated", None)
    places = pd.read_csv(tmp_path / "tsne.csv", index_col="file", dtype=str)
    assert places["class"].to_dict() == {sample.name: dataset.classes[sample.class_index] for sample in dataset.test}
    for sample in dataset.test:
        save(tmp_path / "in" / sample.name, sample.image)
    options = ["--model", trained[0], "--no-fundus-check"]  # Drawn eyes do not pass as photographs.
    assert fundus("analyze", tmp_path / "in", "--out", tmp_path / "out", *options)[0] == 0
    risks = pd.read_csv(tmp_path / "predictions.csv")["risk"]
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out/results.csv")["myopia_probability"], risks, atol=1e-3)
    assert (
        score(tmp_path / "out/results.csv", "generated", None).metrics["confusion_matrix"]
        == evaluation.metrics["confusion_matrix"]
    )


def test_the_calibration_is_in_the_weights(trained, tmp_path):
    evaluate(trained[0], part="validation", out=tmp_path)
    risks = pd.read_csv(tmp_path / "predictions.csv")["risk"].to_numpy()
    labels = np.array([sample.class_index for sample in load_dataset("generated", None).validation])
    probabilities = np.column_stack([1 - risks, risks])
    assert log_loss(labels, probabilities) == pytest.approx(
        ModelFolder.open(trained[0]).card.validation["loss"], abs=1e-3
    )
    assert best_logit_scale(labels, probabilities) == pytest.approx(1, abs=0.01)


def test_a_submission_needs_no_labels(trained, tmp_path, save):
    for i in (1, 2):
        save(tmp_path / f"PALM-Testing400-Images/T000{i}.jpg", draw_fundus(100 + i, myopic=i == 2)[0])
    with pytest.raises(UserError, match="test labels of palm are missing"):
        evaluate(trained[0], tmp_path, dataset="palm")
    evaluate(trained[0], tmp_path, dataset="palm", submission=tmp_path / "submission.csv")
    heading, healthy, myopic = csv.reader((tmp_path / "submission.csv").read_text().splitlines())
    assert (heading, healthy[0]) == (["FileName", "PM Risk"], "T0001.jpg")
    assert float(healthy[1]) < 0.5 < float(myopic[1])


def test_a_failed_export_costs_no_model(tmp_path, monkeypatch, capsys):
    (tmp_path / "paddle2onnx.py").write_text("import os; os.abort()")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    train(out=tmp_path / "model", preset="small", steps=2, batch=4)
    assert f"Try again with: python -m paddle_omsa.export {tmp_path / 'model'}" in capsys.readouterr().err
    assert evaluate(tmp_path / "model").metrics["protocol"]["images"] == 16


def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch, no_export, capsys):
    settings = {"preset": "mobilenet_v2", "steps": 6, "batch": 2, "size": 32}  # It has dropout.
    unbroken = train(out=tmp_path / "unbroken", **settings).weights()
    step = learner.PaddleLearner.train_on_batch
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(
            learner.PaddleLearner, "train_on_batch", lambda self, *batch: step(self, *batch) + 0 / (4 - self._steps)
        )
        train(out=tmp_path / "broken", **settings)
    np.testing.assert_equal(train(out=tmp_path / "broken", **settings).weights(), unbroken)
    assert "Resuming at step" in capsys.readouterr().err


def test_a_batch_in_parts_gives_the_whole_batchs_step(trained, monkeypatch):
    preset = ablated(PRESETS["small"], "model2")
    card = replace(ModelFolder.open(trained[0]).card, preset=vars(preset))
    pair = np.random.default_rng(0).normal(size=(2, 64, 64, 3)).astype(np.float32)
    # Every part holds the same two images, so BatchNorm sees the same statistics either way.
    inputs, labels, moments = np.tile(pair, (3, 1, 1, 1)), np.array([0, 1, 1, 1, 0, 0]), []
    for pixels in (10**9, 2 * 64 * 64):
        monkeypatch.setattr(learner, "PIXELS_AT_ONCE", pixels)
        student = learner.PaddleLearner(card)
        student.train_on_batch(Batch(inputs, np.eye(2, dtype="f")[labels], np.ones(6, "f")), 1e-3)
        moments.append(
            np.concatenate([a.ravel() for name, a in student.optimiser_state().items() if "moment1" in name])
        )
    np.testing.assert_allclose(*moments, atol=1e-3 * np.abs(moments[0]).max())


def test_two_processes_train_one_model(tmp_path, python):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        master = f"127.0.0.1:{probe.getsockname()[1]}"
    launch = ["-m", "paddle.distributed.launch", "--nproc_per_node", 2, "--host", "127.0.0.1", "--master", master]
    result = python(
        *launch, sys.executable, "-m", "paddle_omsa.train", *SMALL, "--minutes", 0.1, "--out", "model", cwd=tmp_path
    )
    assert result.returncode == 0, result.stdout[-2000:]
    assert ModelFolder.open(tmp_path / "model").card.validation["auc"] > 0.9
    assert ["Saved" in (tmp_path / f"log/workerlog.{rank}").read_text() for rank in (0, 1)] == [True, False]


def test_cropping_to_vessel_masks_with_the_papers_recipe(tmp_path, save, no_export):
    for i in range(64):
        save(tmp_path / f"masks/{i:02}_mask.png", draw_fundus(i, myopic=bool(i % 2))[1]["vessels"])
    folder = train(out=tmp_path / "model", preset="small", recipe="paper", steps=2, vessel_masks=tmp_path / "masks")
    assert (folder.card.preprocessing.region, folder.card.preprocessing.gamma, folder.card.seed) == (
        "vessel_box",
        0.8,
        42,
    )
    with pytest.raises(UserError, match="--vessel-masks"):
        evaluate(folder.path)
    assert evaluate(folder.path, vessel_masks=tmp_path / "masks").metrics["protocol"]["images"] == 16


def test_another_folders_labels_are_matched_by_name(trained, tmp_path, save):
    for i in range(6):
        save(tmp_path / f"only/1/{i}.png", draw_fundus(200 + i, myopic=True)[0])
    found = evaluate(trained[0], tmp_path / "only", dataset="folder", split="0_0_100", out=tmp_path / "out")
    assert found.metrics["confusion_matrix"] == [[0, 0], [0, 6]]
    shutil.move(tmp_path / "only/1", tmp_path / "only/glaucoma")
    with pytest.raises(UserError, match="but not glaucoma"):
        evaluate(trained[0], tmp_path / "only", dataset="folder", split="0_0_100")


def test_without_paddle_the_command_names_the_install_line(python):
    program = (
        "import sys, runpy; sys.modules['paddle'] = None; runpy.run_module('paddle_omsa.train', run_name='__main__')"
    )
    result = python("-c", program)
    assert result.returncode == 2 and 'pip install ".[paddle]"' in result.stderr


def test_a_classifier_without_an_export_runs_in_analyze(trained, tmp_path, clinic, fundus):
    bare = shutil.copytree(trained[0], tmp_path / "myopia", ignore=shutil.ignore_patterns("*.onnx"))
    for i, model in enumerate((trained[0], bare)):
        assert fundus("analyze", clinic, "--out", tmp_path / str(i), "--model", model)[0] == 0
    np.testing.assert_allclose(
        *(pd.read_csv(tmp_path / f"{i}/results.csv")["myopia_probability"] for i in "01"), atol=1e-3
    )
    assert json.loads((tmp_path / "1/run.json").read_text())["models"][0]["positive_class"] == "1"
    assert "that the class is '1' and not" in (tmp_path / "1/report.html").read_text()


def test_left_and_right_can_be_learned(tmp_path, save):
    for i in range(64):
        picture, masks = draw_fundus(i, 64)
        save(tmp_path / f"eyes/{'left' if masks['optic_disc'][:, :32].any() else 'right'} eye/{i}.png", picture)
    flags = {"preset": "small", "size": 64, "steps": 80, "batch": 8, "export": False}
    model = train("folder", tmp_path / "eyes", tmp_path / "model", positive="left eye", **flags)
    assert model.card.classes == ("right eye", "left eye")
    assert evaluate(model.path, tmp_path / "eyes").metrics["scores"]["auc"]["value"] > 0.9


def test_a_student_of_a_classifier_and_copies_across_folders(trained, tmp_path, save, capsys):
    for i in range(200, 240):
        picture = draw_fundus(i, myopic=bool(i % 2))[0]
        save(
            tmp_path / (f"own/{'train' if i < 204 else 'val'}/{i % 2}/{i}.png" if i < 212 else f"more/{i}.png"), picture
        )
    save(tmp_path / "own/train/0/copy.jpg", draw_fundus(210)[0], quality=90)
    flags = {"preset": "small", "size": 64, "steps": 30, "batch": 8, "export": False}
    card = train(
        "folder", tmp_path / "own", tmp_path / "m", teacher=trained[0], unlabelled=tmp_path / "more", **flags
    ).card
    assert "copy.jpg" in capsys.readouterr().err and card.validation["auc"] > 0.9
    assert len(card.trained_on) == 4 + 28 + len(ModelFolder.open(trained[0]).card.trained_on)
