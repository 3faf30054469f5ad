"""Batches and validation for segmentation."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.errors import UserError, listing
from fundus_core.files.hashes import pixel_hash
from fundus_core.files.images import read_image
from fundus_core.imaging.augmentation import RandomView, jitter
from fundus_core.imaging.grafting import graft
from fundus_core.imaging.patches import grid_centres, resize_labels
from fundus_core.imaging.preprocessing import Frame, prepare
from fundus_core.imaging.tiling import Network
from fundus_core.metrics.ranking import best_threshold, counts_by_threshold, level_of, ranking_scores
from fundus_core.metrics.segmentation import histograms
from fundus_core.models.card import Card
from fundus_core.models.prediction import Predictor
from fundus_core.parallel import map_ahead
from fundus_core.training.recipes import SegmentationRecipe
from fundus_core.training.roles import Validation

POOR_F1 = 0.3
# The share of the patches that come from healthy eyes, if there are any, and the share of those that get lesions.
HEALTHY, GRAFTED = 0.3, 0.5
_PLACES = 4096


@dataclass(frozen=True)
class _Picture:
    """A prepared image to cut patches from. Each patch of the paper's grid is one with a single centre.

    Attributes:
        pixels: (h, w, 3), as `_compact` leaves them.
        coverage: uint8 (h, w, structures).
        centres: (n, 2) places (x, y) where a patch may be centred.
        foreground: The same, on each structure.
    """

    pixels: np.ndarray
    coverage: np.ndarray
    centres: np.ndarray
    foreground: Sequence[np.ndarray] = ()


@dataclass(frozen=True)
class _HeldOut:
    """A validation image, with its native-size masks packed into bits."""

    pixels: np.ndarray
    frame: Frame
    truths: list[np.ndarray]


class SegmentationCourse:
    def __init__(
        self, datasets: Sequence[DataSet], card: Card, recipe: SegmentationRecipe, healthy: Sequence[DataSet] = ()
    ) -> None:
        self._card, self._recipe = card, recipe
        self._gain = np.float32(1 / 255 if card.preprocessing.normalisation == "unit" else 1)
        self.trained_on: list[str] = []
        self._groups = [self._pictures_of(dataset) for dataset in datasets]
        pictures = [picture for group in self._groups for picture in group]
        showing = {name: [p for p in pictures if p.coverage[..., i].any()] for i, name in enumerate(card.classes)}
        if empty := [name for name, found in showing.items() if not found]:
            raise UserError(f"No training mask shows any {listing(empty)}. Check the masks and --task.")
        self._groups, self._showing = [group for group in self._groups if group], list(showing.values())

        parts = [list(map_ahead(self._load_validation, d.labelled("validation", card.classes))) for d in datasets]
        self.validated_on = [fingerprint for part in parts for fingerprint, _ in part]
        self._held_out = [[image for _, image in part] for part in parts]
        self.validation_pixels = sum(image.pixels[..., 0].size for part in self._held_out for image in part)

        labelled, first = {*self.trained_on, *self.validated_on}, len(self.trained_on)
        self._healthy = [self._pictures_of(eyes) for eyes in healthy]
        if labelled & set(self.trained_on[first:]):
            raise UserError("--healthy holds photographs of the labelled data set. Give a folder of other eyes.")

    def _pictures_of(self, dataset: DataSet) -> list[_Picture]:
        loaded = list(map_ahead(self._load_training, dataset.labelled("train", self._card.classes)))
        self.trained_on += [fingerprint for fingerprint, _ in loaded]
        return [picture for _, pictures in loaded for picture in pictures]

    def _read(self, sample: Sample) -> tuple[str, np.ndarray, Frame, list[np.ndarray]]:
        image = read_image(sample.image)
        pixels, frame = prepare(image, self._card.preprocessing)
        truths = [sample.read_fitted(sample.masks[name], image.shape) for name in self._card.classes]
        return pixel_hash(image), self._compact(pixels), frame, truths

    def _compact(self, pixels: np.ndarray) -> np.ndarray:
        """To be multiplied by `_gain`. The paper's images are large, and its normalisation lets bytes hold them."""
        return pixels.astype(np.float16) if self._gain == 1 else cv2.convertScaleAbs(pixels, alpha=255)

    def _load_validation(self, sample: Sample) -> tuple[str, _HeldOut]:
        fingerprint, pixels, frame, truths = self._read(sample)
        return fingerprint, _HeldOut(pixels, frame, [np.packbits(truth) for truth in truths])

    def _load_training(self, sample: Sample) -> tuple[str, list[_Picture]]:
        fingerprint, pixels, frame, truths = self._read(sample)
        sampling, patch = self._recipe.sampling, self._recipe.patch
        if sampling in ("grid", "selected_grid"):
            labels = np.dstack([resize_labels(truth, frame.size) for truth in truths]).view(np.uint8) * np.uint8(255)
            # Patches are cut after the rotation, so that their corners show retina.
            centres = grid_centres(labels, patch, with_foreground=sampling == "selected_grid")
            return fingerprint, [_Picture(pixels, labels, centre[None]) for centre in centres]
        layers = [frame.coverage(truth) for truth in truths]
        whole = sampling == "whole" or patch >= max(frame.size)
        centres = (np.array([frame.size]) - 1) / 2 if whole else _places(frame.inside)
        foreground = [_places(layer > 0) for layer in layers] if self._recipe.focus else []
        return fingerprint, [_Picture(pixels, np.dstack(layers), centres, foreground)]

    def batch(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self._card.seed, step])
        inputs, targets = zip(*(self._patch(rng) for _ in range(self._recipe.batch)), strict=True)
        return np.stack(inputs), np.stack(targets)

    def _patch(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        recipe = self._recipe
        if rng.random() < recipe.focus:
            structure = int(rng.integers(len(self._showing)))
            picture = self._showing[structure][rng.integers(len(self._showing[structure]))]
            # Off centre, or the network would learn that the middle of a patch is foreground.
            centre = rng.choice(picture.foreground[structure]) + rng.uniform(-0.4, 0.4, 2) * recipe.patch
            centre = centre.clip(0, np.array(picture.pixels.shape[1::-1]) - 1)
        else:
            picture, centre = _anywhere(rng, self._groups)
        pixels, coverage = self._cut(rng, centre, picture.pixels, picture.coverage)
        coverage = (coverage / 255).clip(0, 1)
        if self._healthy and rng.random() < HEALTHY:
            picture, centre = _anywhere(rng, self._healthy)
            (healthy,) = self._cut(rng, centre, picture.pixels)
            grafted = rng.random() < GRAFTED
            pixels, coverage = (graft(rng, pixels, coverage, healthy), coverage) if grafted else (healthy, 0 * coverage)
        return jitter(rng, pixels * self._gain, recipe.augmentation), coverage

    def _cut(self, rng: np.random.Generator, centre: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
        view = RandomView(rng, self._recipe.augmentation, (centre[0], centre[1]), self._recipe.patch)
        # Linear interpolation would blur every training patch and its thin vessels, but no image at prediction time.
        return [view.cut(array, cv2.INTER_CUBIC) for array in arrays]

    def _histograms(self, predictor: Predictor, image: _HeldOut) -> np.ndarray:
        """(structures, levels, 2), inside the FOV at native size."""
        result = predictor.segment_prepared(image.pixels * self._gain, image.frame)
        if not np.isfinite(result.output).all():
            raise FloatingPointError
        fov = image.frame.fov.mask()
        return np.stack(
            [
                histograms(result.probabilities(name), np.unpackbits(packed, count=fov.size).view(bool), fov)[0]
                for name, packed in zip(self._card.classes, image.truths, strict=True)
            ]
        )

    def validate(self, network: Network) -> Validation:
        """Pooled, with each structure at the threshold that gives its best F1. Every data set weighs the same."""
        predictor, classes = Predictor(self._card, network), self._card.classes
        parts = [np.sum([self._histograms(predictor, image) for image in part], axis=0) for part in self._held_out]
        most = max(part.sum() for part in parts)
        pooled = dict(zip(classes, np.sum([part * (most / part.sum()) for part in parts], axis=0), strict=True))

        best = {name: best_threshold(histogram) for name, histogram in pooled.items()}
        thresholds = {name: threshold for name, (threshold, _) in best.items()}
        scores = {"f1": float(np.mean([f1 for _, f1 in best.values()]))}
        for score in ("auc", "aupr"):
            scores[score] = float(np.mean([np.nan_to_num(ranking_scores(h)[score]) for h in pooled.values()]))
        flaw = None
        if uniform := [name for name in classes if _single_class(pooled[name], thresholds[name])]:
            flaw = f"it predicts a single class for {listing(uniform)}"
        elif weak := [f"{f1:.2f} for {name}" for name, (_, f1) in best.items() if f1 < POOR_F1]:
            flaw = f"its validation F1 is only {listing(weak)}"
        return Validation(scores["f1"], scores, thresholds, flaw)


def _anywhere(rng: np.random.Generator, groups: Sequence[Sequence[_Picture]]) -> tuple[_Picture, np.ndarray]:
    """A picture and a place in it. Every group weighs the same."""
    group = groups[int(rng.integers(len(groups)))]
    picture = group[int(rng.integers(len(group)))]
    return picture, rng.choice(picture.centres)


def _places(mask: np.ndarray) -> np.ndarray:
    """A sample of a mask's pixels, as (x, y)."""
    indices = np.flatnonzero(mask)
    if len(indices) > _PLACES:
        indices = np.random.default_rng(0).choice(indices, _PLACES)
    return np.column_stack(np.unravel_index(indices, mask.shape)[::-1])


def _single_class(histogram: np.ndarray, threshold: float) -> bool:
    tp, fp, fn, tn = counts_by_threshold(histogram)[-1 - level_of(np.array([threshold], np.float32))[0]]
    return bool(tp + fp == 0 or fn + tn < 0.01 * (tp + fp))
