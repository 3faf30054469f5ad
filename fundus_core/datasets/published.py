"""DRIVE, STARE, CHASE_DB1, HRF and IDRiD, in their publishers' layouts."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from fundus_core.datasets.file_index import FileIndex
from fundus_core.datasets.labels import Absent, Label, Mask
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.datasets.splits import hold_out
from fundus_core.files.discovery import data_files
from fundus_core.targets import LESIONS, OPTIC_DISC, TARGETS, VESSELS

DRIVE_NAME = r"(\d\d)_(?:training|test)"
_RITE = re.compile(r"(^|/)(av|vessel|av_groundtruth)/", re.IGNORECASE)
IDRID_CODES = dict(zip((*LESIONS, OPTIC_DISC), ("ma", "he", "ex", "se", "od"), strict=True))
# How many of the 15 images of each group train. The paper's 23/22 names no files.
HRF_TRAINING = {"23_22": {"h": 8, "g": 8, "dr": 7}, "15_30": {"h": 5, "g": 5, "dr": 5}}
STARE_LAST_TRAINING_IMAGE = 139  # The tenth by name.


def drive(root: Path, split: str) -> DataSet:
    files = FileIndex(root)
    # RITE's labels have the names of DRIVE's photographs, and its publisher adds copies of them.
    own = FileIndex(root, (path for path in data_files(root) if not _RITE.search(path.relative_to(root).as_posix())))
    choices = own.only(".tif", ".tiff"), files.only(".tif", ".tiff"), own
    images = next((found for found in choices if found.find(DRIVE_NAME)), own).require(
        DRIVE_NAME, "DRIVE", "21_training.tif"
    )
    first, second = files.find(r"(\d\d)_manual1"), files.find(r"(\d\d)_manual2")
    samples = _vessel_samples(images, first, second, files.find(r"(\d\d)_(?:training|test)_mask"))
    hint = "Today's official download leaves out test/1st_manual: add it, or score with --part validation."
    return _data_set("drive", split, samples, lambda key: int(key) > 20, hint=hint)


def stare(root: Path, split: str) -> DataSet:
    files = FileIndex(root)
    # By extension too: the FOV masks that others publish for STARE and CHASE_DB1 have the photographs' names.
    images = files.only(".ppm", ".gz").require(r"im(\d{4})", "STARE", "im0001.ppm")
    first = files.require(r"im(\d{4})\.ah", "labelled STARE", "im0001.ah.ppm")
    labelled = {key: path for key, path in images.items() if key in first}  # The full archive has 397 images.
    samples = _vessel_samples(labelled, first, files.find(r"im(\d{4})\.vk"), {})
    return _data_set("stare", split, samples, lambda key: int(key) <= STARE_LAST_TRAINING_IMAGE)


def chase_db1(root: Path, split: str) -> DataSet:
    files = FileIndex(root)
    images = files.only(".jpg", ".jpeg").require(r"image_(\d\d[lr])", "CHASE_DB1", "Image_01L.jpg")
    first, second = files.find(r"image_(\d\d[lr])_1stho"), files.find(r"image_(\d\d[lr])_2ndho")
    samples = _vessel_samples(images, first, second, {}, patient=lambda key: key[:2])
    return _data_set("chase_db1", split, samples, lambda key: int(key[:2]) <= 10)


def hrf(root: Path, split: str) -> DataSet:
    # A photograph and its label differ only in their extension.
    files, name = FileIndex(root), r"(\d\d_(?:h|g|dr))"
    images = files.only(".jpg", ".jpeg").require(name, "HRF", "01_dr.JPG")
    samples = _vessel_samples(images, files.only(".tif", ".tiff").find(name), {}, files.find(f"{name}_mask"))
    return _data_set("hrf", split, samples, lambda key: int(key[:2]) <= HRF_TRAINING[split][key[3:]])


def idrid(root: Path, split: str) -> DataSet:
    # Two digits: the grading and localisation parts of IDRiD number other images with three.
    files = FileIndex(root)
    images = files.require(r"idrid_(\d\d)", "IDRiD segmentation", "IDRiD_01.jpg")
    masks = {structure: files.find(rf"idrid_(\d\d)_{code}") for structure, code in IDRID_CODES.items()}

    def trains(key: str) -> bool:
        return int(key) <= 54

    def labels(key: str) -> dict[str, Label]:
        # A missing lesion mask means no such lesion, unless the whole folder of that part is missing.
        return {
            structure: Mask(found[key]) if key in found else Absent()
            for structure, found in masks.items()
            if key in found or (TARGETS[structure].sparse_labels and trains(key) in map(trains, found))
        }

    samples = {key: Sample(path.name, path, key, labels(key)) for key, path in images.items()}
    return _data_set("idrid", split, samples, trains, tuple(IDRID_CODES))


def _vessel_samples(
    images: Mapping[str, Path],
    first: Mapping[str, Path],
    second: Mapping[str, Path],
    fovs: Mapping[str, Path],
    patient: Callable[[str], str] = str,
) -> dict[str, Sample]:
    def vessels(masks: Mapping[str, Path], key: str) -> dict[str, Label]:
        return {VESSELS: Mask(masks[key])} if key in masks else {}

    return {
        key: Sample(path.name, path, patient(key), vessels(first, key), vessels(second, key), fovs.get(key))
        for key, path in images.items()
    }


def _data_set(
    name: str,
    split: str,
    samples: Mapping[str, Sample],
    trains: Callable[[str], bool],
    classes: tuple[str, ...] = (VESSELS,),
    hint: str = DataSet.unlabelled_hint,
) -> DataSet:
    train, validation = hold_out([sample for key, sample in samples.items() if trains(key)])
    test = [sample for key, sample in samples.items() if not trains(key)]
    return DataSet(name, split, classes, train, validation, test, unlabelled_hint=hint)
