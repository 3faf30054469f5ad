"""The flags of both trainers, declared once for the command line and for Python. Importing this loads no NumPy."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from fundus_core.cli import flags
from fundus_core.cli.flags import Location, Locations, Names


@dataclass
class TrainerArguments:
    dataset: Annotated[Names, Option(help="How to read --data. See docs/data.md.")] = None
    data: Annotated[Locations, Option(help="The folder that holds the data set.")] = None
    out: Annotated[Location, Option(help="The model folder to write. An unfinished run in it is resumed.")] = None
    _: KW_ONLY
    preset: str | None = None
    recipe: str = "tuned"
    minutes: Annotated[float | None, Option(help="Fit the whole schedule into this much training time.")] = None
    steps: Annotated[int | None, Option(help="Train for this many steps instead, which is repeatable.")] = None
    seed: flags.Seed = 0
    init: Annotated[Location, Option(help="Fine-tune this model folder or shipped model.")] = None
    teacher: Annotated[Location, Option(help="The model that labels the photographs in --unlabelled.")] = None
    unlabelled: Annotated[Locations, Option(help="A folder of photographs without labels. Repeatable.")] = None
    split: flags.Split = None
    name_column: flags.NameColumn = None
    patient_column: flags.PatientColumn = None
    size: Annotated[int | None, Option(min=32, max=4096, help="Replaces the recipe's working scale, in pixels.")] = None
    batch: Annotated[int | None, Option(min=2, help="Replaces the recipe's batch size.")] = None
    learning_rate: Annotated[float | None, Option(min=0, help="Replaces the recipe's learning rate.")] = None
    mirror: Annotated[
        bool | None, Option(help="Flip and turn pictures freely. Default: yes, unless the classes are left and right.")
    ] = None
    export: Annotated[bool, Option(help="Write model.onnx, with which `fundus analyze` needs no framework.")] = True

    def columns(self) -> dict[str, str]:
        return flags.named_columns(name=self.name_column, patient=self.patient_column)

    def overrides(self) -> dict[str, Any]:
        """The flags that replace a preset's or recipe's settings. A run resumes only with the same ones."""
        models = {flag: Path(model).name for flag, model in (("init", self.init), ("teacher", self.teacher)) if model}
        return given(size=self.size, batch=self.batch, learning_rate=self.learning_rate, mirror=self.mirror) | models


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def overridden[Settings](settings: Settings, **values: Any) -> Settings:
    """A preset or recipe with those fields replaced that the user gave."""
    return replace(settings, **given(**values))  # type: ignore[type-var]


def several(values: Any) -> Sequence[Any]:
    """The values of a flag that may be repeated."""
    return [values] if isinstance(values, str | os.PathLike) else list(values or [])
