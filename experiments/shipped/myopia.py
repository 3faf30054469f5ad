"""`myopia`: pathological myopia. A teacher softens ODIR's labels, and labels other cameras' photographs.

A second stage sees more pixels, and the few myopic eyes also in the light of other photographs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.shipped import sets, teacher, views
from experiments.shipped.log_odds import with_fitted_log_odds
from experiments.shipped.stage import train_stage
from fundus_core import load_dataset
from fundus_core.datasets.samples import Sample
from fundus_core.models.folder import ModelFolder
from fundus_core.parallel import map_ahead
from fundus_core.training.sources import Source
from paddle_omsa.presets import PRESETS
from paddle_omsa.recipes import recipe_for

SHARES = {"myopic": 5, "like myopic": 3, "unlike myopic": 3, "other cameras": 3}
HARD_NEGATIVES = 200
RELIT_COPIES, RELIT_SIDE, FLARED_SHARE = 800, 320, 0.3
DESCRIPTION = {
    "positive_means": "pathological myopia",
    "known_faults": "It misses some mild cases, and can take other atrophy for myopia. It says nothing of short sight.",
}


def build(data: Path, out: Path) -> ModelFolder:
    dataset, small, kept = load_dataset("folder", data / "ODIR"), PRESETS["small"], out.parent / teacher.FEATURES

    def sources(odir: pd.DataFrame, relit: bool) -> Iterator[Source]:
        yield Source(dataset, 2)
        groups = _taught(data, odir, kept)
        lights = [*groups[-2], *groups[-1]]
        for (name, share), samples in zip(SHARES.items(), groups, strict=True):
            # Each group is relit as often as the others, or the copies' look would give the label away.
            kinds = {name: samples} | ({f"relit {name}": _relit(samples, lights)} if relit else {})
            for title, found in kinds.items():
                yield Source(sets.training_only(title, found, dataset.classes), share / len(kinds))

    recipe = recipe_for("tuned", small, dataset)
    augmentation = replace(recipe.augmentation, zoom=0.3, colour=0.3, mixing=0.3, shading=0.6, sharpening=1)
    recipe = replace(recipe, augmentation=augmentation, steps=4000, label_smoothing=0.02)
    first = train_stage(out / "taught", sources(sets.odir_for_teacher(data), False), dataset.classes, small, recipe)
    recipe = replace(recipe, preprocessing=replace(recipe.preprocessing, size=(192, 192)), learning_rate=0.001)
    everything = sources(sets.odir(data).query("part == 'train'"), True)
    second = train_stage(out / "relit", everything, dataset.classes, small, replace(recipe, validations=8), first)
    return with_fitted_log_odds(second, dataset.validation, out / "fitted")


def _taught(data: Path, odir: pd.DataFrame, kept: Path) -> list[list[Sample]]:
    """With soft labels: ODIR's myopic eyes, its others that look most like them, its rest, and other cameras' eyes."""
    labels, features = odir["label"].to_numpy(), teacher.features(list(odir["sample"]), kept)
    probe = teacher.probe(features, labels, np.where(labels, 6, 1), penalty=1 / 0.003)
    others = [sample for samples in sets.of_other_cameras(data, "train").values() for sample in samples]
    others += list(sets.eyeq(data).query("part == 'train'")["sample"])
    risks = probe.predict_proba(features)[:, 1]
    means = (risks + labels) / 2
    softened = teacher.with_probabilities(list(odir["sample"]), np.column_stack([1 - means, means]))
    negatives = np.argsort(-np.where(labels, -1, risks))[: np.count_nonzero(labels == 0)]
    groups = (np.flatnonzero(labels), negatives[:HARD_NEGATIVES], negatives[HARD_NEGATIVES:])
    return [
        *([softened[row] for row in rows] for rows in groups),
        teacher.with_probabilities(others, probe.predict_proba(teacher.features(others, kept))),
    ]


def _relit(samples: Sequence[Sample], lights: Sequence[Sample]) -> list[Sample]:
    """Copies of the samples with the same labels, each in the light of one of `lights`."""

    def copy(seed: int) -> Sample:
        rng, sample = np.random.default_rng([seed, len(samples)]), samples[seed % len(samples)]
        lender = lights[int(rng.integers(len(lights)))]
        pixels, light = (views.reduced(s.open(), RELIT_SIDE)[0] for s in (sample, lender))
        pixels = views.in_light_of(rng, pixels, light)
        flared = views.with_flare(rng, pixels) if rng.random() < FLARED_SHARE else pixels
        return replace(sample, name=f"{seed} {sample.name}", image=flared)

    return list(map_ahead(copy, range(RELIT_COPIES)))
