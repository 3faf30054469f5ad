"""`myopia`: pathological myopia. A teacher softens ODIR's labels, and labels other cameras' photographs."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from experiments.shipped import sets, teacher
from experiments.shipped.stage import train_stage
from fundus_core import load_dataset
from fundus_core.datasets.samples import Sample
from fundus_core.models.folder import ModelFolder
from fundus_core.training.sources import Source
from paddle_omsa.presets import PRESETS
from paddle_omsa.recipes import recipe_for

HARD_NEGATIVES = 200
STEPS = 4000
DESCRIPTION = {
    "positive_means": "pathological myopia",
    "known_faults": "It misses some mild cases, and can take other atrophy for myopia. It says nothing of short sight.",
}


def build(data: Path, out: Path) -> ModelFolder:
    dataset, odir, kept = (
        load_dataset("folder", data / "ODIR"),
        sets.odir_for_teacher(data),
        out.parent / teacher.FEATURES,
    )
    labels, features = odir["label"].to_numpy(), teacher.features(list(odir["sample"]), kept)
    probe = teacher.probe(features, labels, np.where(labels, 6, 1), penalty=1 / 0.003)
    others = [sample for samples in sets.of_other_cameras(data, "train").values() for sample in samples]
    others += list(sets.eyeq(data).query("part == 'train'")["sample"])
    risks = probe.predict_proba(features)[:, 1]

    def source(name: str, samples: list[Sample], risk: np.ndarray, share: int) -> Source:
        softened = teacher.with_probabilities(samples, np.column_stack([1 - risk, risk]))
        return Source(sets.training_only(name, softened, dataset.classes), share)

    def of_odir(name: str, rows: np.ndarray, share: int) -> Source:
        return source(name, list(odir["sample"].iloc[rows]), (risks + labels)[rows] / 2, share)

    negatives = np.argsort(-np.where(labels, -1, risks))[: np.count_nonzero(labels == 0)]
    sources = [
        Source(dataset, 2),
        of_odir("myopic", np.flatnonzero(labels), 5),
        of_odir("like myopic", negatives[:HARD_NEGATIVES], 3),
        of_odir("unlike myopic", negatives[HARD_NEGATIVES:], 3),
        source("other cameras", others, probe.predict_proba(teacher.features(others, kept))[:, 1], 3),
    ]
    recipe = recipe_for("tuned", PRESETS["small"], dataset)
    augmentation = replace(recipe.augmentation, zoom=0.3, colour=0.3, mixing=0.3, shading=0.6, sharpening=1)
    recipe = replace(recipe, augmentation=augmentation, steps=STEPS, label_smoothing=0.02)
    return train_stage(out / "taught", sources, dataset.classes, PRESETS["small"], recipe)
