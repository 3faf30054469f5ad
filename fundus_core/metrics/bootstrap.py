"""95% percentile intervals from resampling patients."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

DRAWS = 1000
_DRAWS_AT_ONCE = 50

Estimate = dict[str, float | None]
"""`value`, `low` and `high`. None means undefined."""


def defined(value: float | np.ndarray) -> float | None:
    return float(value) if math.isfinite(value) else None


def bootstrap(scores: Callable[[np.ndarray], Mapping[str, np.ndarray]], units: int) -> dict[str, Estimate]:
    """Each score with its interval. `scores` takes (draws, units), how often each unit was drawn."""
    rng = np.random.default_rng(0)
    draws = [
        scores(rng.multinomial(units, np.full(units, 1 / units), _DRAWS_AT_ONCE).astype(np.float64))
        for _ in range(DRAWS // _DRAWS_AT_ONCE)
    ]
    estimates = {}
    for name, value in scores(np.ones((1, units))).items():
        values = np.concatenate([draw[name] for draw in draws])
        values = values[np.isfinite(values)]
        low, high = np.percentile(values, [2.5, 97.5]).tolist() if len(values) and units > 1 else (None, None)
        estimates[name] = {"value": defined(value[0]), "low": low, "high": high}
    return estimates


def bootstrap_by_patient(
    scores: Callable[[np.ndarray], Mapping[str, np.ndarray]], patients: Sequence[str]
) -> dict[str, Estimate]:
    """The same for `scores` of (draws, images), where `patients` has each image's, and all of theirs go together."""
    distinct, owner = np.unique(patients, return_inverse=True)
    return bootstrap(lambda drawn: scores(drawn[:, owner]), len(distinct))
