"""Users' own data: `images/` with `labels/` or `labels.csv`, or one subfolder per class."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from fundus_core.datasets.pairing import pair_masks
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.datasets.splits import hold_out, split_by_patient
from fundus_core.errors import UserError, listing
from fundus_core.files.discovery import data_files, is_image
from fundus_core.files.hashes import content_hash
from fundus_core.files.tables import LABEL, PATIENT, TABLE_SUFFIXES, Row, canonical, match_rows, read_table

_NEGATIVE = re.compile(r"0|n|false|neg(ative)?|normal|healthy|controls?|none|other|absent|(no|not|non)([-_ ].*)?")
_PART_FOLDERS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "test": 2, "testing": 2}


def with_masks(root: Path, split: str, structures: Sequence[str]) -> DataSet:
    """Masks are in `labels/`, or in `labels/<structure>/`, where a missing mask means that the eye shows none."""
    labels = _child(root, "labels") or _child(root, "masks")
    images_folder = _child(root, "images")
    if not labels or not images_folder:
        raise UserError(f"{root} needs the subfolders images/ and labels/. Check --data.")
    images = _images(images_folder)
    masks: dict[str, Mapping[str, Path]] = {}
    for structure in structures:
        folder = _child(labels, structure)
        if not folder and len(structures) > 1:
            raise UserError(
                f"{labels} has no subfolder {structure}/. This task needs one for each of {listing(structures)}."
            )
        folder = folder or labels
        masks[structure], strays = pair_masks(list(images), _images(folder).values(), folder)
        # Every eye has vessels and a disc, so there a missing mask is a mistake.
        may_lack = folder != labels and structure not in ("vessels", "optic_disc")
        check_paired([] if may_lack else images.keys() - masks[structure].keys(), strays, "mask")

    patients: Mapping[str, Row] = {}
    if table := _table(root, "patients"):
        patients, unknown = match_rows(read_table(table, PATIENT, "patient_id"), list(images))
        check_paired(images.keys() - patients.keys(), _quoted(unknown), f"row in {table.name}")
    samples = [
        Sample(name, path, _patient(name, patients.get(name)), {s: found.get(name) for s, found in masks.items()})
        for name, path in images.items()
    ]
    for sample in samples:
        sample.check_mask_sizes()
    return _dealt(samples, split, tuple(structures))


def with_classes(root: Path, split: str) -> DataSet:
    table = _table(root, "labels")
    if not table:
        return _from_class_folders(root, split)
    images = _images(_child(root, "images") or root)
    rows, unknown = match_rows(read_table(table, LABEL, "label"), list(images))
    check_paired([name for name in images if name not in rows or not rows[name].value], _quoted(unknown), "label")
    classes = ordered_classes(canonical(row.value) for row in rows.values())
    samples = [
        Sample(name, path, _patient(name, rows[name]), label=classes.index(canonical(rows[name].value)))
        for name, path in images.items()
    ]
    return _dealt(samples, split, classes)


def ordered_classes(names: Iterable[str]) -> tuple[str, ...]:
    """Numbers by value and words by alphabet, but a word such as `normal` first: of two, the last is the positive."""
    return tuple(sorted(set(names), key=lambda n: (not _NEGATIVE.fullmatch(n), int(n) if n.isdecimal() else -1, n)))


def check_paired(images: Iterable[object], labels: Iterable[object], what: str) -> None:
    """Name the images without a label, and the labels without an image."""
    faults = []
    if names := listing(sorted(map(str, images))):
        faults.append(f"No {what} for {names}.")
    if names := listing(labels):
        faults.append(f"No image for the {what} {names}.")
    if faults:
        raise UserError(f"{' '.join(faults)} Add what is missing, or remove what is left over.")


def _from_class_folders(root: Path, split: str) -> DataSet:
    images = _images(root)
    folders = {name: [canonical(part) for part in name.split("/")[:-1]] for name in images}
    presplit = all(path and path[0] in _PART_FOLDERS for path in folders.values())
    if loose := [name for name, path in folders.items() if len(path) <= presplit or path[presplit] == "images"]:
        raise UserError(f"{root} has no labels.csv, and no class subfolder holds {listing(loose)}. Add either.")
    classes = ordered_classes(path[presplit] for path in folders.values())
    samples = [Sample(name, path, name, label=classes.index(folders[name][presplit])) for name, path in images.items()]
    if not presplit:
        return _dealt(samples, split, classes)
    train, validation, test = ([s for s in samples if _PART_FOLDERS[folders[s.name][0]] == part] for part in range(3))
    if not validation:
        train, validation = hold_out(train)
    return DataSet("folder", split, classes, train, validation, test)


def _dealt(samples: Sequence[Sample], split: str, classes: tuple[str, ...]) -> DataSet:
    """A split's name gives its shares. Patients who share a copy of one file count as one."""
    merged: dict[str, str] = {}

    def representative(patient: str) -> str:
        while patient in merged:
            patient = merged[patient]
        return patient

    owners: dict[str, str] = {}
    for sample in samples:
        owner, patient = map(
            representative, (owners.setdefault(content_hash(sample.image), sample.patient), sample.patient)
        )
        if owner != patient:
            merged[patient] = owner
    samples = [replace(sample, patient=representative(sample.patient)) for sample in samples]
    train, validation, test = split_by_patient(samples, [int(share) for share in split.split("_")])
    return DataSet("folder", split, classes, train, validation, test)


def _patient(name: str, row: Row | None) -> str:
    if row is None or row.patient is None:
        return name
    if not row.patient:
        raise UserError(f"{row.where} has no patient id. Give one for every image, or remove the column.")
    return canonical(row.patient)


def _quoted(rows: Iterable[Row]) -> list[str]:
    return [f"'{row.name}' ({row.where})" for row in rows]


def _images(folder: Path) -> dict[str, Path]:
    images = {path.relative_to(folder).as_posix(): path for path in data_files(folder) if is_image(path)}
    if not images:
        raise UserError(f"{folder} holds no images. Check --data.")
    return images


def _child(folder: Path, name: str) -> Path | None:
    return next((path for path in sorted(folder.glob("*")) if path.name.lower() == name and path.is_dir()), None)


def _table(folder: Path, stem: str) -> Path | None:
    tables = [p for p in sorted(folder.glob("*")) if p.stem.lower() == stem and p.suffix.lower() in TABLE_SUFFIXES]
    if len(tables) > 1:
        raise UserError(f"{folder} holds both {tables[0].name} and {tables[1].name}. Keep one of them.")
    return tables[0] if tables else None
