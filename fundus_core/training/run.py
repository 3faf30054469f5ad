"""One training run from its plan to its model folder: starting, resuming and finishing."""

import platform
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

import cv2
import numpy as np

from fundus_core import __version__
from fundus_core.console import say
from fundus_core.errors import RunFailed
from fundus_core.files.atomic import remove_partial_files
from fundus_core.files.lock import locked
from fundus_core.models.card import Card
from fundus_core.models.export import export_in_own_process
from fundus_core.models.folder import CARD, UNFINISHED, WEIGHTS, ModelFolder, write_arrays
from fundus_core.training.checkpoint import CHECKPOINT, RunState
from fundus_core.training.fine_tuning import knows, take_weights
from fundus_core.training.history import plot_history
from fundus_core.training.interfaces import Learner
from fundus_core.training.loading import Loaded, load
from fundus_core.training.loop import fit, validate_start
from fundus_core.training.plan import Plan

LOCK = ".lock"


def run(plan: Plan, make_learner: Callable[[], Learner], leads: bool = True) -> ModelFolder | None:
    """Train into `plan.out`, resuming if that holds the same run.

    Of several data-parallel processes, only the one that `leads` validates, writes and returns the folder.
    """
    plan.check_folder()
    with locked(plan.out, LOCK) if leads else nullcontext():
        plan.check_folder()  # Another run may have ended meanwhile.
        if (plan.out / CARD).exists():
            say(f"{plan.out} already holds this run, finished. Nothing was trained.")
            return _tidy_and_export(plan) if leads else None
        data = load(plan.sources, plan.card, plan.recipe)
        learner = make_learner()
        state, card, start = RunState.restore(plan.out, learner), _with_lineage(plan, data, learner), plan.origin.start
        if start:
            take_weights(start, card, learner)
        if leads:
            card.write(plan.out / UNFINISHED)
            remove_partial_files(plan.out)
            beginning = f"Resuming at step {state.step}" if state.step else "Training"
            say(f"{beginning}: {plan.describe()}, on {learner.device()}.")
        try:
            if start and leads and knows(start.card, card.classes):
                validate_start(learner, data.validator, state)
            fit(learner, data.batches, data.validator if leads else None, plan.recipe, card.budget, state, plan.out)
        except FloatingPointError:
            raise RunFailed(
                f"Training diverged at step {state.step}: the loss or the weights are no longer finite. "
                "Train into a new --out folder with a lower --learning-rate."
            ) from None
        return _finish(plan, card, state) if leads else None


def _with_lineage(plan: Plan, data: Loaded, learner: Learner) -> Card:
    """The card with the libraries' versions, and with every image that the model learns from, also through others."""
    libraries = {"python": platform.python_version(), "numpy": np.__version__, "opencv": cv2.__version__}
    cards = plan.origin.cards
    trained, validated = (
        [*data.trained_on, *(image for card in cards for image in card.identities(card.trained_on))],
        [*data.validated_on, *(image for card in cards for image in card.identities(card.validated_on))],
    )
    return replace(
        plan.card,
        versions={"lmbf-omsa": __version__} | libraries | learner.versions(),
        trained_on=tuple(sorted({pixels for pixels, _ in trained})),
        validated_on=tuple(sorted({pixels for pixels, _ in validated})),
        signatures=dict(sorted((pixels, signature) for pixels, signature in (*trained, *validated) if signature)),
    )


def _finish(plan: Plan, card: Card, state: RunState) -> ModelFolder:
    assert state.best is not None
    write_arrays(plan.out / WEIGHTS, state.best_weights)
    plot_history(plan.out, state.history)
    replace(
        card,
        thresholds=state.best.thresholds,
        validation=state.best.scores,
        starting_validation=state.start.scores if state.start else {},
        steps=state.step,
        minutes=round(state.seconds / 60, 2),
    ).write(plan.out / CARD)
    folder = _tidy_and_export(plan)
    before = f" Before fine-tuning: {state.start}." if state.start else ""
    say(f"Saved {plan.out} after {state.step} steps.{before} Best validation: {state.best}.")
    if state.best == state.start:
        say("No checkpoint beat the starting weights, so those were kept, with thresholds that fit your images.")
    if state.best.flaw:
        say(f"This model is poor: {state.best.flaw}. Train for longer, or check the labels.")
    return folder


def _tidy_and_export(plan: Plan) -> ModelFolder:
    """What follows the writing of the card, and is made up for if the process is killed in between."""
    for name in (CHECKPOINT, UNFINISHED):
        (plan.out / name).unlink(missing_ok=True)
    if plan.export and not (folder := ModelFolder.open(plan.out)).exported:
        export_in_own_process(folder)
    return ModelFolder.open(plan.out)
