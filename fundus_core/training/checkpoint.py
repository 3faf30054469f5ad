"""A run's whole state in one file, so that a kill leaves either the old state or the new."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from fundus_core.models.folder import Arrays, read_arrays, write_arrays
from fundus_core.training.interfaces import Learner, Validation

CHECKPOINT = "checkpoint.npz"


@dataclass
class RunState:
    """
    Attributes:
        seconds: Spent on steps and validation, of which `validation_seconds` on validation and `waiting_seconds` on
            waiting for batches.
        validations: How many of the recipe's validation points have passed.
        losses: Of the steps since the last validation.
        history: One row per validation.
        start: The validation of the weights that a fine-tuning began with.
    """

    step: int = 0
    seconds: float = 0
    validation_seconds: float = 0
    waiting_seconds: float = 0
    validations: int = 0
    losses: list[float] = field(default_factory=list)
    history: list[dict[str, float]] = field(default_factory=list)
    start: Validation | None = None
    best: Validation | None = None
    best_weights: Arrays = field(default_factory=dict)

    def save(self, folder: Path, learner: Learner) -> None:
        groups = {"weights": learner.weights(), "optimiser": learner.optimiser_state(), "best": self.best_weights}
        arrays = {f"{group}:{name}": array for group, members in groups.items() for name, array in members.items()}
        plain = asdict(replace(self, best_weights={}))
        write_arrays(folder / CHECKPOINT, arrays | {"state": np.array(json.dumps(plain))})

    @classmethod
    def restore(cls, folder: Path, learner: Learner) -> "RunState":
        """Put `learner` back where the checkpoint left it. Without one, the state is that of a new run."""
        if not (folder / CHECKPOINT).exists():
            return cls()
        arrays = read_arrays(folder / CHECKPOINT)

        def group(prefix: str) -> Arrays:
            return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

        learner.set_weights(group("weights:"))
        learner.set_optimiser_state(group("optimiser:"))
        plain = json.loads(arrays["state"].item())
        # By position, since format version 1 has another name for the last field.
        validations = {name: Validation(*plain[name].values()) for name in ("start", "best") if plain.get(name)}
        return cls(**plain | validations | {"best_weights": group("best:")})
