"""Batches and validation for classification."""

from functools import lru_cache

import numpy as np

from fundus_core.datasets.inputs import prepare_samples
from fundus_core.datasets.samples import DataSet
from fundus_core.errors import UserError, listing
from fundus_core.imaging.augmentation import RandomView, jitter
from fundus_core.imaging.tiling import Network
from fundus_core.metrics.calibration import best_sharpness, sharpen
from fundus_core.metrics.classification import ClassificationScores, decide, log_loss
from fundus_core.models.card import Card
from fundus_core.models.prediction import Predictor
from fundus_core.training.recipes import ClassificationRecipe
from fundus_core.training.roles import Validation

POOR_AUC = 0.7
# A few hundred validation images cannot place a threshold better than the loss does.
THRESHOLD = 0.5


class ClassificationCourse:
    def __init__(self, dataset: DataSet, card: Card, recipe: ClassificationRecipe) -> None:
        self._card, self._recipe = card, recipe
        parts = dataset.labelled("train"), dataset.labelled("validation")
        self._labels, self._validation_labels = (np.array([sample.label for sample in part]) for part in parts)
        if len(set(self._labels)) < 2:
            raise UserError(f"All training images are of the class {card.classes[self._labels[0]]}. Add another class.")
        if unseen := [name for i, name in enumerate(card.classes) if i not in self._labels]:
            raise UserError(f"No training image has the label {listing(unseen)}. Add images, or mend a mistyped label.")
        self._train, self._validation = (prepare_samples(p, card.preprocessing, dataset.photographs) for p in parts)
        self.trained_on, self.validated_on = self._train.hashes, self._validation.hashes
        self.validation_pixels = self._validation.pixels[..., 0].size

    def batch(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        """Each epoch shows every image once."""
        recipe, seed, images = self._recipe, self._card.seed, len(self._labels)
        places = range(step * recipe.batch, (step + 1) * recipe.batch)
        chosen = [_order(seed, place // images, images)[place % images] for place in places]
        rng, side = np.random.default_rng([seed, step]), recipe.preprocessing.size[0]

        def augmented(pixels: np.ndarray) -> np.ndarray:
            view = RandomView(rng, recipe.augmentation, ((side - 1) / 2, (side - 1) / 2), side)
            return jitter(rng, view.cut(pixels), recipe.augmentation)

        return np.stack([augmented(self._train.pixels[i]) for i in chosen]), self._labels[chosen]

    def validate(self, network: Network) -> Validation:
        """The lowest log loss wins: on a small set it tells checkpoints apart more finely than AUC or accuracy."""
        probabilities = Predictor(self._card, network).classify_prepared(self._validation.pixels)
        if not np.isfinite(probabilities).all():
            raise FloatingPointError
        sharpness = best_sharpness(self._validation_labels, probabilities) if self._recipe.calibrated else 1
        probabilities = sharpen(probabilities, sharpness)
        values = ClassificationScores(self._validation_labels, probabilities).values()
        loss = log_loss(self._validation_labels, probabilities)
        scores = {name: values[name] for name in ("auc", "accuracy") if np.isfinite(values[name])} | {"loss": loss}
        flaw = None
        if len(set(decide(probabilities))) == 1:
            flaw = "it predicts a single class"
        elif values["auc"] < POOR_AUC:
            flaw = f"its validation AUC is only {values['auc']:.2f}"
        classes = self._card.classes
        return Validation(-loss, scores, {classes[1]: THRESHOLD} if len(classes) == 2 else {}, flaw, sharpness)


@lru_cache(2)
def _order(seed: int, epoch: int, images: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch, images]).permutation(images)
