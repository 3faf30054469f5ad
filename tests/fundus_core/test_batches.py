"""What a segmenter's batches hold, and how its validation weighs them."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from fundus_core.datasets.labels import Absent, Mask
from fundus_core.datasets.samples import Sample
from fundus_core.imaging.grafting import graft
from fundus_core.imaging.settings import Augmentation
from fundus_core.training import store
from fundus_core.training.loading import load
from fundus_core.training.sources import Source
from keras_lmbf.train import Arguments, plan_for


def plan(**flags):
    return plan_for(Arguments(**{"dataset": "generated", "out": "unused"} | flags))


def loaded(plan, datasets=None, **changes):
    recipe = replace(plan.recipe, **changes)
    card = replace(plan.card, preprocessing=recipe.preprocessing)
    return load(list(map(Source, datasets)) if datasets else plan.sources, card, recipe)


def drawn(data, steps):
    return map(np.concatenate, zip(*map(data.batches.batch, range(steps)), strict=True))


@pytest.mark.parametrize("recipe", ["tuned", "robust", "paper"])
@pytest.mark.parametrize("task", ["vessels", "lesions", "optic_disc"])
def test_batches_keep_labels_on_their_pixels(task, recipe):
    asked = plan(task=task, recipe=recipe)
    inputs, targets, weights = loaded(asked).batches.batch(3)
    assert targets.shape == (asked.recipe.batch, asked.recipe.patch, asked.recipe.patch, len(asked.card.classes))
    assert inputs.dtype == targets.dtype == weights.dtype == np.float32 and weights.all()
    assert recipe != "paper" or 0.7 < inputs.max() < 1.5  # From 0 to 1, but for the augmentation.
    green, labelled = inputs[..., 1], targets[..., 2 if task == "lesions" else 0] > 0.9
    others = green[~labelled & (np.abs(green) > 0.1)]  # Without the surround.
    contrast = (green[labelled].mean() - others.mean()) / others.std()
    assert contrast < -0.5 if task == "vessels" else contrast > 1


@pytest.mark.parametrize(
    ("flags", "sides"),
    [
        ({}, [192, 64, 64, 64]),
        ({"patch": 64}, [64] * 4),
        ({"preset": "no_fmab"}, [64] * 4),
        ({"preset": "m2u_net"}, [64] * 4),
        ({"recipe": "paper"}, [128] * 4),
    ],
)
def test_fmab_sees_places_beyond_the_reach_of_the_padding(flags, sides):
    batches = loaded(plan(size=256, **flags)).batches
    assert [batches.batch(step).inputs.shape[1] for step in range(4)] == sides


def test_the_papers_rotated_patches_have_no_black_corners():
    asked = plan(recipe="paper", size=384)
    grey, dot = np.full((384, 384, 3), 128, np.uint8), np.zeros((384, 384), bool)
    dot[190:194, 190:194] = True
    dataset = replace(asked.sources[0].dataset, train=[Sample("grey", grey, "x", {"vessels": Mask(dot)})])
    assert loaded(asked, [dataset], sampling="selected_grid").batches.batch(0).inputs.min() > 0.4


@pytest.mark.parametrize("focus", [0, 1])
def test_a_small_data_set_is_drawn_as_often_as_a_large_one(focus):
    asked = plan(task="vessels,optic_disc")
    large = asked.sources[0].dataset
    sample = replace(large.train[0], labels={"vessels": large.train[0].labels["vessels"]})
    *_, weights = drawn(loaded(asked, [large, replace(large, train=[sample], partial=True)], focus=focus), 40)
    assert weights[..., 0].all()
    assert weights[..., 1].mean() == pytest.approx(0.5, abs=0.1)


def test_a_data_set_of_large_photographs_does_not_outvote_one_of_small_ones():
    asked = plan()
    plain = asked.sources[0].dataset
    odd = [replace(s, labels={"vessels": Mask(np.roll(s.labels["vessels"].source, 1, 0))}) for s in plain.validation]

    def f1(copies):
        validator = loaded(asked, [plain, replace(plain, validation=odd * copies)]).validator
        return validator.validate(lambda inputs: 1 / (1 + np.exp(2 * inputs[..., 1:2] + 2))).merit

    assert f1(5) == pytest.approx(f1(1), abs=1e-9) and 0.3 < f1(1) < 0.9


def test_unsure_pixels_count_neither_in_training_nor_in_validation(own_folder):
    folder = own_folder(lambda masks: {"labels": np.where(masks["haemorrhages"], 2, masks["vessels"]).astype("u1")})
    (folder["data"] / "legend.csv").write_text("structure,value\nvessels,1\nunsure,2\n")
    data = loaded(plan(**folder), augmentation=Augmentation())
    inputs, targets, weights = drawn(data, 10)
    dark = inputs[..., 1:2] < -1.5
    assert 0.002 < 1 - weights.mean() < 0.03 and dark[weights == 0].mean() > 0.5 > targets[weights == 0].mean()

    def merit(data):
        return data.validator.validate(lambda inputs: 1 / (1 + np.exp(2 * inputs[..., 1:2] + 2))).merit

    (folder["data"] / "legend.csv").write_text("structure,value\nvessels,1\nbackground,2\n")
    assert merit(data) > merit(loaded(plan(**folder))) + 0.02


def test_healthy_eyes_give_patches_without_lesions_and_with_grafted_ones(tmp_path, save):
    save(tmp_path / "green.png", cv2.circle(np.zeros((160, 160, 3), np.uint8), (80, 80), 76, (0, 200, 0), -1))
    asked = plan(task="hard_exudates", healthy=tmp_path)
    assert isinstance(asked.sources[1].dataset.train[0].labels["hard_exudates"], Absent)
    colours = replace(asked.recipe.preprocessing, normalisation="unit")
    inputs, targets, _ = drawn(loaded(asked, preprocessing=colours, augmentation=Augmentation(), focus=1), 40)
    green = inputs[..., 1] > inputs[..., 0] + 0.5
    from_healthy, labelled = green.any(axis=(1, 2)), targets.any(axis=(1, 2, 3))
    assert [np.mean(from_healthy & kind) for kind in (labelled, ~labelled)] == pytest.approx([0.15, 0.15], abs=0.05)
    assert not (green & (targets[..., 0] > 0.5)).any()


@pytest.mark.parametrize("seed", range(5))
def test_a_graft_takes_the_lesions_along_and_leaves_most_of_the_healthy_eye(seed):
    coverage = np.zeros((128, 128, 2), np.float32)
    coverage[30:36, 90:96, 1] = 1
    diseased, sound = np.ones((128, 128, 3), np.float32), np.zeros((128, 128, 3), np.float32)
    grafted = graft(np.random.default_rng(seed), diseased, coverage, sound)
    assert grafted[30:36, 90:96] == pytest.approx(1, abs=1e-3) and (grafted < 1e-3).mean() > 0.5


def test_images_beyond_the_memory_budget_give_the_same_batches(monkeypatch):
    expected = loaded(plan()).batches.batch(0)
    monkeypatch.setattr(store, "MEMORY_BUDGET", 100_000)
    np.testing.assert_equal(tuple(loaded(plan()).batches.batch(0)), tuple(expected))
    assert not store.Store().put(np.ones(20_000))().flags.owndata
