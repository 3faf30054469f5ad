"""`fundus score`: any tool's masks, probability maps, points or risks."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from fundus_core.cli.flags import named_columns
from fundus_core.datasets.image_tables import match_rows, read_rows
from fundus_core.datasets.registry import FOLDER, load_dataset
from fundus_core.datasets.samples import DataSet
from fundus_core.errors import UserError, listing
from fundus_core.evaluation.prediction_files import FilePrediction, PredictionFolder
from fundus_core.evaluation.report import Evaluation
from fundus_core.evaluation.score_masks import score_structures
from fundus_core.files.names import check_paired
from fundus_core.files.tables import number
from fundus_core.targets import TARGETS, VESSELS, names_in_task


def score(
    predictions: str | Path,
    dataset: str,
    data: str | Path | None,
    *,
    task: str | Sequence[str] | None = None,
    split: str | None = None,
    part: str = "test",
    threshold: float = 0.5,
    out: str | Path | None = None,
    positive: str | None = None,
    name_column: str | None = None,
    label_column: str | None = None,
    patient_column: str | None = None,
) -> Evaluation:
    """Score a folder of masks, probability maps or points, or a table of risks, against a data set.

    Example:
        score("results", "drive", "data/DRIVE").metrics["structures"]["vessels"]["model"]["fov"]["pooled"]["f1"]
    """
    path, out = Path(predictions), Path(out) if out else None
    if not path.exists():
        raise UserError(f"{path} does not exist. Give a folder of masks, or a table of risks.")
    source = {"predictions": path.resolve().name}
    columns = named_columns(name=name_column, label=label_column, patient=patient_column)
    if path.is_file():
        from fundus_core.evaluation.score_classes import score_classification

        loaded = load_dataset(dataset, data, split, columns=columns, positive=positive)
        return score_classification(loaded, part, _risks(path, loaded, part), threshold, source, out)

    structures = names_in_task(task) if task else _structures_named(path, dataset)
    loaded = load_dataset(dataset, data, split, structures, columns=columns)
    if task and (missing := [name for name in structures if name not in loaded.classes]):
        raise UserError(f"{loaded.name} has labels for {listing(loaded.classes)}, not for {listing(missing)}.")
    structures = tuple(name for name in structures if name in loaded.classes) or structures
    predict = partial(FilePrediction, PredictionFolder(path, structures, loaded, part))
    return score_structures(loaded, part, dict.fromkeys(structures, threshold), predict, source, out)


def _structures_named(folder: Path, dataset: str) -> tuple[str, ...]:
    """Those that the folder or its subfolders are named after, or else vessels."""
    named = tuple(name for name in TARGETS if (folder / name).is_dir() or folder.resolve().name == name)
    if (dataset == "idrid" and not named) or (dataset == FOLDER and len(named) > 1):
        raise UserError("Say with --task which structure to score.")
    return named or (VESSELS,)


def _risks(table: Path, dataset: DataSet, part: str) -> np.ndarray:
    if len(dataset.classes) != 2:
        raise UserError(f"A table of risks scores two classes, but {dataset.name} has {len(dataset.classes)}.")
    names = [sample.name for sample in dataset.labelled(part)]
    rows, _ = match_rows(read_rows(table, "risk", {}, patients=False), (sample.name for sample in dataset.samples))
    check_paired(set(names) - rows.keys(), [], f"risk in {table}")
    for row in map(rows.__getitem__, names):
        if not 0 <= number(row.values[0]) <= 1:
            raise UserError(f"{row.where}: '{row.values[0]}' is no probability. Give a number from 0 to 1.")
    risks = np.array([number(rows[name].values[0]) for name in names])
    return np.column_stack([1 - risks, risks])
