"""`python -m keras_lmbf.train`, and the same from Python."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from fundus_core.cli.command import as_command, run_command, taking
from fundus_core.cli.flags import Locations, Names
from fundus_core.datasets.registry import SEGMENTATION
from fundus_core.errors import UserError
from fundus_core.targets import GROUPS, TARGETS, VESSELS, names_in_task, target
from fundus_core.training.arguments import TrainerArguments, given, overridden, several
from keras_lmbf.presets import PRESETS
from keras_lmbf.tuning import start_keras

if TYPE_CHECKING:
    from fundus_core.models.folder import ModelFolder
    from fundus_core.training.interfaces import Learner
    from fundus_core.training.plan import Plan


@dataclass
class Arguments(TrainerArguments):
    dataset: Annotated[Names, Option(help=f"{', '.join(SEGMENTATION)}. Repeat it to train on several.")] = None
    data: Annotated[Locations, Option(help="The folder that holds the data set. One for each, or one for all.")] = None
    _: KW_ONLY
    task: Annotated[
        Names,
        Option(
            help=f"{', '.join([*TARGETS, *GROUPS])}, or a structure of your own. Repeatable. "
            "Default: that of --init or --teacher, or else vessels."
        ),
    ] = None
    preset: Annotated[str | None, Option(help=f"{', '.join(PRESETS)}. Default: paper, or that of --init.")] = None
    recipe: Annotated[str, Option(help="tuned; robust, for use on other cameras; or paper, the paper's settings.")] = (
        "tuned"
    )
    patch: Annotated[int | None, Option(help="Replaces the recipe's patch side, in pixels.")] = None
    healthy: Annotated[
        Locations, Option(help="A folder of photographs without lesions, from other cameras. Repeatable.")
    ] = None

    def overrides(self) -> dict[str, Any]:
        return super().overrides() | given(patch=self.patch)


def plan_for(arguments: Arguments) -> "Plan":
    from fundus_core.imaging.tiling import MULTIPLE
    from fundus_core.training.origin import Origin
    from fundus_core.training.plan import Plan, with_overrides
    from fundus_core.training.recipes import SegmentationRecipe
    from fundus_core.training.sources import check_covered, labelled_sources, with_healthy_eyes, with_unlabelled
    from keras_lmbf.recipes import recipe_for, with_room_for_fmab

    origin = Origin.of(arguments, "keras_lmbf")
    if origin.teacher and origin.teacher.card.classifies:
        raise UserError("This --teacher is a classifier, and draws no masks. Choose another.")
    names = names_in_task(arguments.task or origin.task or VESSELS)
    preset = origin.preset(PRESETS, arguments.preset)
    sources = labelled_sources(arguments, names)
    sources = with_unlabelled(sources, arguments, origin.teacher, names, classifies=False)
    if not arguments.task:  # Of the starting model's targets, those that the data label.
        names = tuple(name for name in names if any(name in source.dataset.classes for source in sources)) or names
    check_covered(sources, names)
    targets = [target(name, [point for source in sources for point in source.dataset.points]) for name in names]
    sources = with_healthy_eyes(sources, several(arguments.healthy), targets)

    begun = origin.recipe(SegmentationRecipe, arguments.recipe)
    recipe = begun or recipe_for(arguments.recipe, targets, sources[0].dataset.name, preset, origin.starting_card)
    recipe = with_overrides(recipe, arguments)
    if not begun and not arguments.patch:
        recipe = with_room_for_fmab(recipe, preset)
    side = min(recipe.preprocessing.size)
    recipe = overridden(recipe, patch=side if recipe.sampling == "whole" else arguments.patch)
    if recipe.patch % MULTIPLE or not 0 < recipe.patch <= side:
        raise UserError(f"--patch must be a multiple of {MULTIPLE}, and at most the working scale, {side}.")
    if recipe.sampling != "random":
        if arguments.healthy:
            raise UserError("--healthy needs the tuned or the robust --recipe.")
        recipe = replace(recipe, tile=max(recipe.patch, 2 * MULTIPLE))
    return Plan.of("keras_lmbf", arguments, origin, sources, names, preset, recipe)


@taking(Arguments)
def train(arguments: Arguments) -> "ModelFolder":
    """Train LMBF-Net to segment retinal photographs. Without --dataset, run a brief trial on generated images.

    The arguments are the command's flags.

    Example:
        train("drive", "data/DRIVE", "models/drive", minutes=10).card.validation["f1"]
    """
    return run_plan(plan_for(arguments))


def run_plan(plan: "Plan") -> "ModelFolder":
    from fundus_core.training.run import run

    def make_learner() -> "Learner":
        start_keras()
        from keras_lmbf.learner import KerasLearner

        return KerasLearner(plan.card)

    folder = run(plan, make_learner)
    assert folder is not None  # Keras trains in one process.
    return folder


main = as_command(train)

if __name__ == "__main__":
    run_command(main, "python -m keras_lmbf.train")
