"""What a run builds on: the run that its folder already holds, the model to start from, and the teacher."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fundus_core.errors import UserError, check_choice
from fundus_core.models.card import Card
from fundus_core.models.folder import CARD, ModelFolder, card_of_run
from fundus_core.training.arguments import TrainerArguments
from fundus_core.training.checkpoint import CHECKPOINT


@dataclass(frozen=True)
class Origin:
    """A run that has begun takes its preset, recipe and starting model from its own card, whatever changed since.

    Attributes:
        start: The model that `--init` names. None once the run has weights of its own.
        init, teacher_hash: The hashes of those models' weights, as they were when the run began.
    """

    begun: Card | None = None
    start: ModelFolder | None = None
    teacher: ModelFolder | None = None
    init: str | None = None
    teacher_hash: str | None = None

    @classmethod
    def of(cls, arguments: TrainerArguments, package: str) -> "Origin":
        if bool(arguments.teacher) != bool(arguments.unlabelled):
            raise UserError("--teacher and --unlabelled go together: the one labels the other.")
        out = Path(arguments.out) if arguments.out else None
        card = card_of_run(out) if out else None
        begun = card if card and card.package == package else None
        under_way = bool(out and begun and any((out / name).exists() for name in (CHECKPOINT, CARD)))

        def hash_of(model: str | Path | None, recorded: str | None) -> str | None:
            # A later release may ship other weights under the same name, and a user may have tidied theirs away.
            if model and recorded and under_way and not os.path.exists(Path(model, CARD)):
                return recorded
            return ModelFolder.open(model).weights_hash() if model else None

        return cls(
            begun,
            ModelFolder.open(arguments.init, package) if arguments.init and not under_way else None,
            ModelFolder.open(arguments.teacher) if arguments.teacher else None,
            hash_of(arguments.init, begun.init if begun else None),
            hash_of(arguments.teacher, begun.teacher if begun else None),
        )

    @property
    def starting_card(self) -> Card | None:
        """The card that a fine-tuned model takes its defaults from."""
        return self.start.card if self.start else self.begun if self.init else None

    @property
    def task(self) -> str | None:
        """The task that the starting model or the teacher implies."""
        card = self.starting_card or (self.teacher and (self.begun or self.teacher.card))
        return card.task if card else None

    @property
    def cards(self) -> list[Card]:
        """All that the run inherits images from."""
        return [card for card in (self.begun, *(f and f.card for f in (self.start, self.teacher))) if card]

    def preset[Settings](self, presets: Mapping[str, Settings], name: str | None) -> Settings:
        """The named preset, or else the shape of the model to start from, or else `paper`."""
        kind = type(presets["paper"])
        if self.starting_card and not name:
            return self.starting_card.preset_as(kind)
        name = name or "paper"
        if self.begun and self.begun.preset["name"] == name:
            return self.begun.preset_as(kind)
        check_choice("preset", name, presets)
        return presets[name]

    def recipe[Settings](self, kind: type[Settings], name: str) -> Settings | None:
        """The recipe of that name as the run began with it. None for a new run."""
        return self.begun.recipe_as(kind) if self.begun and self.begun.recipe["name"] == name else None
