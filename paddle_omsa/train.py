"""`python -m paddle_omsa.train`, and the same from Python."""

import os
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from fundus_core.cli import flags
from fundus_core.cli.command import as_command, run_command, taking
from fundus_core.datasets.registry import CLASSIFICATION
from fundus_core.errors import UserError, check_choice
from fundus_core.training.arguments import TrainerArguments, given, overridden, several
from paddle_omsa.presets import ABLATIONS, BASELINES, PRESETS, Preset, ablated
from paddle_omsa.tuning import start_paddle

if TYPE_CHECKING:
    from fundus_core.models.folder import ModelFolder
    from fundus_core.training.plan import Plan

PAPER_SEED = 42


@dataclass
class Arguments(TrainerArguments):
    dataset: Annotated[str | None, Option(help=f"{', '.join(CLASSIFICATION)}.")] = None
    data: flags.Data = None
    _: KW_ONLY
    preset: Annotated[str | None, Option(help=f"{', '.join(PRESETS)}. Default: paper, or that of --init.")] = None
    recipe: Annotated[str, Option(help="tuned, or paper for the paper's settings.")] = "tuned"
    seed: flags.Seed = PAPER_SEED
    positive: flags.Positive = None
    classes: Annotated[flags.Names, Option(help="Your classes from the lowest grade to the highest, with commas.")] = (
        None
    )
    label_column: flags.LabelColumn = None
    heads: Annotated[int | None, Option(min=1, help="The Transformer's heads. The paper tries 10, 12 and 14.")] = None
    depth: Annotated[int | None, Option(min=1, help="Blocks in all. The paper tries 10, 14 and 16.")] = None
    upsampling: Annotated[str | None, Option(help="bilinear (the default) or transposed.")] = None
    ablation: Annotated[str | None, Option(help=f"One of the paper's ablations: {', '.join(ABLATIONS)}.")] = None
    pretrained: Annotated[bool, Option("--pretrained", help="Download a baseline's ImageNet weights.")] = False
    vessel_masks: flags.VesselMasks = None

    def columns(self) -> dict[str, str]:
        return super().columns() | flags.named_columns(label=self.label_column)

    def shape(self) -> dict[str, Any]:
        return given(heads=self.heads, depth=self.depth, upsampling=self.upsampling, pretrained=self.pretrained or None)

    def overrides(self) -> dict[str, Any]:
        return super().overrides() | self.shape() | given(ablation=self.ablation)


def plan_for(arguments: Arguments) -> "Plan":
    from fundus_core.datasets.classes import name_a_side
    from fundus_core.datasets.classifier_input import with_vessel_masks
    from fundus_core.files.tables import canonical
    from fundus_core.training.origin import Origin
    from fundus_core.training.plan import Plan, with_overrides
    from fundus_core.training.recipes import ClassificationRecipe
    from fundus_core.training.sources import labelled_sources, with_unlabelled
    from paddle_omsa.recipes import recipe_for

    if arguments.size and arguments.size % 32:
        raise UserError("--size must be a multiple of 32.")
    origin = Origin.of(arguments, "paddle_omsa")
    preset = _shaped(origin.preset(PRESETS, arguments.preset), arguments)
    order = [canonical(name) for names in several(arguments.classes) for name in names.split(",")]
    known = origin.cards[0].classes if origin.cards else ()
    sources = labelled_sources(arguments, positive=arguments.positive, classes=order, known_classes=known)
    classes = sources[0].dataset.classes if sources else origin.cards[-1].classes
    sources = with_unlabelled(sources, arguments, origin.teacher, classes, classifies=True)

    recipe = origin.recipe(ClassificationRecipe, arguments.recipe) or recipe_for(
        arguments.recipe, preset, sources[0].dataset, arguments.batch, origin.starting_card
    )
    recipe = with_overrides(recipe, arguments, name_a_side(classes))
    if arguments.vessel_masks:
        sources[0] = replace(sources[0], dataset=with_vessel_masks(sources[0].dataset, Path(arguments.vessel_masks)))
        recipe = replace(recipe, preprocessing=replace(recipe.preprocessing, region="vessel_box"))
    return Plan.of("paddle_omsa", arguments, origin, sources, classes, preset, recipe)


def _shaped(preset: Preset, arguments: Arguments) -> Preset:
    if preset.architecture in BASELINES and (arguments.shape().keys() - {"pretrained"} or arguments.ablation):
        raise UserError(
            "--heads, --depth, --upsampling and --ablation shape OMSA-FENet, not a baseline. Leave them out."
        )
    if arguments.pretrained and preset.architecture not in BASELINES:
        raise UserError("Only the baselines have pretrained weights. To start from a model of your own, use --init.")
    check_choice("upsampling", arguments.upsampling or "bilinear", ("bilinear", "transposed"))
    preset = overridden(preset, **arguments.shape())
    return ablated(preset, arguments.ablation) if arguments.ablation else preset


@taking(Arguments)
def train(arguments: Arguments) -> "ModelFolder | None":
    """Train OMSA-FENet or a baseline to classify images. Without --dataset, run a brief trial on generated images.

    The arguments are the command's flags. Of several data-parallel processes, only the first returns the folder.

    Example:
        train("palm", "data/PALM", "models/myopia", preset="small", minutes=10).card.validation["auc"]
    """
    start_paddle()
    return run_plan(plan_for(arguments))


def run_plan(plan: "Plan") -> "ModelFolder | None":
    from fundus_core.training.run import run

    start_paddle()
    from paddle_omsa.learner import PaddleLearner

    return run(plan, lambda: PaddleLearner(plan.card), leads=not int(os.environ.get("PADDLE_TRAINER_ID", 0)))


main = as_command(train)

if __name__ == "__main__":
    run_command(main, "python -m paddle_omsa.train")
