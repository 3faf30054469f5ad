"""Threshold-free scores from histograms: (..., levels, 2) counts of negatives and positives, lowest score first."""

import numpy as np

from fundus_core.metrics.confusion import confusion_scores, ratio

# A float32's leading bits rank it. Keeping 11 bits of the mantissa of min(p, 1 - p) gives levels that are finest
# near 0 and 1, where most probabilities lie, and keeps AUC and AUPR within 1e-4 of a full sort.
_DROPPED_BITS = 12
_LOWEST = int(np.float32(2.0**-32).view(np.int32)) >> _DROPPED_BITS
_HALF = (int(np.float32(0.5).view(np.int32)) >> _DROPPED_BITS) - _LOWEST
LEVELS = 2 * _HALF + 1


def level_of(probabilities: np.ndarray) -> np.ndarray:
    """Each float32 probability's level, from 0 to LEVELS - 1, in the same order as the probabilities."""
    levels = np.minimum(probabilities, 1 - probabilities).view(np.int32) >> _DROPPED_BITS
    levels -= _LOWEST
    np.maximum(levels, 0, out=levels)
    return np.subtract(2 * _HALF, levels, out=levels, where=probabilities > 0.5)


def lowest_probability(level: int) -> float:
    """Where a level begins."""
    distance = level if level <= _HALF else 2 * _HALF - level + 1
    edge = np.int32((distance + _LOWEST) << _DROPPED_BITS).view(np.float32)
    return float(edge if level <= _HALF else np.nextafter(1 - edge, np.float32(1)))


def counts_by_threshold(histogram: np.ndarray) -> np.ndarray:
    """(TP, FP, FN, TN) when each level and all above it count as positive: (..., levels, 4), highest level first."""
    fp, tp = np.moveaxis(np.cumsum(histogram[..., ::-1, :], axis=-2, dtype=np.float64), -1, 0)
    return np.stack([tp, fp, tp[..., -1:] - tp, fp[..., -1:] - fp], axis=-1)


def ranking_scores(histogram: np.ndarray) -> dict[str, np.ndarray]:
    """AUC, with ties counting half, and AUPR as average precision."""
    negatives, positives = np.moveaxis(histogram[..., ::-1, :].astype(np.float64), -1, 0)
    fp, tp = np.cumsum(negatives, axis=-1), np.cumsum(positives, axis=-1)
    return {
        "auc": ratio((negatives * (tp - positives / 2)).sum(axis=-1), tp[..., -1] * fp[..., -1]),
        "aupr": ratio((positives * tp / np.maximum(tp + fp, 1)).sum(axis=-1), tp[..., -1]),
    }


def best_threshold(histogram: np.ndarray) -> tuple[float, float]:
    """The threshold with the highest F1, and that F1, from a histogram over all LEVELS."""
    f1 = np.nan_to_num(confusion_scores(counts_by_threshold(histogram))["f1"])
    if not f1.any():
        return 0.5, 0.0
    best = int(f1.argmax())
    return lowest_probability(LEVELS - 1 - best), float(f1[best])
