"""One training run from request to model folder: what may be started, resumed and finished."""

import math
import platform
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from fundus_core import __version__
from fundus_core.console import say
from fundus_core.datasets.samples import DataSet
from fundus_core.errors import RunFailed, UserError
from fundus_core.files.atomic import remove_partial_files
from fundus_core.files.hashes import digest
from fundus_core.files.lock import locked
from fundus_core.models.card import Card
from fundus_core.models.export import export_in_own_process
from fundus_core.models.folder import CARD, UNFINISHED, WEIGHTS, ModelFolder, card_of_run, write_arrays
from fundus_core.tasks import CLASSIFICATION, SEGMENTATION_TASKS
from fundus_core.training.checkpoint import CHECKPOINT, RunState
from fundus_core.training.history import plot_history
from fundus_core.training.loop import fit
from fundus_core.training.recipes import ClassificationRecipe, Recipe, SegmentationRecipe
from fundus_core.training.roles import Course, Learner

LOCK = ".lock"
# Two runs are the same run if their cards agree in these.
IDENTITY = ("package", "task", "splits", "preset", "recipe", "seed", "budget", "init", "data_fingerprint")


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a user asked a trainer for. Without `minutes` or `steps`, the recipe's steps are the budget."""

    package: Literal["keras_lmbf", "paddle_omsa"]
    task: str
    datasets: Sequence[DataSet]
    healthy: Sequence[DataSet] = ()
    preset: Any  # The package's own dataclass.
    recipe: Recipe
    out: Path
    minutes: float | None = None
    steps: int | None = None
    seed: int = 0
    init: ModelFolder | None = None
    export: bool = True
    leads: bool = True  # Of several data-parallel processes, only the first writes.

    def budget(self) -> dict[str, float]:
        if self.minutes is not None and self.steps is not None:
            raise UserError("Give --minutes or --steps, not both.")
        unit, amount = ("steps", self.steps) if self.minutes is None else ("minutes", self.minutes)
        amount = self.recipe.steps if amount is None else amount
        if not 0 < amount < math.inf:
            raise UserError(f"--{unit} must be a number above zero, not {amount}.")
        return {unit: amount}

    def card(self) -> Card:
        """The card as far as it is known before training."""
        if not 0 <= self.seed < 2**31:
            raise UserError(f"--seed must lie between 0 and {2**31 - 1}.")
        classes = self.datasets[0].classes if self.task == CLASSIFICATION else SEGMENTATION_TASKS[self.task]
        return Card(
            package=self.package,
            task=self.task,
            classes=classes,
            activation="softmax" if self.task == CLASSIFICATION or len(classes) == 1 else "sigmoid",
            preprocessing=self.recipe.preprocessing,
            tile=self.recipe.tile if isinstance(self.recipe, SegmentationRecipe) else None,
            preset=asdict(self.preset),
            recipe=asdict(self.recipe),
            splits={dataset.name: dataset.split for dataset in self.datasets},
            incomplete={data.name: data.shortfall for data in self.datasets if data.shortfall},
            data_fingerprint=digest("".join(data.fingerprint() for data in (*self.datasets, *self.healthy)).encode()),
            init=self.init.weights_hash() if self.init else None,
            seed=self.seed,
            budget=self.budget(),
        )


def run(request: Request, make_learner: Callable[[Card], Learner]) -> ModelFolder | None:
    """Train into `request.out`, resuming if that holds the same run. Returns None in a process that does not lead."""
    card = request.card()
    _check_folder(request, card)
    with locked(request.out, LOCK) if request.leads else nullcontext():
        _check_folder(request, card)  # Another run may have ended meanwhile.
        return _run(request, card, make_learner)


def _run(request: Request, card: Card, make_learner: Callable[[Card], Learner]) -> ModelFolder | None:
    out = request.out
    if (out / CARD).exists():
        say(f"{out} already holds this run, finished. Nothing was trained.")
        return _tidy_and_export(request)

    course = course_for(request, card)
    learner = make_learner(card)
    inherited = request.init.card if request.init else card
    state = RunState.restore(out, learner)
    if request.init and not state.step:
        _start_from(request.init, learner)
    libraries = {"python": platform.python_version(), "numpy": np.__version__, "opencv": cv2.__version__}
    card = replace(
        card,
        versions={"lmbf-omsa": __version__} | libraries | learner.versions(),
        trained_on=tuple(sorted({*course.trained_on, *inherited.trained_on})),
        validated_on=tuple(sorted({*course.validated_on, *inherited.validated_on})),
    )
    if learner.leads:
        card.write(out / UNFINISHED)
        remove_partial_files(out)
        say(f"{f'Resuming at step {state.step}' if state.step else 'Training'}: {_describe(request, card)}.")
    try:
        fit(learner, course, request.recipe, card.budget, state, out)
    except FloatingPointError:
        raise RunFailed(
            f"Training diverged at step {state.step}: the loss or the weights are no longer finite. "
            "Train into a new --out folder with a lower --learning-rate."
        ) from None
    return _finish(request, card, state) if learner.leads else None


def _describe(request: Request, card: Card) -> str:
    """Enough to notice a mistyped label, or patient ids that were not picked up."""

    def size(part: str) -> str:
        patients = [(dataset.name, sample.patient) for dataset in request.datasets for sample in dataset.part(part)]
        return f"{len(patients)} {part} images of {len(set(patients))} patients"

    ((unit, amount),) = card.budget.items()
    classes = f"{'classes ' if card.classifies else ''}{', '.join(card.classes)}"
    classes += "".join(f"; {name} is {shortfall}" for name, shortfall in card.incomplete.items())
    return f"{classes}; {size('train')}, {size('validation')}; {amount:g} {unit} in all"


def _check_folder(request: Request, card: Card) -> None:
    """Refuse a folder that holds anything but this same run."""
    out = request.out
    if old := card_of_run(out):
        if old.package == card.package:
            preset, recipe = old.preset_as(type(request.preset)), old.recipe_as(type(request.recipe))
            old = replace(old, preset=asdict(preset), recipe=asdict(recipe))
        if changed := [field.replace("_", " ") for field in IDENTITY if getattr(old, field) != getattr(card, field)]:
            raise UserError(f"{out} holds a different run (other {', '.join(changed)}). Choose a new --out folder.")
        return
    if out.exists() and (not out.is_dir() or any(not path.name.startswith(".") for path in out.iterdir())):
        raise UserError(f"{out} exists and is no training run. Choose a new or empty --out folder.")


def course_for(request: Request, card: Card) -> Course:
    if isinstance(request.recipe, SegmentationRecipe):
        from fundus_core.training.segmentation import SegmentationCourse

        return SegmentationCourse(request.datasets, card, request.recipe, request.healthy)
    from fundus_core.training.classification import ClassificationCourse

    assert isinstance(request.recipe, ClassificationRecipe)
    return ClassificationCourse(request.datasets[0], card, request.recipe)


def _start_from(init: ModelFolder, learner: Learner) -> None:
    """Take over `init`'s weights. Only the output layer, whose shape follows the classes, may start afresh."""
    theirs, ours = init.weights(), learner.weights()
    fitting = {name: array for name, array in theirs.items() if name in ours and array.shape == ours[name].shape}
    if theirs.keys() != ours.keys() or len(ours) - len(fitting) > 2:
        raise UserError(
            f"{init.path} is another network (preset '{init.card.preset['name']}'). Leave out --preset to use it."
        )
    learner.set_weights({**ours, **fitting})


def _finish(request: Request, card: Card, state: RunState) -> ModelFolder:
    assert state.best is not None
    out = request.out
    write_arrays(out / WEIGHTS, state.best_weights)
    plot_history(out, state.history)
    minutes = round(state.seconds / 60, 2)
    replace(
        card, thresholds=state.best.thresholds, validation=state.best.scores, steps=state.step, minutes=minutes
    ).write(out / CARD)
    folder = _tidy_and_export(request)
    say(f"Saved {out} after {state.step} steps. Best validation: {state.best}.")
    if state.best.flaw:
        say(f"This model is poor: {state.best.flaw}. Train for longer, or check the labels.")
    return folder


def _tidy_and_export(request: Request) -> ModelFolder:
    """What follows the writing of the card, and is made up for if the process is killed in between."""
    for name in (CHECKPOINT, UNFINISHED):
        (request.out / name).unlink(missing_ok=True)
    folder = ModelFolder.open(request.out)
    if request.export and not folder.exported:
        export_in_own_process(folder)
    return folder
