"""PALM (iChallenge-PM) in the layouts of AI Studio, the Paddle competition and figshare."""

import re
from pathlib import Path

from fundus_core.datasets.file_index import FileIndex
from fundus_core.datasets.image_tables import match_rows, read_rows
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.datasets.splits import hold_out, split_by_patient
from fundus_core.errors import UserError
from fundus_core.files.discovery import data_files
from fundus_core.files.names import check_paired
from fundus_core.files.tables import TABLE_SUFFIXES, canonical

# A name's first letter gives its part, wherever it lies: the competition's Train folder holds the V images too.
PARTS = {"P": "train", "H": "train", "N": "train", "V": "validation", "T": "test"}
LABEL_IN_NAME = {"P": 1, "H": 0, "N": 0}
# These folders reuse the photographs' names for drawings.
_DRAWINGS = re.compile(r"illustration|masks?$", re.IGNORECASE)


def palm(root: Path, split: str) -> DataSet:
    files = [path for path in data_files(root) if not any(map(_DRAWINGS.search, path.relative_to(root).parts[:-1]))]
    found = FileIndex(root, files).only(".jpg", ".jpeg").require(r"([phnvt]\d{4})", "PALM", "P0001.jpg")
    images = {f"{key.upper()}.jpg": path for key, path in found.items()}
    labels = {name: LABEL_IN_NAME.get(name[0]) for name in images}

    tables = [p for p in files if p.suffix.lower() in TABLE_SUFFIXES and re.search("label|classif", p.stem.lower())]
    rows, unknown = match_rows([row for table in tables for row in read_rows(table, "label", {}, False)], images)
    # The labels of a part that was not downloaded are no mistake.
    absent = {letter for letter, part in PARTS.items() if all(PARTS[name[0]] != part for name in images)}
    check_paired([], [row for row in unknown if row.name[:1].upper() not in absent], "label")
    for name, row in rows.items():
        if canonical(row.values[0]) not in ("0", "1", ""):
            raise UserError(f"{row.where}: the label '{row.values[0]}' is neither 0 nor 1.")
        if row.values[0]:
            labels[name] = int(canonical(row.values[0]))

    samples = [Sample(name, path, name, class_index=labels[name]) for name, path in images.items()]
    if split == "50_25_25":
        train, validation, test = split_by_patient([s for s in samples if s.class_index is not None], (50, 25, 25))
    else:
        train, validation, test = (
            [s for s in samples if PARTS[s.name[0]] == p] for p in ("train", "validation", "test")
        )
        if not validation:
            train, validation = hold_out(train)
    hint = "Put the publisher's label table into the data folder. Without one, `evaluate --submission` still works."
    return DataSet("palm", split, ("0", "1"), train, validation, test, unlabelled_hint=hint)
