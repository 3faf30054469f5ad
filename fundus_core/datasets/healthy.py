"""Photographs that need no masks, because they show no lesion."""

from collections.abc import Sequence
from pathlib import Path

from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.errors import UserError
from fundus_core.files.discovery import data_files, is_image


def healthy_eyes(folder: Path, lesions: Sequence[str]) -> DataSet:
    """All photographs below `folder`, for training."""
    paths = [path for path in data_files(folder) if is_image(path)]
    if not paths:
        raise UserError(f"No photographs were found in {folder}. Check --healthy.")
    eyes = [Sample(str(path), path, str(path), dict.fromkeys(lesions)) for path in paths]
    return DataSet("healthy", "all", tuple(lesions), eyes, (), ())
