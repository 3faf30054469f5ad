"""`quality`: whether a photograph can be graded. A teacher that learned EyeQ's grades labels many more photographs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import skimage.data

from experiments.shipped import sets, teacher, views
from experiments.shipped.stage import train_stage
from fundus_core import read_image
from fundus_core.datasets.samples import PARTS, DataSet, Sample
from fundus_core.imaging.settings import Augmentation, Preprocessing
from fundus_core.measurements.quality import GRADABLE, NO_FUNDUS, POOR, QUALITY_CLASSES
from fundus_core.models.folder import ModelFolder
from fundus_core.parallel import map_ahead
from fundus_core.training.recipes import ClassificationRecipe
from fundus_core.training.sources import Source
from paddle_omsa.presets import PRESETS

PRESET = replace(PRESETS["small"], name="narrow", widths=(16, 32, 64), window_head=16, embedding=64, heads=2)
# Contrast and sharpness are what it judges, so the augmentation hardly changes them.
RECIPE = ClassificationRecipe(
    name="quality",
    preprocessing=Preprocessing("fov_box", (192, 192), "relative"),
    augmentation=Augmentation(degrees=180, zoom=0.15, shift=0.03, brightness=0.12, colour=0.2, mixing=0.15),
    batch=16,
    steps=3000,
    validations=12,
    learning_rate=2e-3,
    schedule="cosine",
    weight_decay=0.05,
    label_smoothing=0.01,
)
SIDE = 384
# Only a photograph that shows the retina well can show these.
FINE_SIGNS = "mild non|moderate non|drusen|epiretinal|pathological myopia|laser spot"
HAZY_MEDIA = "cataract|opacity"
PICTURES = ("astronaut", "brick", "camera", "chelsea", "coffee", "coins", "grass", "gravel", "immunohistochemistry")
DESCRIPTION = {
    "known_faults": "It passes some poor photographs, and its idea of poor is one grading of screening pictures."
}

Change = Callable[[np.random.Generator, np.ndarray], np.ndarray]


def graded(data: Path) -> DataSet:
    """EyeQ's good and usable photographs are gradable, and its rejects poor."""
    table = sets.eyeq(data).dropna(subset="quality")
    parts = (table[table["part"] == part] for part in PARTS)
    train, validation, test = (
        [_as(POOR if grade == "reject" else GRADABLE, s) for s, grade in zip(t["sample"], t["quality"], strict=True)]
        for t in parts
    )
    return DataSet("eyeq", "50_25_25", QUALITY_CLASSES, train, validation, test)


def taught(data: Path, kept: Path) -> tuple[list[list[Sample]], Callable[[Sequence[Sample]], np.ndarray]]:
    """The photographs to label, as EyeQ's, ODIR's and other cameras', and the teacher's probability of `gradable`."""
    known, odir = graded(data).train, sets.odir_for_teacher(data)
    others = [sample for samples in sets.of_other_cameras(data, "train").values() for sample in samples]
    clear = odir[odir["keywords"].str.contains(FINE_SIGNS) & ~odir["keywords"].str.contains(HAZY_MEDIA)]
    presumed = [*others, *clear["sample"], *_changed(others, 200, views.oversaturated, GRADABLE)]
    probe = teacher.probe(
        teacher.features([*known, *presumed], kept),
        [int(sample.class_index == 0) for sample in known] + [1] * len(presumed),
        [1 if sample.class_index == 0 else 2.5 for sample in known] + [0.12] * len(presumed),
        penalty=100,
    )
    ungraded = list(sets.eyeq(data).query("part == 'train' and quality.isna()")["sample"])
    return [ungraded, list(odir["sample"]), others], lambda samples: probe.predict_proba(
        teacher.features(samples, kept)
    )[:, 1]


def build(data: Path, out: Path) -> ModelFolder:
    groups, gradable = taught(data, out.parent / teacher.FEATURES)
    scores = list(map(gradable, groups))
    eyeq, odir, others = (
        teacher.with_probabilities(samples, np.column_stack([p, 1 - p, 0 * p]))
        for samples, p in zip(groups, scores, strict=True)
    )
    good = [
        s
        for samples, p in zip(groups, scores, strict=True)
        for s, score in zip(samples, p, strict=True)
        if score > 0.95
    ]
    doubtful = [sample for sample, score in zip(odir, scores[1], strict=True) if score < 0.85]
    pictures = [Sample(name, read_image(getattr(skimage.data, name)()), name) for name in PICTURES]
    made = [
        *_changed(good, 500, views.mildly_degraded, GRADABLE),
        *_changed(good, 300, _at_other_angle, GRADABLE),
        *_changed(good, 250, views.oversaturated, GRADABLE),
        *_changed(good, 100, lambda rng, pixels: pixels[..., [1, 1, 1]], GRADABLE),
    ]
    foreign = [*_changed(good, 250, views.as_angiogram, NO_FUNDUS), *_changed(pictures, 250, _round_cut, NO_FUNDUS)]
    shares = {
        "eyeq ungraded": (eyeq, 3),
        "odir": (odir, 2),
        "odir doubtful": (doubtful, 2),
        "other cameras": (others, 1),
        "changed": (made, 3),
        "ruined": (_changed(good, 700, _ruined, POOR), 2),
        "foreign": (foreign, 1),
    }
    sources = [
        Source(sets.training_only(name, found, QUALITY_CLASSES), share) for name, (found, share) in shares.items()
    ]
    return train_stage(out / "taught", [Source(graded(data), 2), *sources], QUALITY_CLASSES, PRESET, RECIPE)


def _as(name: str, sample: Sample) -> Sample:
    return replace(sample, labels={}, class_index=QUALITY_CLASSES.index(name))


def _changed(samples: Sequence[Sample], count: int, change: Change, name: str) -> list[Sample]:
    def make(seed: int) -> Sample:
        rng = np.random.default_rng([count, seed, len(name)])
        sample = samples[int(rng.integers(len(samples)))]
        pixels = change(rng, views.reduced(sample.open(), SIDE)[0])
        return _as(name, Sample(f"{seed} {sample.name}", np.ascontiguousarray(pixels), sample.patient))

    return list(map_ahead(make, range(count)))


def _ruined(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """Also in strong colours, or those alone would pass for good quality."""
    return views.ruined(rng, views.oversaturated(rng, pixels) if rng.random() < 0.2 else pixels)


def _at_other_angle(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    return views.at_random_angle(rng, pixels, SIDE, (0.55, 1.8))


def _round_cut(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    matrix = views.magnifying(rng.uniform(0.3, 0.7, 2) * pixels.shape[1::-1], rng.uniform(1, 4), SIDE)
    cut = cv2.warpAffine(pixels, matrix, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT)
    return np.asarray(
        (20 + 0.9 * cut) * rng.choice([(1, 1, 1), (1, 0.6, 0.35)]) * views.circle(SIDE)[..., None], np.uint8
    )
