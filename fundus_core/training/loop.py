"""Steps, validation and checkpoints, until the budget is spent."""

import math
import time
from collections.abc import Mapping
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np

from fundus_core.console import progress_bar, say
from fundus_core.parallel import map_ahead
from fundus_core.training.checkpoint import RunState
from fundus_core.training.history import write_history
from fundus_core.training.interfaces import Learner, TrainingData, Validation, Validator
from fundus_core.training.recipes import Recipe

CHECKPOINT_SECONDS = 20
FEWEST_STEPS_BETWEEN_VALIDATIONS = 10
# A run with a time budget skips validations that would take more than this share of it.
VALIDATION_SHARE = 0.04


def fit(
    learner: Learner,
    data: TrainingData,
    validator: Validator | None,
    recipe: Recipe,
    budget: Mapping[str, float],
    state: RunState,
    out: Path,
) -> None:
    """Advance `state` to the end of `budget`. Raises FloatingPointError if training diverges.

    A data-parallel process that does not lead has no `validator`, and writes nothing.
    """
    timed = "minutes" in budget

    def progress() -> float:
        return learner.agree(state.seconds / 60 / budget["minutes"]) if timed else state.step / budget["steps"]

    done, first_step, next_checkpoint = progress(), state.step, time.monotonic() + CHECKPOINT_SECONDS
    with closing(map_ahead(data.batch, count(state.step), workers=1)) as batches, progress_bar() as bar:
        task = bar.add_task("Training", total=1, visible=validator is not None)
        while done < 1:
            started = time.monotonic()
            batch = next(batches)
            waited = time.monotonic() - started
            loss = learner.train_on_batch(batch, recipe.learning_rate_at(done))
            if not math.isfinite(loss):
                raise FloatingPointError
            if state.step > first_step:  # The first step compiles the network, which is set-up.
                state.seconds += time.monotonic() - started
                state.waiting_seconds += waited
            state.step += 1
            state.losses.append(loss)
            done = progress()
            bar.update(task, completed=done, description=f"Step {state.step}, loss {np.mean(state.losses[-20:]):.3f}")
            if not validator or done >= 1:
                continue
            due = int(done * recipe.validations + 1e-9)
            # Until it has trained on as many pixels as a validation takes, a short run would mostly validate.
            fewest = max(FEWEST_STEPS_BETWEEN_VALIDATIONS, validator.pixels / batch.inputs[..., 0].size)
            if due > state.validations and len(state.losses) >= fewest:
                state.validations = due
                if not timed or (state.seconds > 30 and state.validation_seconds <= VALIDATION_SHARE * state.seconds):
                    _validate(learner, validator, state, out)
            if time.monotonic() > next_checkpoint:
                started = time.monotonic()
                state.save(out, learner)
                next_checkpoint = time.monotonic() + max(CHECKPOINT_SECONDS, 50 * (time.monotonic() - started))
    if validator and state.losses:
        _validate(learner, validator, state, out)


def validate_start(learner: Learner, validator: Validator, state: RunState) -> None:
    """Make the starting weights a candidate, so that fine-tuning never ends worse than it began."""
    state.start = _keep_if_best(learner, validator, state)
    say(f"Starting weights: validation {state.start}")


def _keep_if_best(learner: Learner, validator: Validator, state: RunState) -> Validation:
    weights = dict(learner.weights())
    # BatchNorm's statistics can overflow while the loss, which uses each batch's own, still looks healthy.
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise FloatingPointError
    validation = validator.validate(learner.predict)
    if state.best is None or validation.merit >= state.best.merit:
        scaled = {name: weights[name] * validation.logit_scale for name in learner.output_layer()}
        state.best, state.best_weights = validation, weights | scaled
    return validation


def _validate(learner: Learner, validator: Validator, state: RunState, out: Path) -> None:
    started = time.monotonic()
    validation = _keep_if_best(learner, validator, state)
    loss = float(np.mean(state.losses))
    row = {"step": state.step, "minutes": state.seconds / 60, "training_loss": loss}
    state.history.append(row | {f"validation_{name}": value for name, value in validation.scores.items()})
    state.losses.clear()
    write_history(out, state.history)
    say(f"Step {state.step}, {state.seconds / 60:.1f} min: loss {loss:.4f}; validation {validation}")
    state.seconds += time.monotonic() - started
    state.validation_seconds += time.monotonic() - started
