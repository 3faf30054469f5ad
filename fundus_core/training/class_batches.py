"""Batches of whole images for a classifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fundus_core.datasets.classifier_input import classifier_input
from fundus_core.datasets.labels import Photograph
from fundus_core.datasets.samples import Sample
from fundus_core.errors import UserError, listing
from fundus_core.imaging.augmentation import RandomView, jitter
from fundus_core.models.card import Card
from fundus_core.targets import CLASSIFICATION
from fundus_core.training.interfaces import Batch
from fundus_core.training.recipes import ClassificationRecipe
from fundus_core.training.sources import Source
from fundus_core.training.store import Store, Stored


@dataclass(frozen=True)
class Example:
    """A prepared image, and the probability of each class: 0 or 1 from a label, and anything from a teacher."""

    pixels: Stored
    probabilities: np.ndarray


def prepare_example(sample: Sample, photograph: Photograph, card: Card, fundus: bool, store: Store) -> Example:
    if sample.class_index is None:
        probabilities = sample.labels[CLASSIFICATION].truth(photograph).values
    else:
        probabilities = (np.arange(len(card.classes)) == sample.class_index).astype(np.float32)
    return Example(store.put(classifier_input(sample, photograph, card.preprocessing, fundus)), probabilities)


class ClassBatches:
    """Each source fills its share of every batch, and shows each of its images once in its own epoch."""

    def __init__(
        self, sources: Sequence[Source], examples: Sequence[Sequence[Example]], card: Card, recipe: ClassificationRecipe
    ) -> None:
        self._seed, self._recipe = card.seed, recipe
        self._examples = [found for found in examples if found]
        limits = np.cumsum([0, *(source.weight for source, found in zip(sources, examples, strict=True) if found)])
        self._shares = np.diff(np.rint(limits / limits[-1] * recipe.batch)).astype(int).tolist()
        seen = {card.classes[example.probabilities.argmax()] for found in examples for example in found}
        if len(seen) < 2:
            raise UserError(f"All training images are of the class {listing(seen)}. Add another class.")
        if unseen := [name for name in card.classes if name not in seen]:
            raise UserError(f"No training image has the label {listing(unseen)}. Add images, or mend a mistyped label.")

    def batch(self, step: int) -> Batch:
        chosen = [
            found[_order(self._seed, place // len(found), len(found))[place % len(found)]]
            for found, share in zip(self._examples, self._shares, strict=True)
            for place in range(step * share, (step + 1) * share)
        ]
        rng, limits = np.random.default_rng([self._seed, step]), self._recipe.augmentation
        side = self._recipe.preprocessing.size[0]

        def augmented(example: Example) -> np.ndarray:
            view = RandomView(rng, limits, ((side - 1) / 2, (side - 1) / 2), side)
            return jitter(rng, view.cut(example.pixels()), limits)

        targets = np.stack([example.probabilities for example in chosen])
        return Batch(np.stack(list(map(augmented, chosen))), targets, np.ones(len(chosen), np.float32))


@lru_cache(4)
def _order(seed: int, epoch: int, images: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch, images]).permutation(images)
