import json
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fundus_core import load_dataset, read_mask
from fundus_core.cli.command import exit_status, new_app
from fundus_core.imaging.preprocessing import prepare
from fundus_core.models.folder import ModelFolder, read_arrays
from fundus_core.models.prediction import Predictor
from fundus_core.models.runtime import has_bfloat16
from fundus_core.training.fine_tuning import take_weights
from fundus_core.training.interfaces import Batch
from keras_lmbf import train
from keras_lmbf.evaluate import evaluate
from keras_lmbf.learner import KerasLearner

TRAIN = ["-m", "keras_lmbf.train", "--preset", "fast", "--batch", "4", "--patch", "32"]
# The same, with a checkpoint after nearly every step and without the export.
QUICK = """
from fundus_core.training import loop, run
loop.CHECKPOINT_SECONDS = 0
run.export_in_own_process = lambda folder: None
from keras_lmbf.train import train
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory, python):
    out = tmp_path_factory.mktemp("keras") / "model"
    result = python(*TRAIN, "--steps", 80, "--out", out)
    assert result.returncode == 0, result.stderr
    return out, result


def test_a_trial_run_says_so_and_nothing_else(trained):
    out, result = trained
    assert [line.split()[0] for line in result.stderr.splitlines()] == ["No", "Training:", "Step", "Step", "Saved"]
    assert "generated images" in result.stderr and not result.stdout
    assert ModelFolder.open(out).exported


def test_evaluate_gives_the_same_with_and_without_the_export(trained, tmp_path, python):
    bare = shutil.copytree(trained[0], tmp_path / "bare", ignore=shutil.ignore_patterns("*.onnx"))
    assert "pooled" in python("-m", "keras_lmbf.evaluate", trained[0], "--out", tmp_path).stdout
    both = json.loads((tmp_path / "metrics.json").read_text()), evaluate(bare).metrics
    exported, in_keras = (m["structures"]["vessels"]["model"]["fov"]["pooled"]["f1"]["value"] for m in both)
    assert exported == pytest.approx(in_keras, abs=1e-3)
    assert exported > 0.7


def test_a_killed_run_resumes_to_the_same_weights(trained, tmp_path, python):
    program = QUICK + f"train(out={str(tmp_path)!r}, preset='fast', batch=4, patch=32, steps=80)"
    process = python("-c", program, wait=False)
    while not (tmp_path / "checkpoint.npz").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    process.wait()
    assert "Resuming at step" in python("-c", program).stderr
    np.testing.assert_equal(read_arrays(tmp_path / "weights.npz"), read_arrays(trained[0] / "weights.npz"))


def test_fine_tuning_for_another_task_on_jax(trained, tmp_path, python):
    pytest.importorskip("jax")
    program = QUICK + f"train(out='.', init={str(trained[0])!r}, task='lesions', steps=3, patch=32, learning_rate=1e-6)"
    result = python("-c", program, cwd=tmp_path, KERAS_BACKEND="jax")
    assert "This model is poor" in result.stderr
    first, second = ModelFolder.open(trained[0]), ModelFolder.open(tmp_path)
    assert (second.card.activation, second.card.preset["name"]) == ("sigmoid", "fast") and "jax" in second.card.versions
    np.testing.assert_allclose(second.weights()["stem/kernel"], first.weights()["stem/kernel"], atol=1e-4)
    assert list(evaluate(tmp_path).metrics["structures"]) == list(second.card.classes)


def test_two_devices_share_each_batch(tmp_path, python):
    program = f"""
import tensorflow as tf
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
{QUICK}
train(out={str(tmp_path)!r}, preset="no_mrb", batch=4, patch=32, steps=80)
"""
    result = python("-c", program)
    assert "on the CPU as 2 devices" in result.stderr
    assert ModelFolder.open(tmp_path).card.validation["f1"] > 0.55  # Untrained, it is below 0.3.


def test_a_lone_image_avoids_onednns_reference_convolution(python):
    program = """
from keras_lmbf.tuning import start_keras
start_keras()
import keras, numpy
from keras_lmbf.learner import KerasNetwork
model = keras.Sequential([keras.Input((None, None, 8)), keras.layers.Conv2D(16, 3)])
KerasNetwork(model)(numpy.ones((1, 32, 32, 8), "f"))
"""
    log = python("-c", program, ONEDNN_VERBOSE="1", ONEDNN_MAX_CPU_ISA="AVX2").stdout
    assert ",convolution," in log and ",convolution,ref" not in log


def test_mistakes_get_one_line(tmp_path, save, capsys):
    for sample in load_dataset("generated", None, structures=["vessels"]).train:
        save(tmp_path / "own/images" / sample.name, sample.image)
        save(tmp_path / "own/labels" / sample.name, sample.labels["vessels"].source)
    broken = tmp_path / "own/images/03.png"
    broken.write_bytes(broken.read_bytes()[:3000])
    for arguments, cause in [
        (["--dataset", "drive", "--data", tmp_path / "nowhere"], "is not a folder"),
        (["--dataset", "drive", "--data", tmp_path], "holds no DRIVE images"),
        (["--dataset", "folder", "--data", tmp_path / "own", "--split", "85_15_0"], "03.png: image file is truncated"),
        (["--dataset", "generated", "--minutes", "0"], "above zero"),
        (["--dataset", "generated", "--minutes", "1", "--steps", "1"], "not both"),
        (["--dataset", "generated", "--patch", "50"], "multiple of 32"),
        (["--data", tmp_path], "needs --dataset"),
        (["--preset", "huge"], "Choose from: paper"),
    ]:
        status = exit_status(new_app(train.main), "train", [*map(str, arguments), "--out", str(tmp_path / "model")])
        error = capsys.readouterr().err
        assert (status, error.count("\n")) == (2, 1) and cause in error
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("module", ["keras_lmbf.train", "paddle_omsa.train", "fundus_core.cli.fundus"])
def test_help_loads_nothing_heavy(python, module):
    program = f"import sys, {module}; print([m for m in ('numpy', 'keras', 'paddle') if m in sys.modules])"
    assert python("-c", program).stdout == "[]\n"


def test_the_runtime_fuses_convolutions_that_both_passes_share():
    folder = ModelFolder.open(Path(__file__).parents[1] / "stored/keras_finished")
    graph = Predictor.open(folder).network._compiled((1, 64, 64, 3)).model.get_runtime_model()
    kinds = [node.get_rt_info() for node in graph.get_ops()]
    convolutions = [k["originalLayersNames"].astype(str) for k in kinds if k["layerType"].astype(str) == "Convolution"]
    assert sum("_eq" in names and "batchnorm" in names for names in convolutions) == 2 * 4 * 9  # Passes, MRBs, paths.


def test_own_structures_and_a_point_from_training_to_the_table(tmp_path, own_folder, fundus):
    folder = own_folder(
        lambda masks: {"labels/drusen": masks["soft_exudates"], "labels/optic_disc": masks["optic_disc"]}, 20
    )
    root, rows = folder["data"], ["filename,nerve_x,nerve_y"]
    for i in range(20):
        y, x = np.argwhere(read_mask(root / f"labels/optic_disc/{i}.png")).mean(axis=0)
        rows.append(f"{i}.png,{x},{y}")
        (root / f"labels/{'drusen' if i % 2 else 'optic_disc'}/{i}.png").unlink()
    (root / "points.csv").write_text("\n".join(rows))
    task = ["drusen", "optic_disc", "nerve"]
    model = train.train(**folder, out=tmp_path / "model", task=task, preset="fast", steps=150, patch=64, export=False)
    scores = evaluate(model.path, root).metrics["structures"]
    assert min(scores[name]["model"]["fov"]["pooled"]["f1"]["value"] for name in task[:2]) > 0.7
    assert scores["nerve"]["point"]["scores"]["mean_distance_px"]["value"] < 3
    assert fundus("analyze", root / "images/0.png", "--out", tmp_path / "out", "--model", model.path)[0] == 0
    row = pd.read_csv(tmp_path / "out/results.csv").iloc[0]
    assert row["nerve_x_px"] == pytest.approx(row["optic_disc_centre_x_px"], abs=3) and row["drusen_count"] > 0
    assert (tmp_path / "out/drusen/0.png.png").exists() and not (tmp_path / "out/nerve").exists()


@pytest.mark.parametrize("task", ["vessels", "optic_disc,vessels", "optic_disc"])
def test_only_shared_targets_keep_their_output_weights(task, retina):
    start = ModelFolder.open("vessels")
    card = train.plan_for(train.Arguments("generated", init="vessels", task=task)).card
    learner = KerasLearner(card)
    fresh = learner.weights()["logits/kernel"]
    take_weights(start, card, learner)
    if "vessels" in task:
        inputs = prepare(retina, start.card.preprocessing)[0][None, 300:364, 300:364]
        np.testing.assert_allclose(
            learner.predict(inputs)[..., 1], Predictor.open(start).network(inputs)[..., 0], atol=1e-4
        )
    else:
        assert np.array_equal(learner.weights()["logits/kernel"], fresh)


def test_steps_in_bfloat16_are_validated_in_float32(retina):
    start = ModelFolder.open("vessels")
    inputs = prepare(retina, start.card.preprocessing)[0][None, 300:364, 300:364].repeat(2, axis=0)
    exact, mixed = (
        KerasLearner(replace(start.card, recipe=start.card.recipe | {"bfloat16": flag})) for flag in (False, True)
    )
    assert ("bfloat16" in mixed.device()) == has_bfloat16() and "bfloat16" not in exact.device()
    mixed.set_weights(start.weights())
    before = mixed.predict(inputs)
    mixed.train_on_batch(Batch(inputs, 1 - before, np.ones_like(before)), 0.01)
    exact.set_weights(mixed.weights())
    np.testing.assert_allclose(mixed.predict(inputs), exact.predict(inputs), atol=1e-5)
    assert np.abs(mixed.predict(inputs) - before).max() > 0.01


def test_frozen_batch_norm_stays_as_it_starts_while_the_kernels_learn():
    start = ModelFolder.open("vessels")
    recipe = start.card.recipe | {"frozen_batch_norm": True, "bfloat16": False}
    learner = KerasLearner(replace(start.card, recipe=recipe))
    learner.set_weights(before := start.weights())
    inputs = np.random.default_rng(0).standard_normal((2, 64, 64, 3), np.float32)
    learner.train_on_batch(Batch(inputs, np.ones_like(inputs), np.ones_like(inputs)), 0.01)
    changed = {name for name, values in learner.weights().items() if not np.array_equal(values, before[name])}
    assert "stem/kernel" in changed and not any("_bn" in name for name in changed)
