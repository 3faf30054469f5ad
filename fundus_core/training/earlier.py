"""Resuming a run that an earlier release began, although the recipes or the shipped models have changed since."""

from pathlib import Path

from fundus_core.errors import UserError
from fundus_core.models.folder import Arrays, ModelFolder, card_of_run
from fundus_core.training.recipes import AnyRecipe

# The hashes of weights that were once shipped, with the name that they had.
SUPERSEDED = {"970df22edfe530b0": "vessels"}


def as_begun(recipe: AnyRecipe, package: str, out: str | Path | None) -> AnyRecipe:
    """The recipe or, if the run in `out` began with another revision of it, that one."""
    card = card_of_run(Path(out)) if out else None
    begun = card.recipe_as(type(recipe)) if card and card.package == package else recipe
    return begun if begun.name == recipe.name and begun.revision != recipe.revision else recipe


def starting_model(init: str | Path | None, package: str, out: str | Path | None) -> ModelFolder | None:
    """The model that `--init` names, or named when the run in `out` began."""
    if not init:
        return None
    card = card_of_run(Path(out)) if out else None
    if out and card and card.package == package and SUPERSEDED.get(card.init or "") == init:
        return _Superseded(Path(out), card)
    return ModelFolder.open(init, package)


class _Superseded(ModelFolder):
    """A shipped model that is gone. The card of a run that started from it holds all that resuming needs."""

    def weights_hash(self) -> str:
        return self.card.init or ""

    def weights(self) -> Arrays:
        raise UserError(f"{self.path} has no checkpoint, and its starting model has been replaced. Use a new --out.")
