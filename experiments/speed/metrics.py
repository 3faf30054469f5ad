"""Our pixel scores beside scikit-learn's."""

from pathlib import Path

from experiments.speed.timing import timed
from fundus_core import analyze, load_dataset, read_image
from fundus_core.metrics.segmentation import SegmentationScores, tally


def against_scikit_learn(hrf: Path) -> dict[str, float]:
    """F1, AUC and AUPR of the shipped model's probabilities inside the FOV of one 3504×2336 training photograph."""
    from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

    dataset = load_dataset("hrf", hrf, structures=["vessels"])
    sample = dataset.train[0]
    probabilities = analyze(read_image(sample.image), "vessels").probabilities("vessels")
    photograph = sample.open()
    truth, fov = sample.labels["vessels"].truth(photograph).mask, photograph.fov.mask()

    def ours() -> list[float]:
        scores = SegmentationScores()
        scores.add(sample.name, tally(probabilities, truth, fov, cldice=False))
        pooled = scores.report("fov")["pooled"]
        return [pooled[name]["value"] for name in ("f1", "auc", "aupr")]

    def theirs() -> list[float]:
        labels, risks = truth[fov], probabilities[fov]
        return [f1_score(labels, risks >= 0.5), roc_auc_score(labels, risks), average_precision_score(labels, risks)]

    (our_seconds, our_values), (their_seconds, their_values) = timed(ours), timed(theirs, repeats=1)
    return {
        "our_seconds": our_seconds,
        "their_seconds": their_seconds,
        "speed_up": their_seconds / our_seconds,
        "largest_difference": max(abs(float(a - b)) for a, b in zip(our_values, their_values, strict=True)),
    }
