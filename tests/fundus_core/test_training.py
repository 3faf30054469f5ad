"""The training run, driven by a learner small enough to need no framework."""

import json
from dataclasses import replace

import cv2
import numpy as np
import onnx
import pandas as pd
import pytest

from fundus_core import load_dataset
from fundus_core.datasets.samples import Sample
from fundus_core.errors import RunFailed, UserError
from fundus_core.files.hashes import pixel_hash
from fundus_core.files.images import read_image, write_png
from fundus_core.imaging.grafting import graft
from fundus_core.imaging.settings import Augmentation
from fundus_core.models.export import export_checked
from fundus_core.models.folder import ModelFolder
from fundus_core.models.runtime import OnnxNetwork
from fundus_core.tasks import SEGMENTATION_TASKS
from fundus_core.training import loop
from fundus_core.training import run as running
from fundus_core.training.choices import chosen_healthy
from fundus_core.training.roles import Learner
from fundus_core.training.segmentation import SegmentationCourse
from keras_lmbf.presets import Preset
from keras_lmbf.recipes import recipe_for


class PixelLearner(Learner):
    """Logistic regression on a pixel's colour, with momentum. `mishap(learner)` runs before each step."""

    def __init__(self, mishap=lambda learner: None):
        self.w, self.velocity, self.rates, self.mishap = np.zeros(4), np.zeros(4), [], mishap

    def predict(self, inputs):
        return (1 / (1 + np.exp(-(inputs @ self.w[:3] + self.w[3]))))[..., None].astype(np.float32)

    def train_on_batch(self, inputs, targets, learning_rate):
        self.mishap(self)
        self.rates.append(learning_rate)
        error = self.predict(inputs) - targets
        self.velocity = 0.9 * self.velocity + np.append((error * inputs).mean(axis=(0, 1, 2)), error.mean())
        self.w = self.w - 30 * learning_rate * self.velocity
        return float(np.abs(error).mean())

    def weights(self):
        return {"w": self.w}

    def set_weights(self, weights):
        self.w = weights["w"]

    def optimiser_state(self):
        return {"velocity": self.velocity}

    def set_optimiser_state(self, state):
        self.velocity = state["velocity"]

    def versions(self):
        return {}


def request(out, task="vessels", recipe="tuned", **changes):
    plain = running.Request(
        package="keras_lmbf",
        task=task,
        datasets=[load_dataset("generated", None, structures=SEGMENTATION_TASKS[task])],
        preset=Preset("pixel"),
        recipe=replace(recipe_for(recipe, task, "generated"), validations=3),
        out=out,
        minutes=None,
        steps=30,
        seed=0,
        init=None,
    )
    return replace(plain, **changes)


@pytest.fixture
def train(monkeypatch):
    monkeypatch.setattr(running, "export_in_own_process", lambda folder: None)
    return lambda out, learner=None, **changes: running.run(
        request(out, **changes), lambda card: learner or PixelLearner()
    )


def at_step(step, action):
    return lambda learner: action(learner) if len(learner.rates) == step else None


def interrupt(learner):
    raise KeyboardInterrupt


def test_a_run_leaves_a_whole_model_folder(tmp_path, train):
    card = train(tmp_path).card
    history = pd.read_csv(tmp_path / "history.csv")
    assert {path.name for path in tmp_path.iterdir()} == {"card.json", "weights.npz", "history.csv", "history.png"}
    assert history["step"].tolist() == [10, 20, 30]
    assert card.validation["f1"] == pytest.approx(history["validation_f1"].max(), abs=1e-5)
    assert card.validation["f1"] > 0.5
    assert (card.steps, len(card.trained_on), len(card.validated_on)) == (30, 8, 2)


def test_the_seed_decides_the_result(tmp_path, train):
    first, again, other = (train(tmp_path / str(i), seed=seed).weights()["w"] for i, seed in enumerate([1, 1, 2]))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_resumed_run_equals_an_unbroken_one(tmp_path, train, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken", PixelLearner(at_step(17, interrupt)))
    with pytest.raises(UserError, match="has not finished"):
        ModelFolder.open(tmp_path / "broken")
    with pytest.raises(UserError, match=r"different run \(other seed\)"):
        train(tmp_path / "broken", seed=5)
    second = PixelLearner()
    resumed, unbroken = train(tmp_path / "broken", second), train(tmp_path / "unbroken")
    assert len(second.rates) < 30
    assert np.array_equal(resumed.weights()["w"], unbroken.weights()["w"])
    assert resumed.card.thresholds == unbroken.card.thresholds


def test_nothing_is_overwritten(tmp_path, train):
    train(tmp_path / "model")
    before = {path: path.read_bytes() for path in (tmp_path / "model").iterdir()}
    train(tmp_path / "model", PixelLearner(interrupt))
    (dataset,) = request(tmp_path).datasets
    for changes in ({"steps": 31}, {"task": "optic_disc"}, {"datasets": [replace(dataset, train=dataset.train[1:])]}):
        with pytest.raises(UserError, match="different run"):
            train(tmp_path / "model", **changes)
    with pytest.raises(UserError, match="no training run"):
        train(tmp_path)
    assert before == {path: path.read_bytes() for path in (tmp_path / "model").iterdir()}


def test_a_second_trainer_is_refused(tmp_path, train):
    refusals = []

    def intrude(learner):
        with pytest.raises(UserError, match="Another command is writing") as refusal:
            train(tmp_path)
        refusals.append(refusal)

    assert train(tmp_path, PixelLearner(at_step(3, intrude))).card.steps == 30 and refusals


@pytest.mark.parametrize("name", ["model.onnx", "weights.npz"])
def test_a_swapped_export_is_refused(tmp_path, toy_model, name):
    folder, other = ModelFolder.open(toy_model(tmp_path / "a")), toy_model(tmp_path / "b", bias=-2)
    folder.read_export()
    (folder.path / name).write_bytes((other / name).read_bytes())
    with pytest.raises(UserError, match="damaged or from another model"):
        folder.read_export()


def test_an_export_cannot_load_other_files(tmp_path, toy_model, monkeypatch):
    monkeypatch.chdir(toy_model(tmp_path))
    onnx.save(onnx.load("model.onnx"), "model.onnx", save_as_external_data=True, location="data", size_threshold=0)
    with pytest.raises(UserError, match="refers to other files"):
        OnnxNetwork((tmp_path / "model.onnx").read_bytes())


def test_the_best_checkpoint_is_kept(tmp_path, train):
    def ruin(learner):
        learner.w = -50 * learner.w

    folder = train(tmp_path, PixelLearner(at_step(25, ruin)))
    assert pd.read_csv(tmp_path / "history.csv")["validation_f1"].iloc[-1] < 0.4 < folder.card.validation["f1"]
    assert np.abs(folder.weights()["w"]).max() < 20


def test_minutes_hold_the_whole_schedule(tmp_path, train, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(loop, "time", type("Clock", (), {"monotonic": staticmethod(lambda: clock[0])}))
    learner = PixelLearner(lambda learner: clock.__setitem__(0, clock[0] + 0.5))
    card = train(tmp_path, learner, steps=None, minutes=0.5).card
    assert (card.minutes, card.steps) == (0.5, 61)
    assert max(learner.rates[0], learner.rates[-1]) < 0.03 * max(learner.rates)


def test_divergence_stops_the_run(tmp_path, train):
    with pytest.raises(RunFailed, match="diverged at step 4"):
        train(tmp_path, PixelLearner(at_step(4, lambda learner: learner.w.fill(np.nan))))
    assert not (tmp_path / "card.json").exists()


def test_a_single_class_model_says_so(tmp_path, train, capsys):
    train(
        tmp_path, recipe="tuned", steps=1, learner=type("Stuck", (PixelLearner,), {"train_on_batch": lambda *_: 1.0})()
    )
    assert "poor: it predicts a single class" in capsys.readouterr().err


@pytest.mark.parametrize(("change", "message"), [(np.invert, "invert it"), (np.zeros_like, "No training mask shows")])
def test_inverted_or_empty_masks_are_refused(tmp_path, train, change, message):
    (dataset,) = request(tmp_path).datasets
    samples = [replace(sample, masks={"vessels": change(sample.masks["vessels"])}) for sample in dataset.train]
    with pytest.raises(UserError, match=message):
        train(tmp_path, datasets=[replace(dataset, train=samples)])


def test_init_passes_on_weights_and_seen_images(tmp_path, train):
    first = train(tmp_path / "first")
    (dataset,) = request(tmp_path).datasets
    starts = []
    learner = PixelLearner(at_step(0, lambda learner: starts.append(learner.w)))
    second = train(tmp_path / "second", learner, init=first, datasets=[replace(dataset, train=dataset.test)])
    assert np.array_equal(starts[0], first.weights()["w"])
    assert set(first.card.trained_on) < set(second.card.trained_on)


@pytest.mark.parametrize("recipe", ["tuned", "robust", "paper"])
@pytest.mark.parametrize("task", ["vessels", "lesions", "optic_disc"])
def test_batches_keep_labels_on_their_pixels(tmp_path, task, recipe):
    asked = request(tmp_path, task, recipe)
    inputs, targets = SegmentationCourse(asked.datasets, asked.card(), asked.recipe).batch(3)
    assert targets.shape == (asked.recipe.batch, asked.recipe.patch, asked.recipe.patch, len(SEGMENTATION_TASKS[task]))
    assert inputs.dtype == targets.dtype == np.float32
    assert recipe != "paper" or 0.7 < inputs.max() < 1.5  # From 0 to 1, but for the augmentation.
    green, labelled = inputs[..., 1], targets[..., 2 if task == "lesions" else 0] > 0.9
    others = green[~labelled & (np.abs(green) > 0.1)]  # Without the surround.
    contrast = (green[labelled].mean() - others.mean()) / others.std()
    assert contrast < -0.5 if task == "vessels" else contrast > 1


def test_the_papers_rotated_patches_have_no_black_corners(tmp_path):
    asked = request(tmp_path, recipe="paper")
    grey, dot = np.full((384, 384, 3), 128, np.uint8), np.zeros((384, 384), bool)
    dot[190:194, 190:194] = True
    dataset = replace(asked.datasets[0], train=[Sample("grey", grey, "1", {"vessels": dot})])
    scale = replace(asked.recipe.preprocessing, size=(384, 384))
    asked = replace(asked, recipe=replace(asked.recipe, preprocessing=scale, sampling="selected_grid"))
    inputs, _ = SegmentationCourse([dataset], asked.card(), asked.recipe).batch(0)
    assert inputs.min() > 0.4


def test_a_small_data_set_is_drawn_as_often_as_a_large_one(tmp_path):
    (large,) = request(tmp_path).datasets
    unmarked = replace(large.test[0], masks={"vessels": None})
    asked = request(tmp_path, datasets=[large, replace(large, name="small", train=[unmarked])])
    course = SegmentationCourse(asked.datasets, asked.card(), asked.recipe)
    targets = np.concatenate([course.batch(step)[1] for step in range(30)])
    assert list(asked.card().splits) == ["generated", "small"]
    assert targets.any(axis=(1, 2, 3)).mean() == pytest.approx(0.5, abs=0.1)


def test_a_data_set_of_large_photographs_does_not_outvote_one_of_small_ones(tmp_path):
    (plain,) = request(tmp_path).datasets
    odd = [replace(s, masks={"vessels": np.roll(s.masks["vessels"], 1, axis=0)}) for s in plain.validation]
    learner = PixelLearner()
    learner.w = np.array([0, -2.0, 0, -2])

    def f1(copies):
        asked = request(tmp_path, datasets=[plain, replace(plain, name="other", validation=odd * copies)])
        return SegmentationCourse(asked.datasets, asked.card(), asked.recipe).validate(learner.predict).merit

    assert f1(5) == pytest.approx(f1(1), abs=1e-9) and 0.3 < f1(1) < 0.9


def test_an_export_that_disagrees_is_not_kept(tmp_path, toy_model):
    folder, other = ModelFolder.open(toy_model(tmp_path / "a")), toy_model(tmp_path / "b", bias=-2.99) / "model.onnx"
    network, before = OnnxNetwork(folder.read_export()), folder.fingerprint()
    with pytest.raises(RunFailed, match="off by"):
        export_checked(folder, network, lambda path: path.write_bytes(other.read_bytes()))
    assert folder.fingerprint() == before


@pytest.mark.parametrize(
    ("change", "message"), [({"format_version": 99}, "newer"), ({"classes": 3}, r"damaged \(classes")]
)
def test_cards_that_cannot_be_read(tmp_path, toy_model, change, message):
    card = toy_model(tmp_path) / "card.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(UserError, match=message):
        ModelFolder.open(tmp_path)


def test_pickled_weights_are_not_loaded(tmp_path, toy_model):
    np.savez(toy_model(tmp_path) / "weights.npz", w=np.array([{}], object))
    with pytest.raises(UserError, match="damaged"):
        ModelFolder.open(tmp_path).weights()


@pytest.fixture
def healthy(tmp_path):
    """A folder with one eye, which is green so that its pixels can be told from others."""
    eye = cv2.circle(np.zeros((160, 160, 3), np.uint8), (80, 80), 76, (0, 200, 0), -1)
    write_png(tmp_path / "healthy/plain.png", eye)
    return tmp_path / "healthy"


def test_healthy_eyes_give_patches_without_lesions_and_with_grafted_ones(tmp_path, healthy):
    asked = request(tmp_path, "hard_exudates")
    colours = replace(asked.recipe.preprocessing, normalisation="unit")
    recipe = replace(asked.recipe, preprocessing=colours, augmentation=Augmentation(), focus=1)
    eyes = chosen_healthy(healthy, asked.task, recipe)
    course = SegmentationCourse(asked.datasets, replace(asked, recipe=recipe).card(), recipe, eyes)
    inputs, targets = map(np.concatenate, zip(*map(course.batch, range(40)), strict=True))
    green = inputs[..., 1] > inputs[..., 0] + 0.5
    from_healthy, labelled = green.any(axis=(1, 2)), targets.any(axis=(1, 2, 3))
    assert [np.mean(from_healthy & kind) for kind in (labelled, ~labelled)] == pytest.approx([0.15, 0.15], abs=0.05)
    assert not (green & (targets[..., 0] > 0.5)).any()
    assert pixel_hash(read_image(healthy / "plain.png")) in course.trained_on


@pytest.mark.parametrize("seed", range(5))
def test_a_graft_takes_the_lesions_along_and_leaves_most_of_the_healthy_eye(seed):
    coverage = np.zeros((128, 128, 2), np.float32)
    coverage[30:36, 90:96, 1] = 1
    diseased, sound = np.ones((128, 128, 3), np.float32), np.zeros((128, 128, 3), np.float32)
    grafted = graft(np.random.default_rng(seed), diseased, coverage, sound)
    assert grafted[30:36, 90:96] == pytest.approx(1, abs=1e-3) and (grafted < 1e-3).mean() > 0.5


def test_healthy_eyes_that_cannot_serve_are_refused(tmp_path, train, healthy):
    asked = request(tmp_path, "lesions")
    for task, recipe in (("vessels", "tuned"), ("lesions", "paper")):
        with pytest.raises(UserError, match="is for a lesion --task"):
            chosen_healthy(healthy, task, recipe_for(recipe, task, "generated"))
    (tmp_path / "empty").mkdir()
    with pytest.raises(UserError, match="No photographs"):
        chosen_healthy([healthy, tmp_path / "empty"], "lesions", asked.recipe)
    write_png(healthy / "diseased.png", asked.datasets[0].validation[0].image)
    with pytest.raises(UserError, match="photographs of the labelled data set"):
        train(tmp_path / "model", task="lesions", healthy=chosen_healthy(healthy, "lesions", asked.recipe))


def test_a_run_validates_no_more_pixels_than_it_trains_on(tmp_path):
    plain = request(tmp_path, steps=60, export=False)
    small = replace(plain, recipe=replace(plain.recipe, batch=2, patch=32, validations=6))
    running.run(small, lambda card: PixelLearner())
    # Two validation images, at 128 pixels across, are worth 16 such steps.
    assert pd.read_csv(tmp_path / "history.csv")["step"].tolist() == [16, 32, 48, 60]
