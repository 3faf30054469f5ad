"""What the training run needs from a framework and from a task."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fundus_core.imaging.tiling import Network
from fundus_core.models.folder import Arrays


class Learner(ABC):
    """A network and its optimiser in one framework."""

    #: In a data-parallel run, only the leading process validates, reports and writes.
    leads = True

    @abstractmethod
    def train_on_batch(self, inputs: np.ndarray, targets: np.ndarray, learning_rate: float) -> float:
        """Take one step and return its loss."""

    @abstractmethod
    def predict(self, inputs: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def weights(self) -> Arrays: ...

    @abstractmethod
    def set_weights(self, weights: Arrays) -> None: ...

    @abstractmethod
    def optimiser_state(self) -> Arrays: ...

    @abstractmethod
    def set_optimiser_state(self, state: Arrays) -> None: ...

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """Of the framework's libraries."""

    def sharpened(self, factor: float) -> Arrays:
        """A classifier's weights, changed so that its logits are `factor` times as large."""
        raise NotImplementedError

    def agree(self, value: float) -> float:
        """The leading process's value, so that all processes follow one clock."""
        return value


@dataclass(frozen=True)
class Validation:
    """A model's standing on the validation images.

    Attributes:
        merit: The checkpoint with the highest is kept.
        scores: What users see of it, by name.
        flaw: Why this model is of no use, if it is not.
        sharpness: The factor on the network's logits with which all this holds.
    """

    merit: float
    scores: dict[str, float]
    thresholds: dict[str, float]
    flaw: str | None
    sharpness: float = 1

    def __str__(self) -> str:
        return ", ".join(f"{name} {value:.4f}" for name, value in self.scores.items())


class Course(Protocol):
    """A task's prepared data. `trained_on` and `validated_on` are its images' hashes."""

    trained_on: list[str]
    validated_on: list[str]
    validation_pixels: int

    def batch(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        """Depends on the seed and `step` alone, so a resumed run sees what an unbroken one would."""

    def validate(self, network: Network) -> Validation: ...
