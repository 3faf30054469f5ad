"""Batches of patches for a segmenter."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from fundus_core.datasets.labels import Photograph
from fundus_core.datasets.samples import Sample
from fundus_core.errors import UserError, listing
from fundus_core.imaging.augmentation import RandomView, jitter
from fundus_core.imaging.grafting import graft
from fundus_core.imaging.patches import grid_centres, resize_labels
from fundus_core.imaging.preprocessing import LARGEST_DEVIATION, prepare
from fundus_core.imaging.settings import Preprocessing
from fundus_core.models.card import Card
from fundus_core.training.interfaces import Batch
from fundus_core.training.recipes import SegmentationRecipe
from fundus_core.training.sources import Source
from fundus_core.training.store import Store, Stored

_PLACES = 1024


@dataclass(frozen=True)
class Picture:
    """A prepared image to cut patches from. Each patch of the paper's grid is one with a single centre.

    Attributes:
        pixels: (h, w, 3) bytes, to be multiplied by `_step`.
        coverage: uint8 (h, w, targets).
        unsure: The same for the pixels without weight, if there are any.
        labelled: For each target, whether the image has a label for it.
        centres: (n, 2) places (x, y) where a patch may be centred.
        foreground: The same, on each target.
    """

    pixels: Stored
    coverage: Stored
    unsure: Stored | None
    labelled: np.ndarray
    centres: np.ndarray
    foreground: Sequence[np.ndarray]


def prepare_pictures(
    sample: Sample, photograph: Photograph, card: Card, recipe: SegmentationRecipe, store: Store
) -> list[Picture]:
    pixels, frame = prepare(photograph.pixels, card.preprocessing, photograph.fov)
    on_grid = recipe.sampling in ("grid", "selected_grid")
    coverage, unsure = np.zeros((2, len(card.classes), *pixels.shape[:2]), np.uint8)
    foreground = [np.empty((0, 2), np.int16)] * len(card.classes)
    for i, name in enumerate(card.classes):
        if name in sample.labels:
            truth = sample.labels[name].truth(photograph)
            coverage[i] = resize_labels(truth.mask, frame.size) * 255 if on_grid else frame.coverage(truth.values)
            foreground[i] = _places(coverage[i] > (0 if truth.values.dtype == bool else 127))
            if truth.unsure is not None:
                unsure[i] = frame.coverage(truth.unsure)

    if on_grid:
        # Patches are cut after the rotation, so that their corners show retina.
        places = grid_centres(coverage.max(axis=0), recipe.patch, recipe.sampling == "selected_grid")[:, None]
    elif recipe.sampling == "whole" or recipe.patch >= max(frame.size):
        places = (np.array([[frame.size]]) - 1) / 2
    else:
        places = (_places(frame.inside) if sample.places is None else frame.from_photograph(sample.places))[None]
    levels = np.rint(pixels / _step(card.preprocessing))
    nothing = partial(np.broadcast_to, np.uint8(0), (*pixels.shape[:2], len(coverage)))
    stored = (
        store.put(levels.astype(np.int8 if card.preprocessing.standardises else np.uint8)),
        store.put(np.dstack(list(coverage))) if coverage.any() else nothing,
    )
    doubts = store.put(np.dstack(list(unsure))) if unsure.any() else None
    labelled = np.array([name in sample.labels for name in card.classes])
    return [Picture(*stored, doubts, labelled, centres, foreground) for centres in places]


class _Pool:
    """One source's pictures, and for each target that any of them shows, those that do."""

    def __init__(self, source: Source, pictures: list[Picture], targets: int) -> None:
        self.source, self.pictures = source, pictures
        showing = {i: [picture for picture in pictures if len(picture.foreground[i])] for i in range(targets)}
        self.showing = {i: found for i, found in showing.items() if found}


class MaskBatches:
    def __init__(
        self,
        sources: Sequence[Source],
        images: Sequence[Sequence[list[Picture]]],
        card: Card,
        recipe: SegmentationRecipe,
    ) -> None:
        """`images` has, for each source, the pictures of each of its images."""
        self._card, self._recipe = card, recipe
        pools = (
            _Pool(source, [picture for pictures in found for picture in pictures], len(card.classes))
            for source, found in zip(sources, images, strict=True)
        )
        self._pools = [pool for pool in pools if pool.pictures]
        self._donors = [pool for pool in self._pools if pool.showing]
        if empty := [name for i, name in enumerate(card.classes) if not any(i in p.showing for p in self._pools)]:
            raise UserError(f"No training label shows any {listing(empty)}. Check the labels and --task.")

    def batch(self, step: int) -> Batch:
        rng = np.random.default_rng([self._card.seed, step])
        recipe = self._recipe
        wide = recipe.wide_every and step % recipe.wide_every == 0
        side = max(recipe.wide_patch, recipe.patch) if wide else recipe.patch
        count = max(recipe.batch * recipe.patch**2 // side**2, 2)
        patches = [self._augmented(rng, side) for _ in range(count)]
        return Batch(*map(np.stack, zip(*patches, strict=True)))

    def _augmented(self, rng: np.random.Generator, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        pool = _drawn(rng, self._pools)
        pixels, coverage, weights = self._patch(rng, pool, side)
        if rng.random() < pool.source.grafted:
            donor, lesions, sure = self._patch(rng, _drawn(rng, self._donors), side)
            coverage, weights = lesions * weights, sure * weights
            pixels = graft(rng, donor, coverage, pixels)
        return jitter(rng, pixels * _step(self._card.preprocessing), self._recipe.augmentation), coverage, weights

    def _patch(self, rng: np.random.Generator, pool: _Pool, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if pool.showing and rng.random() < self._recipe.focus:
            target = list(pool.showing)[rng.integers(len(pool.showing))]
            picture = pool.showing[target][rng.integers(len(pool.showing[target]))]
            pixels = picture.pixels()
            # Off centre, or the network would learn that the middle of a patch is foreground.
            centre = rng.choice(picture.foreground[target]) + rng.uniform(-0.4, 0.4, 2) * side
            centre = centre.clip(0, np.array(pixels.shape[1::-1]) - 1)
        else:
            picture = pool.pictures[rng.integers(len(pool.pictures))]
            pixels, centre = picture.pixels(), rng.choice(picture.centres)
        view = RandomView(rng, self._recipe.augmentation, (float(centre[0]), float(centre[1])), side)
        # Linear interpolation would blur every training patch and its thin vessels, but no image at prediction time.
        coverage = (view.cut(picture.coverage(), cv2.INTER_CUBIC) / 255).clip(0, 1)
        sure = view.cut(picture.unsure()) < 128 if picture.unsure else np.ones(coverage.shape, bool)
        return view.cut(pixels, cv2.INTER_CUBIC), coverage, (sure & picture.labelled).astype(np.float32)


def _drawn(rng: np.random.Generator, pools: Sequence[_Pool]) -> _Pool:
    limits = np.cumsum([pool.source.weight for pool in pools])
    return pools[limits.searchsorted(rng.random() * limits[-1])]


def _step(preprocessing: Preprocessing) -> np.float32:
    """What one level of a stored byte stands for. It is far finer than a photograph's noise."""
    return np.float32(LARGEST_DEVIATION / 127 if preprocessing.standardises else 1 / 255)


def _places(mask: np.ndarray) -> np.ndarray:
    """A sample of a mask's pixels, as (x, y)."""
    indices = np.flatnonzero(mask)
    if len(indices) > _PLACES:
        indices = np.random.default_rng(0).choice(indices, _PLACES)
    return np.column_stack(np.unravel_index(indices, mask.shape)[::-1]).astype(np.int16)
