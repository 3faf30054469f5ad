"""Labels that another model makes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fundus_core.datasets.labels import Label, Photograph, Truth
from fundus_core.errors import UserError, listing
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Predictor
from fundus_core.parallel import WORKERS
from fundus_core.targets import CLASSIFICATION


@dataclass(frozen=True, eq=False)
class TaughtMask:
    teacher: Predictor
    name: str

    def truth(self, photograph: Photograph) -> Truth:
        """The teacher's probabilities, with their odds shifted so that its threshold becomes 0.5."""
        result = photograph.once(id(self.teacher), lambda: self.teacher.segment(photograph.pixels, photograph.fov))
        threshold, probabilities = self.teacher.card.thresholds[self.name], result.channel(self.name)
        shifted = probabilities * (1 - threshold)
        return Truth(result.frame.restore(shifted / (shifted + (1 - probabilities) * threshold + 1e-12)))

    def fingerprint(self) -> object:
        return self.name


@dataclass(frozen=True, eq=False)
class TaughtClass:
    teacher: Predictor
    classes: Sequence[str]

    def truth(self, photograph: Photograph) -> Truth:
        """The teacher's probability of each of `classes`."""
        probabilities = self.teacher.classify(photograph.pixels, photograph.fov)
        return Truth(np.array([probabilities[name] for name in self.classes], np.float32))

    def fingerprint(self) -> object:
        return list(self.classes)


def taught_labels(folder: ModelFolder, classes: Sequence[str], classifies: bool) -> dict[str, Label]:
    """The labels that a teacher gives every photograph, for a student with these classes or targets."""
    known = folder.card.classes
    fits = set(known) == set(classes) if classifies else set(known) & set(classes)
    if folder.card.classifies != classifies or not fits:
        raise UserError(f"The teacher knows {listing(known)}, not {listing(classes)}. Choose another --teacher.")
    teacher = Predictor.open(folder, WORKERS)
    if classifies:
        return {CLASSIFICATION: TaughtClass(teacher, classes)}
    return {name: TaughtMask(teacher, name) for name in classes if name in known}
