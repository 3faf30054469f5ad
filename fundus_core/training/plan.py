"""A run as it was asked for, and the check that a folder holds that run and no other."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from fundus_core.datasets.registry import GENERATED
from fundus_core.errors import UserError
from fundus_core.files.hashes import digest
from fundus_core.models.card import Card
from fundus_core.models.folder import card_of_run
from fundus_core.targets import CLASSIFICATION, task_of
from fundus_core.training.arguments import TrainerArguments, overridden
from fundus_core.training.origin import Origin
from fundus_core.training.recipes import Recipe, SegmentationRecipe
from fundus_core.training.sources import Source

# Two runs are the same run if their cards agree in these.
IDENTITY = (
    "package",
    "task",
    "classes",
    "splits",
    "preset",
    "recipe",
    "seed",
    "budget",
    "init",
    "teacher",
    "data_fingerprint",
)
TRIAL_STEPS = 40
UPRIGHT_DEGREES = 15


@dataclass(frozen=True)
class Plan:
    """
    Attributes:
        card: As far as it is known before training.
        preset: The model package's own dataclass.
    """

    card: Card
    preset: Any
    recipe: Recipe
    sources: Sequence[Source]
    origin: Origin
    out: Path
    export: bool

    @classmethod
    def of(
        cls,
        package: Literal["keras_lmbf", "paddle_omsa"],
        arguments: TrainerArguments,
        origin: Origin,
        sources: Sequence[Source],
        classes: tuple[str, ...],
        preset: Any,
        recipe: Recipe,
    ) -> "Plan":
        if not 0 <= arguments.seed < 2**31:
            raise UserError(f"--seed must lie between 0 and {2**31 - 1}.")
        datasets = [source.dataset for source in sources]
        if datasets[0].name == GENERATED:  # Generated pictures are for a trial, which should not take long.
            recipe = replace(recipe, steps=TRIAL_STEPS, validations=2)
        elif not arguments.out:
            raise UserError("--out is missing. Name a new folder for the model.")
        tile = recipe.tile if isinstance(recipe, SegmentationRecipe) else None
        start = origin.starting_card
        alike = start if start and start.classes == classes else None
        card = Card(
            package=package,
            task=task_of(classes) if tile else CLASSIFICATION,
            classes=classes,
            points=tuple(name for name in classes if any(name in dataset.points for dataset in datasets)),
            activation="sigmoid" if tile and len(classes) > 1 else "softmax",
            preprocessing=recipe.preprocessing,
            tile=tile,
            least_evidence=alike.least_evidence if alike else 0,
            evidence_groups=alike.evidence_groups if alike else (),
            misled_by_myopia=bool(start and start.misled_by_myopia and set(classes) & set(start.classes)),
            preset=asdict(preset),
            recipe=asdict(recipe),
            flags=arguments.overrides(),
            splits={dataset.name: dataset.split for dataset in datasets if dataset.split},
            columns=arguments.columns(),
            incomplete={dataset.name: dataset.shortfall for dataset in datasets if dataset.shortfall},
            data_fingerprint=digest("".join(dataset.fingerprint() for dataset in datasets).encode()),
            init=origin.init,
            teacher=origin.teacher_hash,
            seed=arguments.seed,
            budget=_budget(arguments, recipe),
        )
        out = Path(arguments.out or tempfile.mkdtemp(prefix="trial-model-"))
        return cls(card, preset, recipe, sources, origin, out, arguments.export)

    def check_folder(self) -> None:
        """Refuse a folder that holds anything but this same run."""
        out, card = self.out, self.card
        if old := card_of_run(out):
            if old.package == card.package:  # With the defaults of the fields that later releases added.
                preset, recipe = old.preset_as(type(self.preset)), old.recipe_as(type(self.recipe))
                old = replace(old, preset=asdict(preset), recipe=asdict(recipe))
            changed = [field for field in IDENTITY if getattr(old, field) != getattr(card, field)]
            if not changed and old.flags is not None and card.flags is not None:
                changed = [flag for flag in old.flags | card.flags if old.flags.get(flag) != card.flags.get(flag)]
            if changed:
                differences = ", ".join(changed).replace("_", " ")
                raise UserError(f"{out} holds a different run (other {differences}). Choose a new --out folder.")
        elif out.exists() and (not out.is_dir() or any(not path.name.startswith(".") for path in out.iterdir())):
            raise UserError(f"{out} exists and is no training run. Choose a new or empty --out folder.")

    def describe(self) -> str:
        """Enough to notice a mistyped label, or patient ids that were not picked up."""
        card, datasets = self.card, [source.dataset for source in self.sources]
        training = [sample for dataset in datasets if dataset.split for sample in dataset.train]

        def target(name: str) -> str:
            labelled = sum(name in sample.labels for sample in training)
            return name if labelled == len(training) else f"{name} (labelled in {labelled} training images)"

        def size(part: str, title: str) -> str:
            patients = [(i, s.patient) for i, data in enumerate(datasets) if data.split for s in getattr(data, part)]
            return f"{len(patients)} {title} of {len(set(patients))} patients"

        if card.classifies:
            positive = f" (positive: {card.positive_class})" if card.positive_class else ""
            words = [f"classes {', '.join(card.classes)}{positive}"]
        else:
            words = [", ".join(map(target, card.classes))]
        if training:
            parts = {"train": "train images", "validation": "validation images", "test": "images held for test"}
            words.append(", ".join(size(*pair) for pair in parts.items()))
        words += [f"{len(data.samples)} {data.name} images" for data in datasets if not data.split]
        words += [f"{name} is {shortfall}" for name, shortfall in card.incomplete.items()]
        ((unit, amount),) = card.budget.items()
        return "; ".join([*words, f"{amount:g} {unit} in all"])


def with_overrides[AnyRecipe: Recipe](recipe: AnyRecipe, arguments: TrainerArguments, sided: bool = False) -> AnyRecipe:
    """The recipe with the common flags applied. `sided` says that the labels tell left from right."""
    size, limits = (arguments.size,) * 2 if arguments.size else None, recipe.augmentation
    if not (not sided if arguments.mirror is None else arguments.mirror):
        # A half turn swaps left and right as a mirror does.
        limits = replace(limits, mirror=False, degrees=min(limits.degrees, UPRIGHT_DEGREES))
    recipe = replace(recipe, preprocessing=overridden(recipe.preprocessing, size=size), augmentation=limits)
    return overridden(recipe, batch=arguments.batch, learning_rate=arguments.learning_rate)


def _budget(arguments: TrainerArguments, recipe: Recipe) -> dict[str, float]:
    """Without --minutes or --steps, the recipe's steps."""
    if arguments.minutes is not None and arguments.steps is not None:
        raise UserError("Give --minutes or --steps, not both.")
    unit, amount = ("steps", arguments.steps) if arguments.minutes is None else ("minutes", arguments.minutes)
    amount = recipe.steps if amount is None else amount
    if not 0 < amount < math.inf:
        raise UserError(f"--{unit} must be a number above zero, not {amount}.")
    return {unit: amount}
