"""The training run, driven by a learner small enough to need no framework."""

import re
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest

from fundus_core import load_dataset
from fundus_core.datasets.generated import draw_fundus
from fundus_core.errors import RunFailed, UserError
from fundus_core.models.folder import ModelFolder
from fundus_core.training import loop
from fundus_core.training.interfaces import Learner
from fundus_core.training.run import run
from keras_lmbf.train import Arguments, plan_for


class PixelLearner(Learner):
    """Logistic regression on a pixel's colour, with momentum. `mishap(learner)` runs before each step."""

    def __init__(self, mishap=lambda learner: None):
        self.w, self.velocity, self.rates, self.mishap = np.zeros(4), np.zeros(4), [], mishap

    def predict(self, inputs):
        return (1 / (1 + np.exp(-(inputs @ self.w[:3] + self.w[3]))))[..., None].astype(np.float32)

    def train_on_batch(self, batch, learning_rate):
        inputs, targets, _ = batch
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

    def device(self):
        return "paper"

    def output_layer(self):
        return set()


@pytest.fixture
def train():
    def trained(out, learner=None, validations=3, **flags):
        plan = plan_for(Arguments(**{"dataset": "generated", "out": out, "steps": 30, "export": False} | flags))
        return run(
            replace(plan, recipe=replace(plan.recipe, validations=validations)), lambda: learner or PixelLearner()
        )

    return trained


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


def test_nothing_is_overwritten(tmp_path, train, own_folder):
    train(tmp_path / "model")
    before = {path: path.read_bytes() for path in (tmp_path / "model").iterdir()}
    train(tmp_path / "model", PixelLearner(interrupt))
    for changes in ({"steps": 31}, {"task": "optic_disc"}, {"learning_rate": 0.1}, own_folder()):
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


@pytest.mark.parametrize(("change", "message"), [(np.invert, "invert it"), (np.zeros_like, "No training label shows")])
def test_inverted_or_empty_masks_are_refused(tmp_path, train, own_folder, change, message):
    folder = own_folder(lambda masks: {"labels": change(masks["vessels"])})
    with pytest.raises(UserError, match=message):
        train(tmp_path / "model", **folder)


def test_a_run_validates_no_more_pixels_than_it_trains_on(tmp_path, train):
    train(tmp_path, steps=60, batch=2, patch=32, validations=6)
    # Two validation images, at 128 pixels across, are worth 16 such steps.
    assert pd.read_csv(tmp_path / "history.csv")["step"].tolist() == [16, 32, 48, 60]


def test_the_log_counts_every_part(tmp_path, train, capsys):
    train(tmp_path)
    assert "2 validation images of 2 patients, 4 images held for test of 4 patients" in capsys.readouterr().err


def test_fine_tuning_passes_on_weights_and_seen_images(tmp_path, train, own_folder):
    first, starts = train(tmp_path / "first"), []
    learner = PixelLearner(at_step(0, lambda learner: starts.append(learner.w)))
    second = train(tmp_path / "second", learner, init=first.path, **own_folder())
    assert np.array_equal(starts[0], first.weights()["w"])
    assert set(first.card.trained_on) < set(second.card.trained_on)
    assert first.card.signatures.items() < second.card.signatures.items()
    assert second.card.recipe["learning_rate"] < first.card.recipe["learning_rate"] / 10


def test_fine_tuning_never_ends_worse_than_it_began(tmp_path, train, capsys):
    def ruin(learner):
        learner.w = -50 * learner.w

    first = train(tmp_path / "first")
    second = train(tmp_path / "second", PixelLearner(at_step(0, ruin)), init=first.path)
    assert np.array_equal(second.weights()["w"], first.weights()["w"])
    assert second.card.validation == second.card.starting_validation == first.card.validation
    assert (
        "Before fine-tuning: f1" in (said := capsys.readouterr().err) and "starting weights, so those were kept" in said
    )


def test_a_run_resumes_without_its_starting_model(tmp_path, train, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    first, other = train(tmp_path / "first"), train(tmp_path / "other/first", seed=1)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "second", PixelLearner(at_step(17, interrupt)), init=first.path, batch=4)
    with pytest.raises(UserError, match="other init"):
        train(tmp_path / "second", init=other.path, batch=4)
    with pytest.raises(UserError, match="other batch"):
        train(tmp_path / "second", init=first.path)
    shutil.rmtree(first.path)
    card = train(tmp_path / "second", init=first.path, batch=4).card
    assert card.starting_validation == first.card.validation and set(first.card.trained_on) <= set(card.trained_on)


def test_a_student_learns_from_a_teacher_alone(tmp_path, train, own_folder, toy_model):
    teacher = toy_model(tmp_path / "teacher")
    replace(ModelFolder.open(teacher).card, trained_on=("seen",)).write(teacher / "card.json")
    photographs = own_folder()["data"] / "images"
    student = train(tmp_path / "student", dataset=None, teacher=teacher, unlabelled=photographs, size=128).card
    assert student.validation["f1"] > 0.7 and student.splits == {}
    assert "seen" in student.trained_on and len(student.trained_on) + len(student.validated_on) == 11
    with pytest.raises(UserError, match="teacher knows vessels, not optic_disc"):
        train(tmp_path / "other", task="optic_disc", teacher=teacher, unlabelled=photographs)
    with pytest.raises(UserError, match="go together"):
        train(tmp_path / "other", teacher=teacher)


@pytest.mark.parametrize("flag", ["healthy", "unlabelled"])
def test_copies_of_held_out_photographs_are_not_trained_on(tmp_path, train, toy_model, save, capsys, flag):
    dataset = load_dataset("generated", None, structures=["vessels"])
    save(tmp_path / "more/a.jpg", cv2.resize(dataset.test[0].image, (300, 300)), quality=80)
    save(tmp_path / "more/b.png", dataset.validation[0].image[:, ::-1])
    save(tmp_path / "more/c.png", draw_fundus(99)[0])
    teacher = {"teacher": toy_model(tmp_path / "teacher", ["haemorrhages"])} if flag == "unlabelled" else {}
    card = train(tmp_path / "model", task="haemorrhages", **{flag: tmp_path / "more"}, **teacher).card
    assert len(card.trained_on) == 9
    assert re.search(r"Left out of the train images.*a\.jpg, .*b\.png\.", capsys.readouterr().err)


def test_healthy_eyes_that_cannot_serve_are_refused(tmp_path, train, own_folder):
    healthy = own_folder()["data"] / "images"
    (tmp_path / "empty").mkdir()
    for flags, message in [
        ({"healthy": healthy}, "is for a lesion --task"),
        ({"healthy": healthy, "task": "lesions", "recipe": "paper"}, "needs the tuned"),
        ({"healthy": [healthy, tmp_path / "empty"], "task": "lesions"}, "holds no images"),
    ]:
        with pytest.raises(UserError, match=message):
            train(tmp_path / "model", **flags)
