"""`vessels`. A first network learns vessels alone. It then gets a wider view, and learns arteries and veins too.

It then labels other cameras' photographs, and learns to give those labels under any augmentation.
A last stage labels them anew, with frozen BatchNorm, milder augmentation and more of the drawn labels.
LES-AV is left out, as a camera to test on.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

from experiments.runner.runs import FOLDERS
from experiments.shipped import sets
from experiments.shipped.stage import train_stage, with_context
from experiments.shipped.voted_kinds import VotedKind
from fundus_core import load_dataset
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Predictor
from fundus_core.parallel import WORKERS
from fundus_core.targets import ARTERIES, VEINS, VESSELS, target
from fundus_core.training.sources import Source
from keras_lmbf.presets import PRESETS
from keras_lmbf.recipes import OTHER_CAMERAS, recipe_for

TARGETS = (VESSELS, ARTERIES, VEINS)
VESSEL_SETS = ("drive", "stare", "chase_db1", "hrf")
FIRST = replace(recipe_for("robust", [target(VESSELS)], "drive", PRESETS["deep"]), learning_rate=0.004, steps=30_000)
# Telling arteries from veins takes a wide view, and colours that are not mixed beyond recognition.
SECOND = replace(
    recipe_for("robust", list(map(target, TARGETS)), "drive", PRESETS["deeper"]),
    preprocessing=FIRST.preprocessing,
    augmentation=replace(OTHER_CAMERAS, mixing=0.2, blur=2, shrinking=2.2, jpeg=0.2),
    learning_rate=0.003,
    weight_decay=0.1,
    steps=14_000,
    validations=7,
)
THIRD = replace(SECOND, learning_rate=0.002, steps=18_000, validations=6, bfloat16=True)
FOURTH = replace(
    THIRD,
    augmentation=replace(THIRD.augmentation, zoom=0.25, colour=0.25, blur=1.5, noise=0.25, shrinking=2, jpeg=0.1),
    learning_rate=0.001,
    weight_decay=0.03,
    steps=20_000,
    validations=10,
    frozen_batch_norm=True,
)
ODIR_IMAGES = 200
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
    plain = [Source(load_dataset(name, data / FOLDERS[name], structures=[VESSELS])) for name in VESSEL_SETS]
    first = with_context(train_stage(out / "plain", plain, (VESSELS,), PRESETS["deep"], FIRST), out / "deepened")
    second = train_stage(out / "kinds", labelled(data), TARGETS, PRESETS["deeper"], SECOND, first)
    sources = _self_taught(data, second, studies_share=0.55, clinics_share=0.25)
    third = train_stage(out / "self-trained", sources, TARGETS, PRESETS["deeper"], THIRD, second, second)
    sources = _self_taught(data, third, studies_share=0.3, clinics_share=0.15)
    return train_stage(out / "frozen", sources, TARGETS, PRESETS["deeper"], FOURTH, third, third)


def _self_taught(data: Path, model: ModelFolder, studies_share: float, clinics_share: float) -> list[Source]:
    """The drawn labels, whose shares add up to 1, and the model's wherever there are none."""
    teacher = Predictor.open(model, WORKERS)
    labels = {name: VotedKind(teacher, name) for name in TARGETS}
    taught = partial(sets.with_missing, labels)

    def completed(source: Source) -> Source:
        dataset = replace(source.dataset, classes=TARGETS, train=taught(source.dataset.train), partial=True)
        return replace(source, dataset=dataset)

    cameras, odir = sets.of_other_cameras(data, "train"), sets.odir(data).query("part == 'train'")
    studies = [sample for name in ("ords", "fovea", "idrid", "hei_med") for sample in cameras[name]]
    clinics = odir["sample"][odir["keywords"] == sets.NORMAL][:ODIR_IMAGES]
    return [
        *map(completed, labelled(data)),
        Source(sets.training_only("other cameras", taught(studies), TARGETS), studies_share),
        Source(sets.training_only("odir", taught(clinics), TARGETS), clinics_share),
    ]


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
