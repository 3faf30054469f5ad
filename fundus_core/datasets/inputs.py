"""Samples as a classifier's inputs, for training and evaluation alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fundus_core.datasets.folder import check_paired
from fundus_core.datasets.pairing import pair_masks
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.files.discovery import data_files, is_image
from fundus_core.files.hashes import pixel_hash
from fundus_core.files.images import read_image
from fundus_core.imaging.fov import Fov
from fundus_core.imaging.preprocessing import prepare
from fundus_core.imaging.settings import Preprocessing
from fundus_core.parallel import map_ahead

_CHUNK = 16


@dataclass(frozen=True)
class Inputs:
    """`pixels` is float16 (N, size, size, 3), which halves the memory and is far finer than 8-bit photographs."""

    pixels: np.ndarray
    hashes: list[str]


def prepare_samples(samples: Sequence[Sample], settings: Preprocessing, photographs: bool = True) -> Inputs:
    pixels = np.empty((len(samples), settings.size[1], settings.size[0], 3), np.float16)

    def load(index: int) -> str:
        sample = samples[index]
        image = read_image(sample.image)
        vessels = (
            sample.read_fitted(sample.masks.get("vessels"), image.shape) if settings.region == "vessel_box" else None
        )
        pixels[index] = prepare(image, settings, None if photographs else Fov.whole(image), vessels)[0]
        return pixel_hash(image)

    chunks = (range(start, min(start + _CHUNK, len(samples))) for start in range(0, len(samples), _CHUNK))
    return Inputs(
        pixels, [found for hashes in map_ahead(lambda chunk: list(map(load, chunk)), chunks) for found in hashes]
    )


def with_vessel_masks(dataset: DataSet, folder: Path) -> DataSet:
    """Give every sample the vessel mask of its name, for models that crop to its box."""
    names = [sample.name for sample in (*dataset.train, *dataset.validation, *dataset.test)]
    masks, _ = pair_masks(names, filter(is_image, data_files(folder)), folder)
    check_paired(set(names) - masks.keys(), [], f"vessel mask in {folder}")

    def attach(samples: Sequence[Sample]) -> list[Sample]:
        return [replace(sample, masks={"vessels": masks[sample.name]}) for sample in samples]

    return replace(
        dataset, train=attach(dataset.train), validation=attach(dataset.validation), test=attach(dataset.test)
    )
