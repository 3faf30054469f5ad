"""Validating and calibrating a classifier."""

from collections.abc import Sequence

import numpy as np

from fundus_core.imaging.tiling import Network
from fundus_core.metrics.calibration import best_logit_scale, with_scaled_logits
from fundus_core.metrics.classification import ClassificationScores, decide, log_loss
from fundus_core.models.card import Card
from fundus_core.models.prediction import Predictor
from fundus_core.training.class_batches import Example
from fundus_core.training.interfaces import Validation
from fundus_core.training.recipes import ClassificationRecipe

POOR_AUC = 0.7
# A few hundred validation images cannot place a threshold better than the loss does.
THRESHOLD = 0.5


class ClassValidator:
    def __init__(self, examples: Sequence[Example], card: Card, recipe: ClassificationRecipe) -> None:
        self._examples, self._card, self._recipe = examples, card, recipe
        self._labels = np.array([example.probabilities.argmax() for example in examples])
        self.pixels = len(examples) * card.preprocessing.size[0] * card.preprocessing.size[1]

    def validate(self, network: Network) -> Validation:
        """The lowest log loss wins: on a small set it tells checkpoints apart more finely than AUC or accuracy."""
        probabilities = Predictor(self._card, network).classify_prepared(e.pixels() for e in self._examples)
        if not np.isfinite(probabilities).all():
            raise FloatingPointError
        scale = best_logit_scale(self._labels, probabilities) if self._recipe.calibrated else 1
        probabilities = with_scaled_logits(probabilities, scale)
        values, loss = ClassificationScores(self._labels, probabilities).values(), log_loss(self._labels, probabilities)
        scores = {name: values[name] for name in ("auc", "accuracy") if np.isfinite(values[name])} | {"loss": loss}
        flaw = None
        if len(set(decide(probabilities))) == 1:
            flaw = "it predicts a single class"
        elif values["auc"] < POOR_AUC:
            flaw = f"its validation AUC is only {values['auc']:.2f}"
        if flaw and self._recipe.augmentation.mirror:
            flaw += " (if the classes depend on left and right, use --no-mirror)"
        classes = self._card.classes
        return Validation(-loss, scores, {classes[1]: THRESHOLD} if len(classes) == 2 else {}, flaw, scale)
