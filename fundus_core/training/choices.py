"""Turning the trainers' common flags into data sets and settings."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from fundus_core.console import say
from fundus_core.datasets.healthy import healthy_eyes
from fundus_core.datasets.registry import GENERATED, load_dataset
from fundus_core.datasets.samples import DataSet
from fundus_core.errors import UserError, check_choice
from fundus_core.models.folder import ModelFolder
from fundus_core.tasks import LESIONS, SEGMENTATION_TASKS
from fundus_core.training.recipes import AnyRecipe, SegmentationRecipe

Settings = TypeVar("Settings")
Location = str | os.PathLike[str]

TRIAL_STEPS = 40


def overridden(settings: Settings, **given: Any) -> Settings:
    """A preset or recipe with those fields replaced that the user gave."""
    return replace(settings, **{name: value for name, value in given.items() if value is not None})  # type: ignore[type-var]


def chosen_preset(presets: Mapping[str, Settings], name: str | None, init: ModelFolder | None) -> Settings:
    """The named preset, or else the shape of the model to start from, or else `paper`."""
    if init and not name:
        return init.card.preset_as(type(presets["paper"]))
    check_choice("preset", name or "paper", presets)
    return presets[name or "paper"]


def at_scale(recipe: AnyRecipe, size: int | None, init: ModelFolder | None) -> AnyRecipe:
    """The recipe at the given working scale, or else at the starting model's, if that prepares images alike."""
    scale = recipe.preprocessing.size
    if init and replace(init.card.preprocessing, size=scale) == recipe.preprocessing:
        scale = init.card.preprocessing.size
    return replace(recipe, preprocessing=replace(recipe.preprocessing, size=(size, size) if size else scale))


def brief_if_generated(recipe: AnyRecipe, dataset: DataSet) -> AnyRecipe:
    """Generated pictures are for a trial, which should not take a recipe's full length."""
    return replace(recipe, steps=TRIAL_STEPS, validations=2) if dataset.name == GENERATED else recipe


def chosen_datasets(
    dataset: str | Sequence[str] | None,
    data: Location | Sequence[Location] | None,
    split: str | None,
    structures: Sequence[str] = (),
) -> list[DataSet]:
    """Load each named data set, from one folder each or from one folder for all. With none, generate pictures."""
    names = _several(dataset)
    folders = _several(data)
    if not names:
        if folders:
            raise UserError("--data needs --dataset, which says how to read it.")
        say(
            "No --dataset was given, so this is a brief trial on generated images. Its model is of no use on real ones."
        )
        names = [GENERATED]
    if len(set(names)) < len(names) or len(folders) not in (0, 1, len(names)):
        raise UserError("Name each --dataset once, with one --data for each or one for all.")
    if len(folders) < len(names):
        folders = (folders or [None]) * len(names)
    return [load_dataset(name, folder, split, structures) for name, folder in zip(names, folders, strict=True)]


def chosen_healthy(
    folders: Location | Sequence[Location] | None, task: str, recipe: SegmentationRecipe
) -> list[DataSet]:
    if folders and (not set(SEGMENTATION_TASKS[task]) <= set(LESIONS) or recipe.sampling != "random"):
        raise UserError("--healthy is for a lesion --task, with the tuned or the robust --recipe.")
    return [healthy_eyes(Path(folder), SEGMENTATION_TASKS[task]) for folder in _several(folders)]


def _several(given: Any) -> list[Any]:
    """The values of a flag that may be repeated."""
    return [given] if isinstance(given, str | os.PathLike) else list(given or [])


def chosen_out(out: Location | None, datasets: Sequence[DataSet]) -> Path:
    if out is None and datasets[0].name != GENERATED:
        raise UserError("--out is missing. Name a new folder for the model.")
    return Path(out or tempfile.mkdtemp(prefix="trial-model-"))
