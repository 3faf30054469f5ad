"""What users' own data sets have in common: finding their images and patients, and splitting them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from fundus_core.datasets.image_tables import NO_PATIENTS, Columns, Row, match_rows, read_rows
from fundus_core.datasets.samples import Sample
from fundus_core.datasets.splits import split_by_patient
from fundus_core.errors import UserError
from fundus_core.files.discovery import data_files, is_image
from fundus_core.files.hashes import content_hash
from fundus_core.files.names import check_paired
from fundus_core.files.tables import canonical, find_table


def images_in(folder: Path, flag: str = "--data") -> dict[str, Path]:
    images = {path.relative_to(folder).as_posix(): path for path in data_files(folder) if is_image(path)}
    if not images:
        raise UserError(f"{folder} holds no images. Check {flag}.")
    return images


def subfolder(folder: Path, name: str) -> Path | None:
    return next((path for path in sorted(folder.glob("*")) if path.name.lower() == name and path.is_dir()), None)


def patients_of(root: Path, images: Iterable[str], rows: Mapping[str, Row], columns: Columns) -> dict[str, str]:
    """From patients.csv, or else from a label table's `rows`. An image without either is its own patient."""
    names = list(images)
    if (table := find_table(root, "patients")) and columns.get("patient", "").lower() != NO_PATIENTS:
        rows, unknown = match_rows(read_rows(table, "patient", columns), names)
        check_paired(set(names) - rows.keys(), unknown, f"row in {table.name}")
    elif "patient" in columns and not rows and columns["patient"].lower() != NO_PATIENTS:
        raise UserError(f"{root} has no patients.csv for --patient-column to read. Add it, or leave out the flag.")
    for row in rows.values():
        if row.patient == "":
            raise UserError(f"{row.where} has no patient id. Give one for every image, or remove the column.")
    return {name: canonical(patient) if name in rows and (patient := rows[name].patient) else name for name in names}


def dealt(samples: Sequence[Sample], split: str) -> list[list[Sample]]:
    """The three parts, in the shares that the split's name gives. Patients who share a copy of a file count as one."""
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
    return split_by_patient(samples, [int(share) for share in split.split("_")])
