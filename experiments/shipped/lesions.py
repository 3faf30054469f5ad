"""`lesions`, in four stages. Each network after the first also learns from the mistakes of the one before."""

from collections.abc import Iterable, Iterator, Sequence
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
from fundus_core.targets import LESIONS, MICROANEURYSMS, target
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
THIRD = replace(SECOND, loss="dice_peaks", learning_rate=0.0015, steps=16_000, validations=4)
FOURTH = replace(
    THIRD,
    augmentation=replace(THIRD.augmentation, zoom=0.25, colour=0.25, blur=2, noise=0.2, shrinking=2.8),
    learning_rate=0.0008,
    weight_decay=0.03,
    validations=8,
    frozen_batch_norm=True,
)
NO_LESION = dict.fromkeys(LESIONS, Absent())
MYOPIC, DRUSEN = "pathological myopia", "drusen|dry age-related macular degeneration"
LOOK_ALIKES = "myelinated nerve fibers|normal fundus;lens dust"
MISTAKES_AN_EYE, LEAST_MISTAKE = 5, 0.3
# The first network is timid on small photographs. In an eye that is known to be diseased, its doubts count as lesions.
LESION_FROM, UNSURE_FROM = 0.3, 0.03
# On validation images, Dice hardly changes this far below its best thresholds, and more diseased eyes keep a mark.
THRESHOLD_SHARE = 0.7
DESCRIPTION = {
    # Red lesions count twice, since bright spots alone are often drusen or dust.
    "evidence_groups": (LESIONS, (MICROANEURYSMS, "haemorrhages")),
    "least_evidence": 0.15,  # Any more takes the marks from one of ODIR's diseased validation eyes.
    "misled_by_myopia": True,
    "runs_in_bfloat16": True,
    "known_faults": "It marks specks in about a fifth of healthy eyes, and in half from some cameras. It takes drusen, "
    "dust on the lens and a young retina's sheen for lesions. It can show nothing in an eye with a few faint ones.",
}


def healthy_at_full_size(data: Path, part: str) -> list[Sample]:
    """HRF's healthy and glaucoma eyes, and children. The glaucoma sets ORDS and FOVEA are presumed free of lesions."""
    cameras = sets.of_other_cameras(data, part)
    hrf = [sample for sample in cameras["hrf"] if "_dr" not in sample.name]
    return [*hrf, *cameras["chase_db1"], *cameras["ords"][::3], *cameras["fovea"]]


def build(data: Path, out: Path) -> ModelFolder:
    eyes, deeper = _Eyes(data), PRESETS["deeper"]
    first = train_stage(out / "labelled", eyes.labelled(), LESIONS, deeper, RECIPE)
    second = train_stage(out / "mined", eyes.mined(first), LESIONS, deeper, SECOND, first, first)
    third = train_stage(out / "peaks", eyes.mined_again(second), LESIONS, deeper, THIRD, second, second)
    fourth = train_stage(out / "frozen", eyes.mined_again(third), LESIONS, deeper, FOURTH, third, third)
    thresholds = {name: THRESHOLD_SHARE * best for name, best in fourth.card.thresholds.items()}
    return replace(fourth, card=replace(fourth.card, thresholds=thresholds))


class _Eyes:
    """The sources of each stage."""

    def __init__(self, data: Path) -> None:
        self._odir, self._sharp = sets.odir(data).query("part == 'train'"), healthy_at_full_size(data, "train")
        self._sharp += list(map_ahead(_at_other_angle, enumerate(self._sharp[::2])))
        self._idrid, self._hei_med = load_dataset("idrid", data / "IDRiD", structures=LESIONS), sets.hei_med(data)

    def labelled(self) -> Iterator[Source]:
        yield Source(self._idrid, 5)
        yield Source(self._hei_med, 1)
        yield _healthy("sharp", self._sharp, 1.5, 0.4)
        yield _healthy("odir", [*self._with(sets.NORMAL)[:80], *self._with(MYOPIC)[:30]], 1.5, 0.3)

    def mined(self, folder: ModelFolder) -> Iterator[Source]:
        teacher = Predictor.open(folder, WORKERS)
        yield from self._taught(teacher, 200, 1.3)
        yield _mistakes(teacher, "odir", self._with(sets.NORMAL)[:500], 1.2)
        yield _mistakes(teacher, "sharp", self._sharp, 1)
        yield _mistakes(teacher, "look-alikes", self._with(f"{MYOPIC}|{LOOK_ALIKES}"), 0.6)

    def mined_again(self, folder: ModelFolder) -> Iterator[Source]:
        """An eye that is called normal is trusted only if its fellow is too."""
        teacher, odir = Predictor.open(folder, WORKERS), self._odir
        normal = odir["sample"][(odir["keywords"] == sets.NORMAL).groupby(odir["patient_id"]).transform("all")]
        mistakes = partial(_mistakes, teacher, least=LEAST_MISTAKE)
        yield from self._taught(teacher, 450, 2)
        yield mistakes("odir", normal, 1.7)
        yield mistakes("sharp", self._sharp, 0.9)
        yield mistakes("myopia", self._with(MYOPIC), 0.4)
        yield mistakes("look-alikes", self._with(f"{LOOK_ALIKES}|{DRUSEN}"), 0.4)

    def _taught(self, teacher: Predictor, count: int, weight: float) -> Iterator[Source]:
        """The labelled sources, and `count` diseased eyes. The teacher gives the labels that they lack."""
        taught = partial(sets.with_missing, {name: _Suspected(TaughtMask(teacher, name)) for name in LESIONS})
        idrid, _, *healthy = self.labelled()
        diseased = self._odir["sample"][self._odir["keywords"].str.contains(sets.MODERATE_OR_WORSE)]
        yield idrid
        yield Source(replace(self._hei_med, classes=LESIONS, train=taught(self._hei_med.train), partial=True), 1.3)
        yield Source(sets.training_only("diseased odir", taught(diseased[:count]), LESIONS), weight)
        yield from (replace(source, weight=0.6, grafted=0.7) for source in healthy)

    def _with(self, keywords: str) -> list[Sample]:
        return list(self._odir["sample"][self._odir["keywords"].str.fullmatch(keywords)])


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


def _mistakes(predictor: Predictor, name: str, samples: Iterable[Sample], weight: float, least: float = 0) -> Source:
    """Healthy eyes, with their patches at the places that look most like lesions, if those reach `least`."""

    def at_mistakes(sample: Sample) -> Sample | None:
        result = predictor.segment(sample.open().pixels)
        heights, places = peaks(reduce(np.maximum, cv2.split(result.output)) * result.frame.inside, MISTAKES_AN_EYE)
        places = places[heights >= least]
        return replace(sample, places=result.frame.to_photograph(places)) if len(places) else None

    return _healthy(f"mistakes in {name}", list(filter(None, map_ahead(at_mistakes, samples))), weight, 0.15)
