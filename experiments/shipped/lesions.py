"""`lesions`. A first network shows where it is wrong in healthy eyes, and a second learns from those places too."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from experiments.shipped import sets, views
from experiments.shipped.stage import train_stage
from fundus_core import load_dataset
from fundus_core.datasets.labels import Absent
from fundus_core.datasets.samples import Sample
from fundus_core.imaging.clean_up import peaks
from fundus_core.imaging.settings import Preprocessing
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Predictor
from fundus_core.parallel import WORKERS, map_ahead
from fundus_core.targets import LESIONS, target
from fundus_core.training.sources import Source
from fundus_core.training.teacher import taught_labels
from keras_lmbf.presets import PRESETS
from keras_lmbf.recipes import OTHER_CAMERAS, recipe_for

RECIPE = replace(
    recipe_for("robust", list(map(target, LESIONS)), "idrid", PRESETS["deeper"]),
    preprocessing=Preprocessing("fov", (1280, 1280), "relative"),
    augmentation=replace(OTHER_CAMERAS, shift=0.3, mixing=0.2, blur=2.5, noise=0.25, shrinking=3.2, jpeg=0.2),
    patch=160,
    batch=8,
    wide_patch=320,
    focus=0.6,
    tile=1280,
    learning_rate=0.005,
    steps=6000,
    validations=4,
)
SECOND = replace(RECIPE, learning_rate=0.004, steps=14_000, validations=10)
NO_LESION = dict.fromkeys(LESIONS, Absent())
SEARCHED_NORMAL, KEPT_NORMAL, DISEASED, MISTAKES_AN_EYE = 700, 350, 120, 5
DESCRIPTION = {"known_faults": "It marks specks in some healthy eyes, and takes drusen and laser scars for exudates."}


def healthy_at_full_size(data: Path, part: str) -> list[Sample]:
    """HRF's healthy and glaucoma eyes, and children. The glaucoma sets ORDS and FOVEA are presumed free of lesions."""
    cameras = sets.of_other_cameras(data, part)
    hrf = [sample for sample in cameras["hrf"] if "_dr" not in sample.name]
    return [*hrf, *cameras["chase_db1"], *cameras["ords"][::3], *cameras["fovea"]]


def build(data: Path, out: Path) -> ModelFolder:
    odir, sharp = sets.odir(data).query("part == 'train'"), healthy_at_full_size(data, "train")
    normal, myopic = (list(odir["sample"][odir["keywords"] == words]) for words in (sets.NORMAL, "pathological myopia"))
    angles = list(map_ahead(_at_other_angle, enumerate(sharp[::2])))
    drawn = [Source(load_dataset("idrid", data / "IDRiD", structures=LESIONS), 5), Source(sets.hei_med(data), 1)]
    healthy = [_healthy("sharp", [*sharp, *angles], 1.5, 0.4), _healthy("odir", [*normal[:80], *myopic[:30]], 1.5, 0.3)]
    first = train_stage(out / "labelled", [*drawn, *healthy], LESIONS, PRESETS["deeper"], RECIPE)

    mistakes = partial(_at_mistakes, Predictor.open(first, WORKERS))
    worst = sorted(map_ahead(mistakes, normal[:SEARCHED_NORMAL]), key=lambda pair: -pair[0])[:KEPT_NORMAL]
    mined = [
        [sample for _, sample in found]
        for found in (worst, *(map_ahead(mistakes, s) for s in ([*sharp, *angles], myopic)))
    ]
    labels = taught_labels(first, LESIONS, classifies=False)
    diseased = [
        replace(s, labels=labels) for s in odir["sample"][odir["keywords"].str.contains(sets.MODERATE_OR_WORSE)]
    ]
    sources = [
        *drawn,
        *(replace(source, weight=0.6, grafted=0.7) for source in healthy),
        _healthy("mistakes in odir", mined[0], 1.4, 0.1),
        _healthy("mistakes in sharp", mined[1], 1.1, 0.1),
        _healthy("mistakes in myopic", mined[2], 0.5, 0.1),
        Source(sets.training_only("diseased odir", diseased[:DISEASED], LESIONS), 0.8),
    ]
    return train_stage(out / "mined", sources, LESIONS, PRESETS["deeper"], SECOND, first, first)


def _healthy(name: str, samples: Sequence[Sample], weight: float, grafted: float) -> Source:
    return Source(sets.training_only(name, [replace(s, labels=NO_LESION) for s in samples], LESIONS), weight, grafted)


def _at_other_angle(numbered: tuple[int, Sample]) -> Sample:
    seed, sample = numbered
    pixels = views.reduced(sample.open(), 1280)[0]
    view = views.at_random_angle(np.random.default_rng(seed), pixels, 1024, (0.3, 0.6) if seed % 2 else (1.6, 3.5))
    return Sample(f"{seed} {sample.name}", view, sample.patient)


def _at_mistakes(predictor: Predictor, sample: Sample) -> tuple[float, Sample]:
    """How wrong the model is in a healthy eye, and the sample with its patches at the worst places."""
    result = predictor.segment(sample.open().pixels)
    heights, places = peaks(result.output.max(axis=2) * result.frame.inside, MISTAKES_AN_EYE)
    return float(heights.sum()), replace(sample, places=result.frame.to_photograph(places))
