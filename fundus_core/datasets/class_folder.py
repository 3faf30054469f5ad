"""Users' own images with classes: `labels.csv`, or one subfolder per class."""

from pathlib import Path

from fundus_core.datasets.classes import ordered_classes
from fundus_core.datasets.folder import dealt, images_in, patients_of, subfolder
from fundus_core.datasets.image_tables import Row, match_rows, read_rows
from fundus_core.datasets.registry import FolderOptions
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.datasets.splits import hold_out
from fundus_core.errors import UserError, listing
from fundus_core.files.names import check_paired
from fundus_core.files.tables import canonical, find_table

_PART_FOLDERS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "test": 2, "testing": 2}


def with_classes(root: Path, split: str, options: FolderOptions) -> DataSet:
    rows: dict[str, Row] = {}
    parts: dict[str, int] = {}
    if table := find_table(root, "labels"):
        images = images_in(subfolder(root, "images") or root)
        rows, unknown = match_rows(read_rows(table, "label", options.columns, not find_table(root, "patients")), images)
        check_paired([name for name in images if name not in rows or not rows[name].values[0]], unknown, "label")
        labels = {name: canonical(row.values[0]) for name, row in rows.items()}
    else:
        images = images_in(root)
        labels, parts = _from_folders(root, list(images))
    if options.classes and (unknown_classes := sorted(set(labels.values()) - set(options.classes))):
        raise UserError(
            f"The classes are {listing(options.classes)}, but not {listing(unknown_classes)}. Mend the labels."
        )
    classes = ordered_classes(labels.values(), options.positive, options.classes or options.known_classes)
    patients = patients_of(root, images, rows, options.columns)
    samples = [
        Sample(name, path, patients[name], class_index=classes.index(labels[name])) for name, path in images.items()
    ]
    if not parts:
        train, validation, test = dealt(samples, split)
        return DataSet("folder", split, classes, train, validation, test)
    train, validation, test = ([sample for sample in samples if parts[sample.name] == part] for part in range(3))
    if not validation:
        train, validation = hold_out(train)
    return DataSet("folder", split, classes, train, validation, test)


def _from_folders(root: Path, names: list[str]) -> tuple[dict[str, str], dict[str, int]]:
    """Each image's class and, if the class folders lie inside train/, val/ and test/, its part."""
    folders = {name: [canonical(part) for part in name.split("/")[:-1]] for name in names}
    presplit = all(path and path[0] in _PART_FOLDERS for path in folders.values())
    if loose := [name for name, path in folders.items() if len(path) <= presplit or path[presplit] == "images"]:
        raise UserError(f"{root} has no labels.csv, and no class subfolder holds {listing(loose)}. Add either.")
    parts = {name: _PART_FOLDERS[path[0]] for name, path in folders.items() if presplit}
    return {name: path[presplit] for name, path in folders.items()}, parts
