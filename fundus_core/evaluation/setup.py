"""A model folder, the data that it is scored on, and the rule that it has not seen them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fundus_core.datasets.registry import load_dataset
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.errors import UserError, listing
from fundus_core.imaging.identity import Identity, Known
from fundus_core.models.card import Card
from fundus_core.models.folder import SHIPPED, ModelFolder


@dataclass(frozen=True)
class EvaluationSetup:
    """A model, the part of a data set that it is scored on, and where the results go."""

    folder: ModelFolder
    dataset: DataSet
    part: str
    out: Path

    @classmethod
    def of(
        cls,
        folder: ModelFolder,
        data: str | Path | None,
        dataset: str | None,
        split: str | None,
        part: str,
        out: str | Path | None,
        variant: str = "",
        columns: Mapping[str, str] | None = None,
    ) -> "EvaluationSetup":
        """What is not given follows the model's own training."""
        card = folder.card
        name = dataset or _own_data_set(card, data)
        classes = card.classes if card.classifies else ()
        headings = {**card.columns, **(columns or {})}
        loaded = load_dataset(
            name, data, split or card.splits.get(name), card.structures, columns=headings, classes=classes
        )
        home = Path("evaluation", folder.name) if folder.path.parent == SHIPPED else folder.path / "evaluation"
        return cls(folder, loaded, part, Path(out or home / "-".join(filter(None, (name, split, part, variant)))))

    @property
    def source(self) -> dict[str, Any]:
        card = self.folder.card
        training = {
            "preset": card.preset["name"],
            "recipe": card.recipe["name"],
            "splits": card.splits,
            "seed": card.seed,
        } | ({"incomplete": card.incomplete} if card.incomplete else {})
        return {
            "model": self.folder.name,
            "hash": self.folder.fingerprint(),
            "steps": card.steps,
            "minutes": card.minutes,
        } | training

    def refuse_seen(self, samples: Sequence[Sample], identities: Sequence[Identity]) -> None:
        card = self.folder.card
        learned = Known(card.identities([*card.trained_on, *(() if self.part == "validation" else card.validated_on)]))
        if seen := [sample.name for sample, found in zip(samples, identities, strict=True) if found in learned]:
            raise UserError(
                f"This model learned from {len(seen)} of these {self.part} images ({listing(seen)}) or from copies, "
                "so their scores would flatter it. Score on images that it has not seen."
            )


def _own_data_set(card: Card, data: str | Path | None) -> str:
    """The data set that the model learned from. Of several, the one that `data` holds."""
    if len(card.splits) == 1:
        return next(iter(card.splits))
    found = []
    for name, split in card.splits.items():
        with suppress(UserError):
            found.append(load_dataset(name, data, split, card.structures).name)
    if len(found) != 1:
        raise UserError(
            f"This model learned from {listing(card.splits) or 'a teacher'}. Name the data set with --dataset."
        )
    return found[0]
