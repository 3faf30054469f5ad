"""`lesions`. A teacher labels diseased eyes, and shows which places in healthy eyes look most like lesions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path

import cv2
import numpy as np

from experiments.shipped import sets, views
from experiments.shipped.mask_teacher import labeller, train_teacher
from experiments.shipped.stage import train_stage
from fundus_core import load_dataset
from fundus_core.datasets.labels import Absent, Photograph, Truth
from fundus_core.datasets.samples import Sample
from fundus_core.imaging.clean_up import peaks
from fundus_core.imaging.settings import Preprocessing
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Predictor
from fundus_core.parallel import map_ahead
from fundus_core.targets import LESIONS, target
from fundus_core.training.sources import Source
from fundus_core.training.teacher import TaughtMask
from keras_lmbf.presets import PRESETS
from keras_lmbf.recipes import OTHER_CAMERAS, recipe_for

RECIPE = replace(
    recipe_for("robust", list(map(target, LESIONS)), "idrid", PRESETS["deeper"]),
    preprocessing=Preprocessing("fov", (1280, 1280), "relative"),
    augmentation=replace(OTHER_CAMERAS, shift=0.3, mixing=0.2, blur=2.5, noise=0.25, shrinking=3.2, jpeg=0.2),
    patch=320,
    batch=14,
    wide_patch=0,
    wide_every=0,
    focus=0.6,
    tile=1280,
    learning_rate=0.005,
    weight_decay=0.1,
    steps=15_000,
    validations=8,
)
TEACHER_STEPS = 3000
NO_LESION = dict.fromkeys(LESIONS, Absent())
LOOK_ALIKES = "pathological myopia|drusen|myelinated nerve fibers|normal fundus;lens dust"
NORMAL, TEACHERS_NORMAL, MISTAKES_AN_EYE = 1000, 200, 6
# The teacher is timid on small photographs. In an eye that is known to be diseased, its doubts count for a lesion.
LESION_FROM, UNSURE_FROM = 0.3, 0.03
DESCRIPTION = {"known_faults": "It marks specks in some healthy eyes, and takes drusen and laser scars for exudates."}


def healthy_at_full_size(data: Path, part: str) -> list[Sample]:
    """HRF's healthy and glaucoma eyes, and children. The glaucoma sets ORDS and FOVEA are presumed free of lesions."""
    cameras = sets.of_other_cameras(data, part)
    hrf = [sample for sample in cameras["hrf"] if "_dr" not in sample.name]
    return [*hrf, *cameras["chase_db1"], *cameras["ords"][::3], *cameras["fovea"]]


def build(data: Path, out: Path) -> ModelFolder:
    odir, sharp = sets.odir(data).query("part == 'train'"), healthy_at_full_size(data, "train")
    normal = list(odir["sample"][odir["keywords"] == sets.NORMAL][:NORMAL])
    alike = list(odir["sample"][odir["keywords"].str.fullmatch(LOOK_ALIKES)])
    sharp += list(map_ahead(_at_other_angle, enumerate(sharp[::2])))
    idrid, hei_med = load_dataset("idrid", data / "IDRiD", structures=LESIONS), sets.hei_med(data)
    sources = [
        Source(idrid, 5),
        Source(hei_med, 1.2),
        _healthy("sharp", sharp, 1.2, 0.5),
        _healthy("odir", [*normal[:TEACHERS_NORMAL], *alike[::3]], 1.3, 0.6),
    ]
    teacher = train_teacher(out, sources, LESIONS, RECIPE, TEACHER_STEPS)
    predictor = labeller(teacher)
    labels = {name: _Suspected(TaughtMask(predictor, name, tta=True)) for name in LESIONS}

    def taught(samples: Iterable[Sample]) -> list[Sample]:
        return [replace(sample, labels={**labels, **sample.labels}) for sample in samples]

    def mined(name: str, samples: Sequence[Sample], weight: float) -> Source:
        return _healthy(f"mistakes in {name}", list(map_ahead(partial(_at_mistakes, predictor), samples)), weight, 0.15)

    diseased = odir["sample"][odir["keywords"].str.contains(sets.MODERATE_OR_WORSE)]
    sources = [
        Source(idrid, 4),
        Source(replace(hei_med, classes=LESIONS, train=taught(hei_med.train), partial=True), 1.2),
        Source(sets.training_only("diseased odir", taught(diseased), LESIONS), 2.2),
        _healthy("sharp", sharp, 0.7, 0.6),
        _healthy("odir", [*normal[::2], *alike], 0.7, 0.4),
        mined("sharp", sharp, 0.7),
        mined("odir", normal, 1),
        mined("look-alikes", alike, 0.5),
    ]
    return train_stage(out / "taught", sources, LESIONS, PRESETS["deeper"], RECIPE, teacher=teacher)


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
