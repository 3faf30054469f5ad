"""Starting from another model: what its recipe and its weights pass on."""

from dataclasses import replace

import numpy as np

from fundus_core.errors import UserError
from fundus_core.models.card import Card
from fundus_core.models.folder import ModelFolder
from fundus_core.training.interfaces import Learner
from fundus_core.training.recipes import Recipe


def knows(start: Card, classes: tuple[str, ...]) -> bool:
    """Whether the starting model already does the whole task, so that it only needs adapting."""
    return set(classes) == set(start.classes) if start.classifies else set(classes) <= set(start.classes)


def preparing_as[AnyRecipe: Recipe](recipe: AnyRecipe, start: Card) -> AnyRecipe:
    """The recipe with the starting model's preprocessing, without which its weights would be of little use."""
    # The amounts of noise and of other changes are in the units of the normalisation.
    alike = start.preprocessing.standardises == recipe.preprocessing.standardises
    augmentation = recipe.augmentation if alike else start.recipe_as(type(recipe)).augmentation
    return replace(recipe, preprocessing=start.preprocessing, augmentation=augmentation)


def take_weights(start: ModelFolder, card: Card, learner: Learner) -> None:
    """Take over all of `start`'s weights but those of the output layer, of which only shared targets carry over."""
    theirs, ours = dict(start.weights()), dict(learner.weights())
    output = learner.output_layer()
    if theirs.keys() != ours.keys() or any(theirs[name].shape != ours[name].shape for name in ours.keys() - output):
        raise UserError(
            f"{start.path} is another network (preset '{start.card.preset['name']}'). Leave out --preset to use it."
        )
    if start.card.classes != card.classes:
        for name in output:
            theirs[name] = _carried_over(theirs[name], start.card, ours[name], card)
    learner.set_weights(theirs)


def _carried_over(theirs: np.ndarray, start: Card, ours: np.ndarray, card: Card) -> np.ndarray:
    """An output layer's kernel or bias. Its last axis holds the channels, once for each pixel that it draws."""
    if card.classifies:
        return theirs[..., list(map(start.classes.index, card.classes))] if knows(start, card.classes) else ours
    old = theirs.reshape(*theirs.shape[:-1], -1, max(len(start.classes), 2))
    new = ours.reshape(*ours.shape[:-1], -1, max(len(card.classes), 2)).copy()
    # A lone target has a softmax against the background, so its logit is the difference of two channels.
    logits = old[..., 1:] - old[..., :1] if len(start.classes) == 1 else old
    for place, name in enumerate(card.classes):
        if name in start.classes:
            logit = logits[..., start.classes.index(name)]
            if len(card.classes) == 1:
                new[..., 0], new[..., 1] = 0, logit
            else:
                new[..., place] = logit
    return new.reshape(ours.shape)
