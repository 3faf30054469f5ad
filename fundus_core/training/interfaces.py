"""What the training run needs from a framework and from a task."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from fundus_core.imaging.tiling import Network
from fundus_core.models.folder import Arrays


class Batch(NamedTuple):
    """float32 arrays. A segmenter's targets and weights are (N, H, W, targets); a classifier's (N, classes) and (N,).

    A weight is 1, or 0 where a target was not labelled or a pixel is unsure.
    """

    inputs: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


class Learner(ABC):
    """A network and its optimiser in one framework."""

    @abstractmethod
    def train_on_batch(self, batch: Batch, learning_rate: float) -> float:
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

    @abstractmethod
    def device(self) -> str:
        """What it trains on, for the log."""

    @abstractmethod
    def output_layer(self) -> set[str]:
        """The names of the weights that give the logits: a kernel and a bias, each with the channels last."""

    def agree(self, value: float) -> float:
        """The leading process's value, so that all processes follow one clock."""
        return value


@dataclass(frozen=True)
class Validation:
    """A model's standing on the validation images.

    Attributes:
        merit: The figure by which checkpoints are compared. Higher is better.
        scores: The scores that users see, by name.
        flaw: Why this model is of no use, if it is not.
        logit_scale: Temperature scaling: multiply the logits by this.
    """

    merit: float
    scores: dict[str, float]
    thresholds: dict[str, float]
    flaw: str | None
    logit_scale: float = 1

    def __str__(self) -> str:
        return ", ".join(f"{name} {value:.4f}" for name, value in self.scores.items())


class TrainingData(Protocol):
    def batch(self, step: int) -> Batch:
        """Depends on the seed and `step` alone, so a resumed run sees what an unbroken one would."""


class Validator(Protocol):
    #: How many pixels one validation puts through the network.
    pixels: int

    def validate(self, network: Network) -> Validation: ...
