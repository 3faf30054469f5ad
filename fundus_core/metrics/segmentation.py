"""Pixel scores of one structure over a set of images, in memory that does not depend on their size."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fundus_core.metrics.bootstrap import bootstrap_by_patient, defined
from fundus_core.metrics.confusion import confusion_scores, ratio
from fundus_core.metrics.ranking import LEVELS, level_of, ranking_scores

REGIONS = ("fov", "all_pixels")
_CHUNK = 1 << 19
# The bootstrap needs a histogram per image. Merging levels keeps those small, and moves an interval by under 0.002.
_COARSE_STARTS = np.arange(0, LEVELS, 64)


def histograms(probabilities: np.ndarray, truth: np.ndarray, fov: np.ndarray) -> np.ndarray:
    """(REGIONS, LEVELS, 2): how many background and foreground pixels have each level of probability."""
    counts = np.zeros(LEVELS * 4, np.int64)
    probabilities, truth, fov = probabilities.reshape(-1), truth.reshape(-1), fov.reshape(-1)
    for start in range(0, truth.size, _CHUNK):
        chunk = slice(start, start + _CHUNK)
        keys = level_of(probabilities[chunk].astype(np.float32, copy=False))
        keys <<= 2
        keys += fov[chunk].view(np.uint8) * np.uint8(2) + truth[chunk]
        counts += np.bincount(keys, minlength=len(counts))
    outside, inside = counts.reshape(LEVELS, 2, 2).swapaxes(0, 1)
    return np.stack([inside, inside + outside])


@dataclass(frozen=True)
class Tally:
    """All that scoring keeps of one image, by region.

    Attributes:
        counts: (REGIONS, 4): TP, FP, FN, TN.
        centrelines: (REGIONS, 4): the prediction's skeleton on the truth, its length, and the same the other way.
        histograms: None for a plain mask, which ranks no pixels.
    """

    counts: np.ndarray
    centrelines: np.ndarray
    histograms: np.ndarray | None


def tally(
    prediction: np.ndarray,
    truth: np.ndarray,
    fov: np.ndarray,
    threshold: float = 0.5,
    cldice: bool = True,
    unsure: np.ndarray | None = None,
) -> Tally:
    """Compare a boolean mask, or probabilities of which those >= `threshold` are foreground, with boolean `truth`.

    The `unsure` pixels count for nothing.
    """
    is_mask = prediction.dtype == bool
    mask = prediction if is_mask else prediction >= threshold

    def sure(array: np.ndarray) -> np.ndarray:
        return array if unsure is None else array[~unsure]

    inside = sure(fov)

    def count(*masks: np.ndarray) -> np.ndarray:
        return np.array([[np.count_nonzero(m & inside), np.count_nonzero(m)] for m in map(sure, masks)]).T

    tp, predicted, true = count(mask & truth, mask, truth).T
    total = np.array([np.count_nonzero(inside), inside.size])
    centrelines = np.zeros((len(REGIONS), 4))
    if cldice:
        from skimage.morphology import skeletonize

        ours, theirs = skeletonize(mask), skeletonize(truth)
        centrelines = count(ours & truth, ours, theirs & mask, theirs)
    counts = np.column_stack([tp, predicted - tp, true - tp, total - predicted - true + tp])
    return Tally(counts, centrelines, None if is_mask else histograms(sure(prediction), sure(truth), inside))


class SegmentationScores:
    """Collects images' tallies, and reports their scores pooled and per image.

    Example:
        >>> truth, scores = np.eye(4, dtype=bool), SegmentationScores()
        >>> scores.add("eye", tally(truth, truth, fov=np.ones((4, 4), bool)))
        >>> scores.report("fov")["pooled"]["f1"]["value"]
        1.0
    """

    def __init__(self) -> None:
        self.histograms = np.zeros((len(REGIONS), LEVELS, 2), np.int64)
        self._names: list[str] = []
        self._patients: list[str] = []
        self._tallies: list[Tally] = []
        self._per_image: list[dict[str, np.ndarray]] = []

    @property
    def ranked(self) -> bool:
        """Whether every image came with probabilities."""
        return all(image.histograms is not None for image in self._tallies)

    def add(self, name: str, image: Tally, patient: str | None = None) -> None:
        """Intervals resample patients. Without one, the image is its own."""
        self._patients.append(patient or name)
        self._names.append(name)
        self._per_image.append(_scores(image.counts, image.centrelines, image.histograms))
        coarse = None
        if image.histograms is not None:
            self.histograms += image.histograms
            coarse = np.add.reduceat(image.histograms, _COARSE_STARTS, axis=1).astype(np.int32)
        self._tallies.append(Tally(image.counts, image.centrelines, coarse))

    def report(self, region: str) -> dict[str, Any]:
        """`counts`, `pooled`, `per_image_mean` and `per_image`. The mean leaves out undefined scores."""
        r = REGIONS.index(region)
        counts = np.array([image.counts[r] for image in self._tallies])
        centrelines = np.array([image.centrelines[r] for image in self._tallies])
        coarse = np.array([t.histograms[r] for t in self._tallies if t.histograms is not None], np.float64)

        def pooled_scores(drawn: np.ndarray) -> dict[str, np.ndarray]:
            return _scores(drawn @ counts, drawn @ centrelines, np.tensordot(drawn, coarse, 1) if self.ranked else None)

        pooled = bootstrap_by_patient(pooled_scores, self._patients)
        if self.ranked:
            for name, value in ranking_scores(self.histograms[r]).items():
                pooled[name]["value"] = defined(value)
        columns = {name: np.array([image[name][r] for image in self._per_image]) for name in pooled}

        def mean_scores(drawn: np.ndarray) -> dict[str, np.ndarray]:
            return {name: ratio(drawn @ np.nan_to_num(x), drawn @ np.isfinite(x)) for name, x in columns.items()}

        return {
            "counts": dict(zip(("tp", "fp", "fn", "tn"), counts.sum(axis=0).tolist(), strict=True)),
            "pooled": pooled,
            "per_image_mean": bootstrap_by_patient(mean_scores, self._patients),
            "per_image": {
                image: {name: defined(x[i]) for name, x in columns.items()} for i, image in enumerate(self._names)
            },
        }


def _scores(counts: np.ndarray, centrelines: np.ndarray, histogram: np.ndarray | None) -> dict[str, np.ndarray]:
    # clDice (Shit et al. 2021) is the harmonic mean of the two shares of skeleton that lie on the other mask.
    ours_on_truth, ours, theirs_on_mask, theirs = np.moveaxis(centrelines, -1, 0)
    precision, sensitivity = ours_on_truth / np.maximum(ours, 1), theirs_on_mask / np.maximum(theirs, 1)
    cldice = np.where(
        ours + theirs > 0, np.nan_to_num(ratio(2 * precision * sensitivity, precision + sensitivity)), np.nan
    )
    return confusion_scores(counts) | {"cldice": cldice} | ({} if histogram is None else ranking_scores(histogram))
