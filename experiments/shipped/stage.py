"""One training run of a shipped model's recipe. A finished one is not trained again, and an unfinished one resumes."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from fundus_core.files.atomic import write_bytes
from fundus_core.models.folder import CARD, EXPORT, WEIGHTS, ModelFolder, write_arrays
from fundus_core.training.arguments import TrainerArguments
from fundus_core.training.origin import Origin
from fundus_core.training.plan import Plan
from fundus_core.training.recipes import Recipe, SegmentationRecipe
from fundus_core.training.sources import Source
from keras_lmbf import train as lmbf
from keras_lmbf.presets import PRESETS
from keras_lmbf.tuning import start_keras
from paddle_omsa import train as omsa


def train_stage(
    out: Path,
    sources: Iterable[Source],
    classes: tuple[str, ...],
    preset: object,
    recipe: Recipe,
    init: ModelFolder | None = None,
    teacher: ModelFolder | None = None,
) -> ModelFolder:
    """The new card inherits the images of `init` and of the `teacher` that labelled some of the sources.

    A model that `out` already holds is taken as it is, so a copy of a shipped one spares its stages. `sources` is
    then not read, so a generator spares the labelling too.
    """
    if (out / CARD).exists() and (out / EXPORT).exists():
        return ModelFolder.open(out)
    arguments, sources = TrainerArguments(out=out, init=init.path if init else None), list(sources)
    if teacher:
        arguments = replace(arguments, teacher=teacher.path, unlabelled=out)
    if isinstance(recipe, SegmentationRecipe):
        origin = Origin.of(arguments, "keras_lmbf")
        lmbf.run_plan(Plan.of("keras_lmbf", arguments, origin, sources, classes, preset, recipe))
    else:
        origin = Origin.of(arguments, "paddle_omsa")
        omsa.run_plan(Plan.of("paddle_omsa", arguments, origin, sources, classes, preset, recipe))
    return ModelFolder.open(out)


def with_context(folder: ModelFolder, out: Path) -> ModelFolder:
    """A `deep` network as a `deeper` one. The new blocks' BatchNorm has a gain of zero, so they change nothing yet."""
    if not (out / CARD).exists():
        start_keras()
        import keras

        from keras_lmbf.model import build

        keras.utils.set_random_seed(folder.card.seed)
        network = build(PRESETS["deeper"], len(folder.card.classes))
        new = {weight.path: weight.numpy() * np.float32(weight.name != "gamma") for weight in network.weights}
        write_arrays(out / WEIGHTS, new | dict(folder.weights()))
        replace(folder.card, preset=asdict(PRESETS["deeper"]), export_hashes={}).write(out / CARD)
    return ModelFolder.open(out)


def finished(folder: ModelFolder, out: Path, **fields: Any) -> ModelFolder:
    """The files that ship, with those fields of the card filled in."""
    for name in (WEIGHTS, EXPORT):
        write_bytes(out / name, (folder.path / name).read_bytes())
    replace(folder.card, **fields).write(out / CARD)
    return ModelFolder.open(out)
