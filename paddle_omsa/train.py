"""`python -m paddle_omsa.train`, and the same from Python."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from fundus_core.cli import flags
from fundus_core.cli.command import run_command
from fundus_core.datasets.registry import CLASSIFICATION as DATASETS
from fundus_core.errors import UserError, check_choice
from fundus_core.tasks import CLASSIFICATION
from paddle_omsa.presets import ABLATIONS, BASELINES, PRESETS, ablated
from paddle_omsa.recipes import PAPER_SEED, recipe_for
from paddle_omsa.tuning import start_paddle

if TYPE_CHECKING:
    from fundus_core.models.card import Card
    from fundus_core.models.folder import ModelFolder
    from fundus_core.training.roles import Learner


def train(
    dataset: str | None = None,
    data: str | Path | None = None,
    out: str | Path | None = None,
    *,
    preset: str | None = None,
    recipe: str = "tuned",
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = PAPER_SEED,
    init: str | Path | None = None,
    split: str | None = None,
    size: int | None = None,
    batch: int | None = None,
    learning_rate: float | None = None,
    heads: int | None = None,
    depth: int | None = None,
    upsampling: str | None = None,
    ablation: str | None = None,
    pretrained: bool = False,
    vessel_masks: str | Path | None = None,
    export: bool = True,
) -> "ModelFolder | None":
    """Train a classifier into the model folder `out`. The arguments are the command's flags.

    Of several data-parallel processes, only the first returns the folder.

    Example:
        train("palm", "data/PALM", "models/myopia", preset="small", minutes=10).card.validation["auc"]
    """
    from fundus_core.datasets.inputs import with_vessel_masks
    from fundus_core.models.folder import ModelFolder
    from fundus_core.training.choices import (
        at_scale,
        brief_if_generated,
        chosen_datasets,
        chosen_out,
        chosen_preset,
        overridden,
    )
    from fundus_core.training.earlier import as_begun
    from fundus_core.training.run import Request, run

    start_paddle()
    start = ModelFolder.open(init, "paddle_omsa") if init else None
    shape = chosen_preset(PRESETS, preset, start)
    if shape.architecture in BASELINES and (heads or depth or upsampling or ablation):
        raise UserError(
            "--heads, --depth, --upsampling and --ablation shape OMSA-FENet, not a baseline. Leave them out."
        )
    if pretrained and shape.architecture not in BASELINES:
        raise UserError("Only the baselines have pretrained weights. To start from a model of your own, use --init.")
    check_choice("upsampling", upsampling or "bilinear", ("bilinear", "transposed"))
    shape = overridden(shape, heads=heads, depth=depth, upsampling=upsampling, pretrained=pretrained or None)
    if ablation:
        shape = ablated(shape, ablation)
    (loaded,) = chosen_datasets(dataset, data, split)

    plan = as_begun(recipe_for(recipe, shape, loaded, batch), "paddle_omsa", out)
    plan = overridden(plan, batch=batch, learning_rate=learning_rate)
    if size and size % 32:
        raise UserError("--size must be a multiple of 32.")
    plan = at_scale(plan, size, start)
    if vessel_masks:
        loaded = with_vessel_masks(loaded, Path(vessel_masks))
        plan = replace(plan, preprocessing=replace(plan.preprocessing, region="vessel_box"))
    plan = brief_if_generated(plan, loaded)

    def make_learner(card: "Card") -> "Learner":
        from paddle_omsa.learner import PaddleLearner

        return PaddleLearner(card, plan)

    request = Request(
        package="paddle_omsa",
        task=CLASSIFICATION,
        datasets=[loaded],
        preset=shape,
        recipe=plan,
        out=chosen_out(out, [loaded]),
        minutes=minutes,
        steps=steps,
        seed=seed,
        init=start,
        export=export,
        leads=not int(os.environ.get("PADDLE_TRAINER_ID", 0)),
    )
    return run(request, make_learner)


def main(
    dataset: Annotated[str | None, Option(help=f"{', '.join(DATASETS)}.")] = None,
    data: flags.Data = None,
    out: flags.Out = None,
    preset: Annotated[str | None, Option(help=f"{', '.join(PRESETS)}. Default: paper, or that of --init.")] = None,
    recipe: Annotated[str, Option(help="tuned, or paper for the paper's settings.")] = "tuned",
    minutes: flags.Minutes = None,
    steps: flags.Steps = None,
    seed: flags.Seed = PAPER_SEED,
    init: flags.Init = None,
    split: flags.Split = None,
    size: flags.Size = None,
    batch: flags.Batch = None,
    learning_rate: flags.LearningRate = None,
    heads: Annotated[int | None, Option(min=1, help="The Transformer's heads. The paper tries 10, 12 and 14.")] = None,
    depth: Annotated[int | None, Option(min=1, help="Blocks in all. The paper tries 10, 14 and 16.")] = None,
    upsampling: Annotated[str | None, Option(help="bilinear (the default) or transposed.")] = None,
    ablation: Annotated[str | None, Option(help=f"One of the paper's ablations: {', '.join(ABLATIONS)}.")] = None,
    pretrained: Annotated[bool, Option("--pretrained", help="Download a baseline's ImageNet weights.")] = False,
    vessel_masks: flags.VesselMasks = None,
    export: flags.Export = True,
) -> None:
    """Train OMSA-FENet or a baseline to classify images. Without --dataset, run a brief trial on generated images."""
    train(**locals())


if __name__ == "__main__":
    run_command(main, "python -m paddle_omsa.train")
