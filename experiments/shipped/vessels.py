"""`vessels`: vessels, arteries and veins. A teacher learns the drawn labels, and labels other cameras' photographs.

LES-AV is left out, as a camera to test on.
"""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from experiments.shipped import sets
from experiments.shipped.mask_teacher import labeller, train_teacher
from experiments.shipped.stage import train_stage
from fundus_core import load_dataset
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.models.folder import ModelFolder
from fundus_core.targets import ARTERIES, VEINS, VESSELS, target
from fundus_core.training.sources import Source
from fundus_core.training.teacher import TaughtMask
from keras_lmbf.presets import PRESETS
from keras_lmbf.recipes import OTHER_CAMERAS, recipe_for

TARGETS = (VESSELS, ARTERIES, VEINS)
# Telling arteries from veins takes a wide view, and colours that are not mixed beyond recognition.
RECIPE = replace(
    recipe_for("robust", list(map(target, TARGETS)), "drive", PRESETS["deeper"]),
    augmentation=replace(OTHER_CAMERAS, mixing=0.2, blur=2, shrinking=2.2, jpeg=0.2),
    patch=384,
    batch=10,
    wide_patch=0,
    wide_every=0,
    learning_rate=0.005,
    weight_decay=0.1,
    steps=15_000,
    validations=8,
)
TEACHER_STEPS, ODIR_IMAGES = 3000, 400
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
    teacher = train_teacher(out, drawn, TARGETS, RECIPE, TEACHER_STEPS)
    predictor = labeller(teacher)
    labels = {name: TaughtMask(predictor, name, tta=True) for name in TARGETS}

    def taught(samples: Iterable[Sample]) -> list[Sample]:
        return [replace(sample, labels={**labels, **sample.labels}) for sample in samples]

    cameras, odir = sets.of_other_cameras(data, "train"), sets.odir(data).query("part == 'train'")
    studies = [sample for name in ("ords", "fovea", "idrid", "hei_med") for sample in cameras[name]]
    clinics = odir["sample"][odir["keywords"].str.contains(f"{sets.MODERATE_OR_WORSE}|myopia")][: ODIR_IMAGES // 4]
    clinics = [*clinics, *odir["sample"][odir["keywords"] == sets.NORMAL][: ODIR_IMAGES - len(clinics)]]
    sources = [
        *(
            replace(s, dataset=replace(s.dataset, classes=TARGETS, train=taught(s.dataset.train), partial=True))
            for s in drawn
        ),
        Source(sets.training_only("other cameras", taught(studies), TARGETS), 0.45),
        Source(sets.training_only("odir", taught(clinics), TARGETS), 0.25),
    ]
    return train_stage(out / "taught", sources, TARGETS, PRESETS["deeper"], RECIPE, teacher=teacher)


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
