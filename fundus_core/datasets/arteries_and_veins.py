"""RITE and HRF's artery/vein labels, in their publishers' layouts. Both label another set's photographs."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

from fundus_core.datasets.file_index import FileIndex
from fundus_core.datasets.labels import UNSURE, Legend, MapLayer
from fundus_core.datasets.published import DRIVE_NAME, drive, hrf
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.errors import UserError
from fundus_core.files.discovery import data_files, image_stem
from fundus_core.targets import ARTERIES, VEINS, VESSELS

STRUCTURES = (VESSELS, ARTERIES, VEINS)
# Green is a crossing or, in HRF, any vessel left unclassified. Every other mixed colour is unsure too.
_CERTAIN = {(0, 0, 0): (), (255, 0, 0): (VESSELS, ARTERIES), (0, 0, 255): (VESSELS, VEINS)}
LEGEND: Legend = {
    (red, green, blue): frozenset(_CERTAIN.get((red, green, blue), (VESSELS, UNSURE)))
    for red, green, blue in product((0, 255), repeat=3)
}


def rite(root: Path, split: str) -> DataSet:
    # Its folder `vessel` holds plain masks of the same names.
    files = FileIndex(root, (path for path in data_files(root) if path.parent.name.lower() == "av")).only(".png")
    labels = files.require(DRIVE_NAME, "RITE", "training/av/21_training.png")
    return _relabelled("rite", _photographs(drive, "DRIVE", root, split), labels, lambda stem: stem[:2])


def hrf_av(root: Path, split: str) -> DataSet:
    labels = FileIndex(root).require(r"(\d\d_(?:h|g|dr))_avmanual", "HRF artery/vein", "01_h_AVmanual.png")
    return _relabelled("hrf_av", _photographs(hrf, "HRF", root, split), labels, str)


def _photographs(loader: Callable[[Path, str], DataSet], title: str, root: Path, split: str) -> DataSet:
    """From `root`, or else from the folder of that title beside it."""
    for folder in (root, root.absolute().parent / title):
        with suppress(UserError):
            return loader(folder, split)
    raise UserError(f"These labels need {title}'s photographs. Put the folder {title} into {root} or beside it.")


def _relabelled(name: str, dataset: DataSet, maps: Mapping[str, Path], key_of: Callable[[str], str]) -> DataSet:
    """The split stays that of the photographs' own set, so a model may learn from both."""

    def relabel(sample: Sample) -> Sample:
        path = maps.get(key_of(image_stem(sample.name)))
        layers = {structure: MapLayer(path, LEGEND, structure, strict=False) for structure in STRUCTURES if path}
        return replace(sample, labels=layers, second_observer={})

    train, validation, test = (list(map(relabel, part)) for part in (dataset.train, dataset.validation, dataset.test))
    return DataSet(name, dataset.split, STRUCTURES, train, validation, test)
