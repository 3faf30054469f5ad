"""Reading another tool's masks, probability maps and points."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from fundus_core.datasets.labels import Photograph, Point, check_size
from fundus_core.datasets.mask_folder import read_points
from fundus_core.datasets.samples import DataSet
from fundus_core.errors import UnreadableFile, UserError
from fundus_core.files.discovery import data_files, is_image
from fundus_core.files.masks import MOST_MASK_LEVELS, distinct_levels, read_levels, read_mask, refuse_inverted
from fundus_core.files.names import check_paired, pair_masks
from fundus_core.files.tables import find_table
from fundus_core.parallel import map_ahead


class PredictionFolder:
    """A folder of files, or of one subfolder for each structure. Points are in its points.csv or results.csv."""

    def __init__(self, root: Path, structures: Sequence[str], dataset: DataSet, part: str) -> None:
        self.files: dict[str, Mapping[str, Path]] = {}
        self.points: dict[str, Mapping[str, Point]] = {}
        # Against all parts, so that a training image's mask is not taken for that of a test image with a like name.
        names = [sample.name for sample in dataset.samples]
        for structure in structures:
            wanted = {sample.name for sample in dataset.labelled(part, structures) if structure in sample.labels}
            if structure in dataset.points:
                table = find_table(root, "points") or find_table(root, "results")
                points, rows, _ = read_points(table, names, {}) if table else ({}, {}, [])
                if structure not in points:
                    raise UserError(f"{root} needs a points.csv with the columns {structure}_x and {structure}_y.")
                check_paired(wanted - rows.keys(), [], f"row in {table}")
                self.points[structure] = points[structure]
                continue
            alone = len(set(structures) - set(dataset.points)) == 1
            folder = root if alone and not (root / structure).is_dir() else root / structure
            files, _ = pair_masks(names, [p for p in data_files(folder) if is_image(p) or p.suffix == ".npy"], folder)
            check_paired(wanted - files.keys(), [], f"prediction in {folder}")
            self.files[structure] = {name: files[name] for name in sorted(wanted)}
        self.certainty = {structure: _certainty(files.values()) for structure, files in self.files.items()}


@dataclass(frozen=True)
class FilePrediction:
    folder: PredictionFolder
    photograph: Photograph

    def probabilities(self, structure: str) -> np.ndarray:
        """A boolean mask, read as training reads one, or probabilities."""
        photograph, certainty = self.photograph, self.folder.certainty[structure]
        levels = _levels(path := self.folder.files[structure][photograph.name])
        if certainty is None:
            return photograph.fitted(refuse_inverted(read_mask(levels), path), path)
        check_size(path, levels.shape, photograph.name, photograph.shape)
        if not (levels.min() >= 0 and levels.max() <= certainty):
            raise UnreadableFile(path, f"its values are not all between 0 and {certainty}")
        probabilities = levels.astype(np.float32) / np.float32(certainty)
        refuse_inverted(probabilities > 0.9, path)
        return np.asarray(cv2.resize(probabilities, photograph.shape[::-1], interpolation=cv2.INTER_NEAREST))

    def point(self, structure: str) -> tuple[float, float] | None:
        point = self.folder.points[structure].get(self.photograph.name)
        return (point.x, point.y) if point else None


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
