"""`vessels`: vessels, arteries and veins. A first network labels other cameras' photographs for the second.

LES-AV is left out, as a camera to test on.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from experiments.shipped import sets
from experiments.shipped.stage import train_stage
from fundus_core import load_dataset
from fundus_core.datasets.labels import Photograph, Truth
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Predictor
from fundus_core.parallel import WORKERS
from fundus_core.targets import ARTERIES, VEINS, VESSELS, target
from fundus_core.training.sources import Source
from keras_lmbf.presets import PRESETS
from keras_lmbf.recipes import OTHER_CAMERAS, recipe_for

TARGETS = (VESSELS, ARTERIES, VEINS)
# Telling arteries from veins takes a wide view, and colours that are not mixed beyond recognition.
RECIPE = replace(
    recipe_for("robust", list(map(target, TARGETS)), "drive", PRESETS["deeper"]),
    augmentation=replace(OTHER_CAMERAS, zoom=0.45, mixing=0.2, shrinking=2.2, jpeg=0.15),
    learning_rate=0.006,
    steps=9000,
    validations=4,
)
SECOND = replace(RECIPE, learning_rate=0.004, steps=18_000, validations=12)
ODIR_IMAGES = 250
VOTE_SIGMA, SURE_SHARE = 3, 0.72
DESCRIPTION = {
    "known_faults": "It can mix up arteries and veins, most often thin ones, and can mark choroidal vessels."
}


def labelled(data: Path) -> list[Source]:
    return [
        Source(_with_kinds("drive", data / "DRIVE", "rite", data / "RITE"), 0.36),
        Source(_with_kinds("hrf", data / "HRF", "hrf_av", data / "HRF_AV_GT"), 0.3),
        Source(load_dataset("stare", data / "STARE", structures=TARGETS), 0.16),
        Source(load_dataset("chase_db1", data / "CHASE_DB1", structures=TARGETS), 0.18),
    ]


def build(data: Path, out: Path) -> ModelFolder:
    drawn = labelled(data)
    first = train_stage(out / "labelled", drawn, TARGETS, PRESETS["deeper"], RECIPE)
    teacher = Predictor.open(first, WORKERS)

    def with_kinds(samples: Iterable[Sample]) -> list[Sample]:
        kinds = {name: _Kind(teacher, name) for name in (ARTERIES, VEINS)}
        return [replace(sample, labels={**kinds, **sample.labels}) for sample in samples]

    cameras, odir = sets.of_other_cameras(data, "train"), sets.odir(data).query("part == 'train'")
    studies = [*cameras["ords"], *cameras["fovea"], *cameras["idrid"][::2], *cameras["hei_med"][::2]]
    clinics = odir["sample"][odir["keywords"].str.contains(f"{sets.NORMAL}|non proliferative")][:ODIR_IMAGES]
    sources = [
        *(replace(s, dataset=replace(s.dataset, classes=TARGETS, train=with_kinds(s.dataset.train))) for s in drawn),
        Source(sets.training_only("other cameras", with_kinds(studies), TARGETS), 0.22),
        Source(sets.training_only("odir", with_kinds(clinics), TARGETS), 0.12),
    ]
    return train_stage(out / "self-trained", sources, TARGETS, PRESETS["deeper"], SECOND, first, first)


@dataclass(frozen=True, eq=False)
class _Kind:
    """Those of the teacher's vessels that are of one kind by a vote of their neighbourhood. A close vote is unsure."""

    teacher: Predictor
    name: str

    def truth(self, photograph: Photograph) -> Truth:
        result = photograph.once(
            id(self.teacher), lambda: self.teacher.segment(photograph.pixels, photograph.fov, True)
        )
        both, vessels = result.channel(ARTERIES) + result.channel(VEINS), result.channel(VESSELS)
        own, total = (cv2.GaussianBlur(votes, (0, 0), VOTE_SIGMA) for votes in (result.channel(self.name), both))
        share = own / (total + 1e-6)
        unsure = (vessels > 0.2) & (np.maximum(share, 1 - share) < SURE_SHARE)
        return Truth(result.frame.restore(vessels * (share > 0.5)), result.frame.restore(np.float32(1) * unsure, 0.5))

    def fingerprint(self) -> object:
        return self.name


def _with_kinds(name: str, folder: Path, kinds_name: str, kinds_folder: Path) -> DataSet:
    """A vessel data set with the arteries and veins that another draws in its photographs."""
    dataset = load_dataset(name, folder, structures=TARGETS)
    kinds = {sample.name: sample.labels for sample in load_dataset(kinds_name, kinds_folder, None, TARGETS).samples}

    def joined(sample: Sample) -> Sample:
        return replace(sample, labels={**kinds[sample.name], **sample.labels})

    return replace(
        dataset,
        classes=TARGETS,
        train=list(map(joined, dataset.train)),
        validation=list(map(joined, dataset.validation)),
    )
