"""Resuming a run that an earlier release began, although presets, recipes or shipped models have changed since."""

from collections.abc import Mapping
from pathlib import Path

from fundus_core.errors import UserError
from fundus_core.models.card import Card, Settings
from fundus_core.models.folder import Arrays, ModelFolder, card_of_run
from fundus_core.training.recipes import AnyRecipe

# The hashes of weights that were once shipped, with the name that they had.
SUPERSEDED = {"970df22edfe530b0": "vessels"}


def as_begun(recipe: AnyRecipe, package: str, out: str | Path | None) -> AnyRecipe:
    """The recipe or, if the run in `out` began with another revision of it, that one."""
    card = _begun(package, out)
    begun = card.recipe_as(type(recipe)) if card else recipe
    return begun if begun.name == recipe.name and begun.revision != recipe.revision else recipe


def presets_as_begun(presets: Mapping[str, Settings], package: str, out: str | Path | None) -> dict[str, Settings]:
    """The presets, with the shape that the run in `out` began with under its name. No flag may alter a shape."""
    card = _begun(package, out)
    return {**presets, **({card.preset["name"]: card.preset_as(type(presets["paper"]))} if card else {})}


def starting_model(init: str | Path | None, package: str, out: str | Path | None) -> ModelFolder | None:
    """The model that `--init` names, or named when the run in `out` began."""
    if not init:
        return None
    card = _begun(package, out)
    if out and card and SUPERSEDED.get(card.init or "") == init:
        return _Superseded(Path(out), card)
    return ModelFolder.open(init, package)


def _begun(package: str, out: str | Path | None) -> Card | None:
    card = card_of_run(Path(out)) if out else None
    return card if card and card.package == package else None


class _Superseded(ModelFolder):
    """A shipped model that is gone. The card of a run that started from it holds all that resuming needs."""

    def weights_hash(self) -> str:
        return self.card.init or ""

    def weights(self) -> Arrays:
        raise UserError(f"{self.path} has no checkpoint, and its starting model has been replaced. Use a new --out.")
