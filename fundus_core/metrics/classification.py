"""Scores of a classifier, with intervals from resampling patients."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from fundus_core.metrics.bootstrap import bootstrap
from fundus_core.metrics.confusion import confusion_scores, ratio
from fundus_core.metrics.ranking import ranking_scores

CALIBRATION_BINS = 15
AVERAGED = ("precision", "recall", "f1")


def decide(probabilities: np.ndarray, threshold: float = 0.5) -> np.ndarray:
    """Each row's class: of two, the second from `threshold` on; of more, the likeliest."""
    return (
        (probabilities[:, 1] >= threshold).astype(int) if probabilities.shape[1] == 2 else probabilities.argmax(axis=1)
    )


def log_loss(labels: np.ndarray, probabilities: np.ndarray) -> float:
    return float(-np.log(probabilities[np.arange(len(labels)), labels].clip(1e-7)).mean())


class ClassificationScores:
    """Scores of `probabilities` (images, classes) against `labels`.

    Everything is first summed by patient, so that a bootstrap draw is one matrix product.

    Example:
        >>> scores = ClassificationScores(np.array([0, 1, 1]), np.array([[0.9, 0.1], [0.2, 0.8], [0.6, 0.4]]))
        >>> scores.values()["auc"], scores.confusion_matrix().tolist()
        (1.0, [[1, 0], [1, 1]])
    """

    def __init__(
        self,
        labels: np.ndarray,
        probabilities: np.ndarray,
        patients: Sequence[str] | None = None,
        threshold: float = 0.5,
    ) -> None:
        self._classes = classes = probabilities.shape[1]
        owner = np.arange(len(labels)) if patients is None else np.unique(patients, return_inverse=True)[1]
        self.patients = int(owner.max()) + 1

        def by_patient(cell: np.ndarray, cells: int, amount: np.ndarray | float = 1.0) -> sparse.csr_array:
            return sparse.csr_array((np.broadcast_to(amount, cell.shape), (owner, cell)), (self.patients, cells))

        self._confusion = by_patient(labels * classes + decide(probabilities, threshold), classes**2)
        confidence, right = probabilities.max(axis=1), decide(probabilities) == labels
        bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
        self._overconfidence = by_patient(bins, CALIBRATION_BINS, confidence - right)
        self._histograms = []
        for positive in [1] if classes == 2 else range(classes):
            levels, level = np.unique(probabilities[:, positive], return_inverse=True)
            self._histograms.append(by_patient(2 * level + (labels == positive), 2 * len(levels)))

    def confusion_matrix(self) -> np.ndarray:
        """Rows are the true classes."""
        return np.asarray(self._confusion.sum(axis=0), int).reshape(self._classes, self._classes)

    def histograms(self) -> list[np.ndarray]:
        """(levels, 2) for the positive class or, with more than two, for each against the rest."""
        return [histogram.sum(axis=0).reshape(-1, 2) for histogram in self._histograms]

    def values(self) -> dict[str, float]:
        return {name: float(value[0]) for name, value in self._scores(np.ones((1, self.patients))).items()}

    def report(self, classes: Sequence[str]) -> dict[str, Any]:
        estimates = bootstrap(self._scores, self.patients)
        per_class = {
            name: {score: estimates.pop(f"{score}:{i}") for score in (*AVERAGED, "specificity")}
            for i, name in enumerate(classes)
        }
        return {"scores": estimates, "per_class": per_class, "confusion_matrix": self.confusion_matrix().tolist()}

    def _scores(self, drawn: np.ndarray) -> dict[str, np.ndarray]:
        matrix = (drawn @ self._confusion).reshape(-1, self._classes, self._classes)
        tp, support, called = matrix.diagonal(axis1=1, axis2=2), matrix.sum(axis=2), matrix.sum(axis=1)
        total = support.sum(axis=1)
        each = confusion_scores(
            np.stack([tp, called - tp, support - tp, total[:, None] - support - called + tp], axis=-1)
        )
        each["recall"] = each["sensitivity"]
        aucs = np.array([ranking_scores((drawn @ h).reshape(len(drawn), -1, 2))["auc"] for h in self._histograms])
        scores = {
            "accuracy": tp.sum(axis=1) / total,
            "auc": ratio(np.nansum(aucs, axis=0), np.isfinite(aucs).sum(axis=0)),
        }
        if self._classes == 2:
            scores |= {name: each[name][:, 1] for name in (*AVERAGED, "specificity")}
        # As in scikit-learn: averages are over the classes that occur, and an undefined score counts as zero.
        for name in AVERAGED:
            scores[f"macro_{name}"] = np.nansum(each[name], axis=1) / (support + called > 0).sum(axis=1)
            scores[f"weighted_{name}"] = np.nansum(each[name] * support, axis=1) / total
        scores["calibration_error"] = np.abs(drawn @ self._overconfidence).sum(axis=1) / total
        return scores | {f"{n}:{i}": each[n][:, i] for n in (*AVERAGED, "specificity") for i in range(self._classes)}
