"""`fundus score`: any tool's masks, probability maps or risks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from fundus_core.datasets.folder import check_paired
from fundus_core.datasets.pairing import pair_masks
from fundus_core.datasets.registry import load_dataset
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.errors import UnreadableFile, UserError, check_choice
from fundus_core.evaluation.report import Evaluation
from fundus_core.evaluation.segmentation import score_segmentation
from fundus_core.files.discovery import data_files, is_image
from fundus_core.files.masks import MOST_MASK_LEVELS, distinct_levels, read_levels, read_mask, refuse_inverted
from fundus_core.files.tables import RISK, match_rows, probability, read_table
from fundus_core.imaging.fov import Fov
from fundus_core.parallel import map_ahead
from fundus_core.tasks import SEGMENTATION_TASKS, STRUCTURES


def score(
    predictions: str | Path,
    dataset: str,
    data: str | Path | None,
    *,
    task: str | None = None,
    split: str | None = None,
    part: str = "test",
    threshold: float = 0.5,
    out: str | Path | None = None,
) -> Evaluation:
    """Score a folder of masks or probability maps, or a table of risks, against a data set.

    Example:
        score("results", "drive", "data/DRIVE").metrics["structures"]["vessels"]["model"]["fov"]["pooled"]["f1"]
    """
    path, out = Path(predictions), Path(out) if out else None
    if not path.exists():
        raise UserError(f"{path} does not exist. Give a folder of masks, or a table of risks.")
    source = {"predictions": path.resolve().name}
    if path.is_file():
        from fundus_core.evaluation.classification import score_classification

        loaded = load_dataset(dataset, data, split)
        return score_classification(loaded, part, _risks(path, loaded, part), threshold, source, out)

    structures = _structures(path, dataset, task)
    loaded = load_dataset(dataset, data, split, structures)
    if task is None and len(structures) > 1:
        structures = [name for name in structures if name in loaded.classes] or structures
    files = {name: _files(path, name, len(structures) > 1, loaded, part) for name in structures}
    certainty = {name: _certainty(found.values()) for name, found in files.items()}

    def predict(sample: Sample, image: np.ndarray, fov: Fov) -> Callable[[str], np.ndarray]:
        return lambda name: _read_prediction(files[name][sample.name], certainty[name], sample, image.shape)

    return score_segmentation(loaded, part, dict.fromkeys(structures, threshold), predict, source, out)


def _structures(folder: Path, dataset: str, task: str | None) -> Sequence[str]:
    """Those of `task`, or else those that the folder or its subfolders are named after."""
    if task:
        check_choice("task", task, SEGMENTATION_TASKS)
        return SEGMENTATION_TASKS[task]
    named = [name for name in STRUCTURES if (folder / name).is_dir() or folder.resolve().name == name]
    if (dataset == "idrid" and not named) or (dataset == "folder" and len(named) > 1):
        raise UserError("Say with --task which structure to score.")
    return named or ["vessels"]


def _files(root: Path, structure: str, several: bool, dataset: DataSet, part: str) -> Mapping[str, Path]:
    folder = root / structure if several or (root / structure).is_dir() else root
    wanted = {sample.name for sample in dataset.labelled(part, [structure])}
    # Against all parts, so that the mask of a training image is not taken for that of a test image with a like name.
    names = [sample.name for sample in (*dataset.train, *dataset.validation, *dataset.test)]
    files, _ = pair_masks(names, [p for p in data_files(folder) if is_image(p) or p.suffix == ".npy"], folder)
    check_paired(wanted - files.keys(), [], f"prediction in {folder}")
    return {name: path for name, path in files.items() if name in wanted}


def _levels(path: Path) -> np.ndarray:
    try:
        return read_levels(np.load(path, allow_pickle=False).squeeze() if path.suffix == ".npy" else path)
    except (ValueError, EOFError) as error:
        raise UnreadableFile(path, "it is no NumPy array") from error


def _certainty(paths: Iterable[Path]) -> int | None:
    """The level that means probability 1 in a folder of probability maps, or None for a folder of masks.

    One file cannot tell: the map of a healthy eye may have few levels, all of them low.
    """
    found = None
    for levels in map_ahead(_levels, paths):
        distinct = distinct_levels(levels)
        if (distinct % 1).any() or (levels.dtype.kind == "f" and len(distinct) > MOST_MASK_LEVELS):
            return 1
        if len(distinct) > MOST_MASK_LEVELS:
            found = 65535 if distinct[-1] > 255 else 255
            if found == 65535 or levels.dtype == np.uint8:
                break
    return found


def _read_prediction(path: Path, certainty: int | None, sample: Sample, shape: tuple[int, ...]) -> np.ndarray:
    """A boolean mask, read as training reads one, or probabilities."""
    levels = _levels(path)
    if certainty is None:
        return sample.fitted(refuse_inverted(read_mask(levels), path), path, shape)
    sample.check_size(path, levels.shape, shape)
    if not (levels.min() >= 0 and levels.max() <= certainty):
        raise UnreadableFile(path, f"its values are not all between 0 and {certainty}")
    probabilities = levels.astype(np.float32) / np.float32(certainty)
    refuse_inverted(probabilities > 0.9, path)
    return np.asarray(cv2.resize(probabilities, (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST))


def _risks(table: Path, dataset: DataSet, part: str) -> np.ndarray:
    if len(dataset.classes) != 2:
        raise UserError(f"A table of risks scores two classes, but {dataset.name} has {len(dataset.classes)}.")
    names = [sample.name for sample in dataset.labelled(part)]
    every = [sample.name for sample in (*dataset.train, *dataset.validation, *dataset.test)]
    rows, _ = match_rows(read_table(table, RISK, "risk"), every)
    check_paired(set(names) - rows.keys(), [], f"risk in {table}")
    risks = np.array([probability(rows[name]) for name in names])
    return np.column_stack([1 - risks, risks])
