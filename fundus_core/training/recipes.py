"""How a network is trained, as plain data. Each model package fills in its own."""

import math
from dataclasses import dataclass
from typing import Literal

from fundus_core.imaging.settings import Augmentation, Preprocessing

WARM_UP = 0.04


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What every task's recipe says. Weight decay is decoupled.

    A new field's default must be what happened without it, so that a run begun by an earlier release resumes.

    Attributes:
        steps: The length of a run that sets no other budget.
        validations: How often the model is validated, evenly over the run.
        schedule: `cosine` rises over the first 4% of the run and then falls to zero.
    """

    name: str
    preprocessing: Preprocessing
    augmentation: Augmentation
    batch: int
    steps: int
    validations: int
    learning_rate: float
    schedule: Literal["constant", "cosine"]
    weight_decay: float = 0

    def learning_rate_at(self, progress: float) -> float:
        """For `progress` from 0 to 1."""
        if self.schedule == "constant":
            return self.learning_rate
        return self.learning_rate * min(0.02 + progress / WARM_UP, 1) * (1 + math.cos(math.pi * progress)) / 2


@dataclass(frozen=True, kw_only=True)
class SegmentationRecipe(Recipe):
    """
    Attributes:
        patch: The side of a training patch at working scale.
        sampling: `random` cuts patches anywhere in the FOV. `grid` cuts the paper's grid, and `selected_grid` keeps
            only its patches with foreground. `whole` takes whole images.
        wide_patch, wide_every: Every so many steps, a few patches of this side take the place of the many small ones.
        focus: The share of random patches that are placed over a labelled region.
        prior: The probability that the untrained network gives a structure. From 0.5, a short run spends most of its
            steps on learning that the structure is rare.
        tile: The largest side that the network sees at once when it predicts.
        bfloat16: Whether steps compute in it on a processor that has instructions for it. Weights stay in float32.
        frozen_batch_norm: Whether BatchNorm keeps the starting model's statistics, gain and offset. A step then sees
            what a prediction sees, and not the statistics of a few patches.
    """

    loss: Literal["dice", "dice_cross_entropy", "dice_peaks"]
    patch: int
    sampling: Literal["random", "grid", "selected_grid", "whole"]
    wide_patch: int = 0
    wide_every: int = 0
    focus: float = 0
    prior: float = 0.5
    optimiser: Literal["adam", "muon"] = "adam"
    tile: int
    bfloat16: bool = False
    frozen_batch_norm: bool = False


@dataclass(frozen=True, kw_only=True)
class ClassificationRecipe(Recipe):
    """
    Attributes:
        calibrated: Whether the kept network's logits are scaled to fit the validation images (temperature scaling).
    """

    label_smoothing: float = 0
    calibrated: bool = False
