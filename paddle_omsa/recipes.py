"""How OMSA-FENet is trained: as its paper says, or tuned for a short run on a CPU."""

import math
from dataclasses import replace

from fundus_core.datasets.samples import DataSet
from fundus_core.errors import check_choice
from fundus_core.imaging.settings import Augmentation, Preprocessing
from fundus_core.models.card import Card
from fundus_core.training.fine_tuning import knows, preparing_as
from fundus_core.training.recipes import ClassificationRecipe
from paddle_omsa.presets import Preset

PAPER_EPOCHS = 20
SIZES = {"paper": 512, "small": 128}
BASELINE_SIZE = 224
FINE_TUNING_RATE = 2e-4
TINY_SIZE = 64  # For CIFAR-10 and generated pictures: the least that leaves 4×4 tokens.


def recipe_for(
    name: str, preset: Preset, dataset: DataSet, batch: int | None = None, start: Card | None = None
) -> ClassificationRecipe:
    """`start` is the card of the model to start from."""
    recipe = _from_scratch(name, preset, dataset, batch)
    if not start:
        return recipe
    rate = min(recipe.learning_rate, FINE_TUNING_RATE if knows(start, dataset.classes) else 3 * FINE_TUNING_RATE)
    return replace(preparing_as(recipe, start), learning_rate=rate)


def _from_scratch(name: str, preset: Preset, dataset: DataSet, batch: int | None) -> ClassificationRecipe:
    check_choice("recipe", name, ("tuned", "paper"))
    tiny = dataset.name in ("cifar10", "generated")
    side = TINY_SIZE if tiny else SIZES["paper"] if name == "paper" else SIZES.get(preset.name, BASELINE_SIZE)
    batch = batch or (16 if name == "paper" or dataset.photographs else 64)
    steps_per_epoch = math.ceil(len(dataset.train) / batch)
    # Section 4.1. It gives no learning rate, so that is our choice.
    paper = ClassificationRecipe(
        name="paper",
        preprocessing=Preprocessing("fov_box" if dataset.photographs else "whole", (side, side), "min_max", gamma=0.8),
        augmentation=Augmentation(degrees=15, brightness=0.1, contrast=0.1),
        batch=batch,
        steps=PAPER_EPOCHS * steps_per_epoch,
        validations=PAPER_EPOCHS,
        learning_rate=1e-4,
        schedule="constant",
    )
    if name == "paper":
        return paper
    # Large networks and pretrained weights need smaller steps.
    gentle = preset.name in ("paper", "vgg16") or preset.pretrained
    tuned = replace(paper, name="tuned", learning_rate=2e-4 if gentle else 2e-3, schedule="cosine", weight_decay=0.05)
    tuned = replace(tuned, calibrated=True)
    if not dataset.photographs:
        preprocessing = replace(paper.preprocessing, normalisation="unit", gamma=1)
        return replace(
            tuned, preprocessing=preprocessing, augmentation=Augmentation(shift=0.1, brightness=0.1, contrast=0.1)
        )
    return replace(
        tuned,
        preprocessing=replace(paper.preprocessing, normalisation="standard", gamma=1),
        augmentation=Augmentation(degrees=180, zoom=0.2, shift=0.05, brightness=0.2, colour=0.15, blur=0.8, noise=0.1),
        steps=min(100 * steps_per_epoch, 20_000),
        label_smoothing=0.05,
    )
