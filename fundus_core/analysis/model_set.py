"""The models of one analysis, and the columns that they allow."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fundus_core.errors import UserError, listing
from fundus_core.measurements.catalogue import measurements_for
from fundus_core.measurements.declaration import Column, Measurement
from fundus_core.models.folder import ModelFolder, shipped_models
from fundus_core.targets import VESSELS, Target, in_table_order

Models = str | Path | Sequence[str | Path] | None
Fingerprints = tuple[tuple[str, str], ...]
"""Each model's folder and the hash of its files."""


@dataclass(frozen=True)
class ModelSet:
    """Models whose outputs do not collide. Segmenters come first, in the order of their targets."""

    folders: tuple[ModelFolder, ...]

    @classmethod
    def open(cls, models: Models) -> "ModelSet":
        names = [models] if isinstance(models, str | Path) else models or shipped_models()
        folders = [ModelFolder.open(name) for name in names]
        order = cls(tuple(folders)).targets
        folders.sort(key=lambda f: (min(map(order.index, f.card.targets), default=len(order)), f.name))
        chosen = cls(tuple(folders))
        classifiers = (f"{folder.name}_probability" for folder in folders if folder.card.classifies)
        for outputs in ([*(target.name for target in order), *classifiers], [c.name for c in chosen.columns]):
            if repeated := [name for name, count in Counter(outputs).items() if count > 1]:
                raise UserError(
                    f"Two of the models would both write {listing(repeated)}. Run them into separate --out folders."
                )
        for folder in folders:
            if folder.exported:
                folder.read_export()
            if folder.card.preprocessing.region == "vessel_box" and VESSELS not in [target.name for target in order]:
                raise UserError(f"{folder.path} crops to the box of a vessel mask. Add --model {VESSELS}.")
        return chosen

    @property
    def fingerprints(self) -> Fingerprints:
        return tuple((str(folder.path.resolve()), folder.fingerprint()) for folder in self.folders)

    @cached_property
    def targets(self) -> list[Target]:
        return in_table_order(target for folder in self.folders for target in folder.card.targets)

    @cached_property
    def measurements(self) -> list[Measurement]:
        return measurements_for(self.targets, {f.name: f.card.classes for f in self.folders if f.card.classifies})

    @property
    def columns(self) -> list[Column]:
        return [column for measurement in self.measurements for column in measurement.columns]

    def describe(self) -> list[dict[str, object]]:
        """For run.json."""
        return [
            {"name": f.name, "hash": f.fingerprint(), "task": f.card.task, "thresholds": f.card.thresholds}
            | ({"classes": f.card.classes, "positive_class": f.card.positive_class} if f.card.classifies else {})
            for f in self.folders
        ]
