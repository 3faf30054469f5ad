"""`lesions`. A first network shows where it is wrong in healthy eyes, and a second learns from those places too."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path

import cv2
import numpy as np

from experiments.shipped import sets, views
from experiments.shipped.stage import train_stage
from fundus_core import load_dataset
from fundus_core.datasets.labels import Absent, Photograph, Truth
from fundus_core.datasets.samples import Sample
from fundus_core.imaging.clean_up import peaks
from fundus_core.imaging.settings import Preprocessing
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Predictor
from fundus_core.parallel import WORKERS, map_ahead
from fundus_core.targets import LESIONS, target
from fundus_core.training.sources import Source
from fundus_core.training.teacher import TaughtMask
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
SECOND = replace(RECIPE, learning_rate=0.004, weight_decay=0.1, steps=15_000, validations=6)
NO_LESION = dict.fromkeys(LESIONS, Absent())
LOOK_ALIKES = "pathological myopia|myelinated nerve fibers|normal fundus;lens dust"
NORMAL, DISEASED, MISTAKES_AN_EYE = 500, 200, 5
# The first network is timid on small photographs. In an eye that is known to be diseased, its doubts count as lesions.
LESION_FROM, UNSURE_FROM = 0.3, 0.03
DESCRIPTION = {
    # Of ODIR's gradable validation eyes with moderate or worse retinopathy, 92% reach this.
    "least_evidence": 0.85,
    "known_faults": "It marks specks in about half of healthy eyes, and takes drusen, dust on the lens and myopic "
    "atrophy for lesions. It shows nothing in an eye with only one or two lesions.",
}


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

    teacher = Predictor.open(first, WORKERS)
    labels = {name: _Suspected(TaughtMask(teacher, name)) for name in LESIONS}
    taught = partial(sets.with_missing, labels)

    def mined(name: str, samples: Iterable[Sample], weight: float) -> Source:
        return _healthy(f"mistakes in {name}", list(map_ahead(partial(_at_mistakes, teacher), samples)), weight, 0.15)

    diseased, hei_med = odir["sample"][odir["keywords"].str.contains(sets.MODERATE_OR_WORSE)], drawn[1].dataset
    sources = [
        drawn[0],
        Source(replace(hei_med, classes=LESIONS, train=taught(hei_med.train), partial=True), 1.3),
        Source(sets.training_only("diseased odir", taught(diseased[:DISEASED]), LESIONS), 1.3),
        *(replace(source, weight=0.6, grafted=0.7) for source in healthy),
        mined("odir", normal[:NORMAL], 1.2),
        mined("sharp", [*sharp, *angles], 1),
        mined("look-alikes", odir["sample"][odir["keywords"].str.fullmatch(LOOK_ALIKES)], 0.6),
    ]
    return train_stage(out / "mined", sources, LESIONS, PRESETS["deeper"], SECOND, first, first)


@dataclass(frozen=True, eq=False)
class _Suspected:
    taught: TaughtMask

    def truth(self, photograph: Photograph) -> Truth:
        values = self.taught.truth(photograph).values
        return Truth(marked := values >= LESION_FROM, (values >= UNSURE_FROM) & ~marked)

    def fingerprint(self) -> object:
        return self.taught.fingerprint()


def _healthy(name: str, samples: Sequence[Sample], weight: float, grafted: float) -> Source:
    return Source(sets.training_only(name, [replace(s, labels=NO_LESION) for s in samples], LESIONS), weight, grafted)


def _at_other_angle(numbered: tuple[int, Sample]) -> Sample:
    seed, sample = numbered
    pixels = views.reduced(sample.open(), 1280)[0]
    view = views.at_random_angle(np.random.default_rng(seed), pixels, 1024, (0.3, 0.6) if seed % 2 else (1.6, 3.5))
    return Sample(f"{seed} {sample.name}", view, sample.patient)


def _at_mistakes(predictor: Predictor, sample: Sample) -> Sample:
    """A healthy eye, with its patches at the places that look most like lesions."""
    result = predictor.segment(sample.open().pixels)
    places = peaks(reduce(np.maximum, cv2.split(result.output)) * result.frame.inside, MISTAKES_AN_EYE)[1]
    return replace(sample, places=result.frame.to_photograph(places))
