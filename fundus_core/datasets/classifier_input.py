"""Samples as a classifier's inputs, for training and evaluation alike."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fundus_core.datasets.labels import Mask, Photograph
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.files.discovery import data_files, is_image
from fundus_core.files.names import check_paired, pair_masks
from fundus_core.imaging.fov import Fov
from fundus_core.imaging.preprocessing import prepare
from fundus_core.imaging.settings import Preprocessing
from fundus_core.targets import VESSELS


def classifier_input(
    sample: Sample, photograph: Photograph, settings: Preprocessing, fundus: bool = True
) -> np.ndarray:
    """float16 (size, size, 3), which halves the memory and is far finer than 8-bit photographs."""
    vessels = sample.labels[VESSELS].truth(photograph).mask if VESSELS in sample.labels else None
    fov = photograph.fov if fundus else Fov.whole(photograph.pixels)
    return prepare(photograph.pixels, settings, fov, vessels)[0].astype(np.float16)


def with_vessel_masks(dataset: DataSet, folder: Path) -> DataSet:
    """Give every sample the vessel mask of its name, for models that crop to its box."""
    names = [sample.name for sample in dataset.samples]
    masks, _ = pair_masks(names, filter(is_image, data_files(folder)), folder)
    check_paired(set(names) - masks.keys(), [], f"vessel mask in {folder}")

    def attach(samples: Sequence[Sample]) -> list[Sample]:
        return [replace(sample, labels={VESSELS: Mask(masks[sample.name])}) for sample in samples]

    return replace(
        dataset, train=attach(dataset.train), validation=attach(dataset.validation), test=attach(dataset.test)
    )
