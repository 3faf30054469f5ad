"""Validating a segmenter, and choosing its thresholds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fundus_core.console import say
from fundus_core.datasets.labels import Photograph
from fundus_core.datasets.samples import Sample
from fundus_core.errors import listing
from fundus_core.imaging.preprocessing import Frame, prepare
from fundus_core.imaging.tiling import Network
from fundus_core.metrics.ranking import best_threshold, counts_by_threshold, level_of, ranking_scores
from fundus_core.metrics.segmentation import histograms
from fundus_core.models.card import Card
from fundus_core.models.prediction import Predictor
from fundus_core.training.interfaces import Validation
from fundus_core.training.store import Store, Stored

POOR_F1 = 0.3
DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True)
class HeldOut:
    """A validation image. By target, `truths` has its native-size mask and the pixels that count, packed into bits."""

    pixels: Stored
    frame: Frame
    truths: Mapping[str, Stored]


def prepare_held_out(sample: Sample, photograph: Photograph, card: Card, store: Store) -> HeldOut:
    pixels, frame = prepare(photograph.pixels, card.preprocessing, photograph.fov)
    inside, truths = photograph.fov.mask(), {}
    for name in filter(sample.labels.__contains__, card.classes):
        truth = sample.labels[name].truth(photograph)
        counted = inside if truth.unsure is None else inside & ~truth.unsure
        truths[name] = store.put(np.stack([np.packbits(truth.mask), np.packbits(counted)]))
    return HeldOut(store.put(pixels.astype(np.float16)), frame, truths)


class MaskValidator:
    def __init__(self, sources: Sequence[Sequence[HeldOut]], card: Card) -> None:
        self._sources, self._card = sources, card
        images = [image for source in sources for image in source]
        self.pixels = sum(image.frame.size[0] * image.frame.size[1] for image in images)
        if unchecked := [name for name in card.classes if not any(name in image.truths for image in images)]:
            say(f"No validation image has a label for {listing(unchecked)}, so its threshold is {DEFAULT_THRESHOLD}.")

    def validate(self, network: Network) -> Validation:
        """Pooled, with each target at the threshold that gives its best F1. Every data set weighs the same."""
        predictor = Predictor(self._card, network)
        parts: dict[str, list[np.ndarray]] = {}
        for source in self._sources:
            for name, histogram in _histograms(predictor, source).items():
                parts.setdefault(name, []).append(histogram)
        pooled = {
            name: np.sum([part * (max(map(np.sum, found)) / max(part.sum(), 1)) for part in found], axis=0)
            for name, found in parts.items()
        }
        best = {name: best_threshold(histogram) for name, histogram in pooled.items()}
        thresholds = {name: best[name][0] if name in best else DEFAULT_THRESHOLD for name in self._card.classes}
        scores = {"f1": float(np.mean([f1 for _, f1 in best.values()]))}
        for score in ("auc", "aupr"):
            scores[score] = float(np.mean([np.nan_to_num(ranking_scores(h)[score]) for h in pooled.values()]))
        flaw = None
        if uniform := [name for name in pooled if _single_class(pooled[name], thresholds[name])]:
            flaw = f"it predicts a single class for {listing(uniform)}"
        elif weak := [f"{f1:.2f} for {name}" for name, (_, f1) in best.items() if f1 < POOR_F1]:
            flaw = f"its validation F1 is only {listing(weak)}"
        return Validation(scores["f1"], scores, thresholds, flaw)


def _histograms(predictor: Predictor, images: Sequence[HeldOut]) -> dict[str, np.ndarray]:
    """By target, (levels, 2), inside the FOV at native size."""
    totals: dict[str, np.ndarray] = {}
    for image in images:
        result = predictor.segment_prepared(image.pixels().astype(np.float32), image.frame)
        if not np.isfinite(result.output).all():
            raise FloatingPointError
        for name, packed in image.truths.items():
            probabilities = result.probabilities(name)
            truth, counted = np.unpackbits(packed(), axis=1, count=probabilities.size).view(bool)
            totals[name] = totals.get(name, 0) + histograms(probabilities, truth, counted)[0]
    return totals


def _single_class(histogram: np.ndarray, threshold: float) -> bool:
    tp, fp, fn, tn = counts_by_threshold(histogram)[-1 - level_of(np.array([threshold], np.float32))[0]]
    return bool(tp + fp == 0 or fn + tn < 0.01 * (tp + fp))
