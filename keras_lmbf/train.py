"""`python -m keras_lmbf.train`, and the same from Python."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from fundus_core.cli import flags
from fundus_core.cli.command import run_command
from fundus_core.datasets.registry import SEGMENTATION
from fundus_core.errors import UserError, check_choice
from fundus_core.tasks import SEGMENTATION_TASKS
from keras_lmbf.presets import PRESETS
from keras_lmbf.recipes import recipe_for
from keras_lmbf.tuning import start_keras

if TYPE_CHECKING:
    from fundus_core.models.card import Card
    from fundus_core.models.folder import ModelFolder
    from fundus_core.training.roles import Learner


def train(
    dataset: str | Sequence[str] | None = None,
    data: str | Path | Sequence[str | Path] | None = None,
    out: str | Path | None = None,
    *,
    task: str | None = None,
    preset: str | None = None,
    recipe: str = "tuned",
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    init: str | Path | None = None,
    split: str | None = None,
    size: int | None = None,
    patch: int | None = None,
    healthy: str | Path | Sequence[str | Path] | None = None,
    batch: int | None = None,
    learning_rate: float | None = None,
    export: bool = True,
) -> "ModelFolder":
    """Train a segmentation network into the model folder `out`. The arguments are the command's flags.

    Example:
        train("drive", "data/DRIVE", "models/drive", minutes=10).card.validation["f1"]
    """
    from fundus_core.imaging.tiling import MULTIPLE
    from fundus_core.training.choices import (
        at_scale,
        brief_if_generated,
        chosen_datasets,
        chosen_healthy,
        chosen_out,
        chosen_preset,
        overridden,
    )
    from fundus_core.training.earlier import as_begun, presets_as_begun, starting_model
    from fundus_core.training.run import Request, run

    start = starting_model(init, "keras_lmbf", out)
    task = task or (start.card.task if start else "vessels")
    check_choice("task", task, SEGMENTATION_TASKS)
    shape = chosen_preset(presets_as_begun(PRESETS, "keras_lmbf", out), preset, start)
    datasets = chosen_datasets(dataset, data, split, SEGMENTATION_TASKS[task])

    plan = as_begun(recipe_for(recipe, task, datasets[0].name, shape.stride), "keras_lmbf", out)
    plan = at_scale(plan, size, start if start and start.card.task == task else None)
    if plan.sampling == "whole":
        patch = plan.preprocessing.size[0]
    plan = overridden(plan, patch=patch, batch=batch, learning_rate=learning_rate)
    if plan.patch % MULTIPLE or not 0 < plan.patch <= min(plan.preprocessing.size):
        raise UserError(
            f"--patch must be a multiple of {MULTIPLE}, and at most the working scale, {min(plan.preprocessing.size)}."
        )
    if recipe == "paper":
        plan = replace(plan, tile=max(plan.patch, 2 * MULTIPLE))
    plan = brief_if_generated(plan, datasets[0])

    def make_learner(card: "Card") -> "Learner":
        start_keras()
        from keras_lmbf.learner import KerasLearner

        return KerasLearner(card, plan)

    request = Request(
        package="keras_lmbf",
        task=task,
        datasets=datasets,
        healthy=chosen_healthy(healthy, task, plan),
        preset=shape,
        recipe=plan,
        out=chosen_out(out, datasets),
        minutes=minutes,
        steps=steps,
        seed=seed,
        init=start,
        export=export,
    )
    folder = run(request, make_learner)
    assert folder is not None  # Keras trains in one process.
    return folder


def main(
    dataset: Annotated[
        list[str] | None, Option(help=f"{', '.join(SEGMENTATION)}. Repeat it to train on several.")
    ] = None,
    data: Annotated[
        list[Path] | None, Option(help="The folder that holds the data set. One for each, or one for all.")
    ] = None,
    out: flags.Out = None,
    task: Annotated[
        str | None, Option(help=f"{', '.join(SEGMENTATION_TASKS)}. Default: vessels, or that of --init.")
    ] = None,
    preset: Annotated[str | None, Option(help=f"{', '.join(PRESETS)}. Default: paper, or that of --init.")] = None,
    recipe: Annotated[
        str, Option(help="tuned; robust, for use on other cameras; or paper, the paper's settings.")
    ] = "tuned",
    minutes: flags.Minutes = None,
    steps: flags.Steps = None,
    seed: flags.Seed = 0,
    init: flags.Init = None,
    split: flags.Split = None,
    size: flags.Size = None,
    patch: Annotated[int | None, Option(help="Replaces the recipe's patch side, in pixels.")] = None,
    healthy: Annotated[
        list[Path] | None, Option(help="A folder of photographs without lesions, from other cameras. Repeatable.")
    ] = None,
    batch: flags.Batch = None,
    learning_rate: flags.LearningRate = None,
    export: flags.Export = True,
) -> None:
    """Train LMBF-Net to segment retinal photographs. Without --dataset, run a brief trial on generated images."""
    train(**locals())


if __name__ == "__main__":
    run_command(main, "python -m keras_lmbf.train")
