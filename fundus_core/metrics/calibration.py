"""Temperature scaling (Guo et al. 2017): one factor on the logits, which changes confidence but no decision."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

SCALE_RANGE = (0.25, 4)


def with_scaled_logits(probabilities: np.ndarray, factor: float) -> np.ndarray:
    """What a softmax's output (images, classes) becomes when its logits are multiplied by `factor`."""
    return np.asarray(np.exp(_log_scaled(probabilities, factor)))


def best_logit_scale(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The factor with the lowest log loss.

    As in Platt's method, the labels count as a little uncertain. A few images that are all classified correctly
    would otherwise call for complete certainty.
    """
    images, classes = probabilities.shape
    targets = (np.eye(classes)[labels] * images + 1) / (images + classes)
    best = minimize_scalar(lambda f: -(targets * _log_scaled(probabilities, f)).sum(), bounds=SCALE_RANGE)
    return float(best.x)


def _log_scaled(probabilities: np.ndarray, factor: float) -> np.ndarray:
    return np.asarray(log_softmax(factor * np.log(probabilities.astype(np.float64).clip(1e-38)), axis=1))
