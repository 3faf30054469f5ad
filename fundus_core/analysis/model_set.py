"""The models of one analysis, and the measurements that they allow."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from fundus_core.analysis.atrophy import MYOPIA_MODEL
from fundus_core.errors import UserError, listing
from fundus_core.measurements.catalogue import measurements_for
from fundus_core.measurements.declaration import Column, Measurement
from fundus_core.measurements.quality import QUALITY_CLASSES
from fundus_core.models.folder import SHIPPED, ModelFolder, shipped_models
from fundus_core.targets import VESSELS, Target, in_table_order, target

Models = str | Path | Sequence[str | Path] | None

QUALITY_MODEL = "quality"
ONLY_WHEN_NAMED = ("lmbf_drive",)


class Chosen(NamedTuple):
    """A model's folder, the hash of its files, and those of its structures that are used."""

    path: str
    fingerprint: str
    structures: tuple[str, ...]


@dataclass(frozen=True)
class ModelSet:
    """Models whose outputs do not collide. Segmenters come first, in the order of their targets. Workers get a copy.

    Attributes:
        from_masks: The structures that no model gives, but `--masks` does.
    """

    chosen: tuple[Chosen, ...]
    from_masks: tuple[str, ...] = ()
    all_columns: bool = False

    @classmethod
    def open(
        cls, models: Models, swap: Models = None, fundus_check: bool = True, all_columns: bool = False
    ) -> "ModelSet":
        """Each model of `swap` takes over its structures from the others, or the place of a classifier of its name."""
        defaults = [name for name in shipped_models() if name not in (QUALITY_MODEL, *ONLY_WHEN_NAMED)]
        named, swapped = _opened(models or defaults), _opened(swap or [])
        if fundus_check and not any(folder.card.classes == QUALITY_CLASSES for folder in named + swapped):
            named += _opened([name for name in shipped_models() if name == QUALITY_MODEL])
        taken = {name for folder in swapped for name in _outputs(folder)}
        used = [(f, outputs) for f in named if (outputs := [name for name in _outputs(f) if name not in taken])]
        used += [(folder, _outputs(folder)) for folder in swapped]
        misled = fundus_check and any(folder.card.misled_by_myopia for folder, _ in used)
        if misled and MYOPIA_MODEL not in (folder.name for folder, _ in used):
            used += [(folder, _outputs(folder)) for folder in _opened(SHIPPED / MYOPIA_MODEL)]
        order = [found.name for found in in_table_order(t for folder, _ in used for t in folder.card.targets)]
        used.sort(key=lambda pair: (min(map([*order, *pair[1]].index, pair[1])), pair[0].name))
        _refuse_repeated([name for _, outputs in used for name in outputs])
        chosen = (
            Chosen(str(folder.path.resolve()), folder.fingerprint(), () if folder.card.classifies else tuple(outputs))
            for folder, outputs in used
        )
        models_in_use = cls(tuple(chosen), all_columns=all_columns)
        _refuse_repeated([column.name for column in models_in_use.columns()])
        for folder, _ in used:
            if folder.exported:
                folder.read_export()
            if folder.card.preprocessing.region == "vessel_box" and VESSELS not in order:
                raise UserError(f"{folder.path} crops to the box of a vessel mask. Add --model {VESSELS}.")
        return models_in_use

    def with_masks_of(self, structures: Iterable[str]) -> "ModelSet":
        known = {found.name for found in self.targets}
        return replace(self, from_masks=tuple(sorted(target(name).name for name in set(structures) - known)))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Without what it has opened and declared since."""
        return ModelSet, (self.chosen, self.from_masks, self.all_columns)

    @cached_property
    def folders(self) -> list[ModelFolder]:
        return [ModelFolder.open(model.path) for model in self.chosen]

    @cached_property
    def targets(self) -> list[Target]:
        pairs = zip(self.chosen, self.folders, strict=True)
        found = [target(name, folder.card.points) for model, folder in pairs for name in model.structures]
        return in_table_order([*found, *map(target, self.from_masks)])

    @cached_property
    def measurements(self) -> list[Measurement]:
        classifiers = {folder.name: folder.card for folder in self.folders if folder.card.classifies}
        return measurements_for(self.targets, classifiers, self.all_columns)

    def columns(self, micrometres: bool = False) -> list[Column]:
        return [column for measurement in self.measurements for column in measurement.columns_with(micrometres)]

    def behind(self, measurement: Measurement) -> list[ModelFolder]:
        """The models whose outputs it reads."""
        pairs = zip(self.chosen, self.folders, strict=True)
        return [folder for model, folder in pairs if set(model.structures or [folder.name]) & set(measurement.needs)]

    def describe(self) -> list[dict[str, object]]:
        """For run.json."""
        return [
            {"name": f.name, "hash": model.fingerprint, "task": f.card.task, "thresholds": f.card.thresholds}
            | ({"classes": f.card.classes, "positive_class": f.card.positive_class} if f.card.classifies else {})
            | ({"used_for": model.structures} if model.structures != f.card.structures else {})
            for model, f in zip(self.chosen, self.folders, strict=True)
        ]


def _opened(models: str | Path | Sequence[str | Path]) -> list[ModelFolder]:
    return list(map(ModelFolder.open, [models] if isinstance(models, str | Path) else models))


def _outputs(folder: ModelFolder) -> list[str]:
    return list(folder.card.structures) or [f"{folder.name}_probability"]


def _refuse_repeated(outputs: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(outputs).items() if count > 1]:
        raise UserError(
            f"Two of the models would both write {listing(repeated)}. "
            "Name the one that should with --swap, or run them into separate --out folders."
        )
