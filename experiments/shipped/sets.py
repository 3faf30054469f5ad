"""The data sets that have no loader of their own, each with one split by patient that all shipped models share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from pathlib import Path

import numpy as np
import pandas as pd

from fundus_core import load_dataset
from fundus_core.datasets.arteries_and_veins import STRUCTURES
from fundus_core.datasets.labels import UNSURE, Label, Legend, MapLayer, Photograph, Point, Truth
from fundus_core.datasets.samples import PARTS, DataSet, Sample
from fundus_core.datasets.splits import split_by_patient
from fundus_core.files.masks import read_mask
from fundus_core.targets import ARTERIES, FOVEA, OPTIC_DISC, VEINS, VESSELS

NORMAL = "normal fundus"
MODERATE_OR_WORSE = "moderate non|severe (?:non|pro)|(?:^|;)proliferative"
# ODIR-5K files some eyes twice. These patients have a photograph that `Known` also finds in a later part.
FILED_TWICE = ("28", "249", "352", "719", "1166", "1396", "2113", "2189", "2514", "2883", "3185", "4419")


@cache
def odir(data: Path) -> pd.DataFrame:
    """ODIR-5K's table with each image's `sample` and `part`. The patients of the folder ODIR keep their parts."""
    table = _table(data / "ODIR-5K")
    myopia = load_dataset("folder", data / "ODIR")
    fixed = {sample.patient: part for part in PARTS for sample in myopia.part(part)}
    stratum = table["keywords"].str.contains(MODERATE_OR_WORSE).astype(int)
    dealt = _parts(table[~table["patient_id"].isin(fixed)], stratum, (70, 15, 15))
    return table.assign(part=table["patient_id"].map(dealt | fixed))[~table["patient_id"].isin(FILED_TWICE)]


def odir_for_teacher(data: Path) -> pd.DataFrame:
    """Training images: all with myopia or hazy media, and every other one of the rest."""
    table = odir(data).query("part == 'train'")
    return table[table["keywords"].str.contains("myopia|cataract|opacity") | (np.arange(len(table)) % 2 == 0)]


@cache
def eyeq(data: Path) -> pd.DataFrame:
    """Patients with a quality grade are split 50/25/25. The others are all for training."""
    table = _table(data / "EyeQ")
    graded = table[table["quality"].notna()]
    dealt = _parts(graded, graded["quality"].map({"good": 0, "usable": 1, "reject": 2}), (50, 25, 25))
    return table.assign(part=table["patient_id"].map(dealt).fillna("train"))


def ords(data: Path) -> DataSet:
    """It names no patients. Photographs with consecutive numbers are often one person's, so they count as one."""
    dataset = load_dataset("folder", data / "ORDS", structures=[OPTIC_DISC])
    numbers = {int(Path(sample.name).stem): sample for sample in dataset.samples}

    def first_of_run(number: int) -> int:
        return first_of_run(number - 1) if number - 1 in numbers else number

    samples = [replace(sample, patient=str(first_of_run(number))) for number, sample in sorted(numbers.items())]
    train, validation, test = split_by_patient(samples, (70, 15, 15))
    return replace(dataset, name="ords", train=train, validation=validation, test=test)


def fovea(data: Path) -> DataSet:
    return replace(load_dataset("folder", data / "FOVEA", "50_25_25", [FOVEA]), name="fovea")


@dataclass(frozen=True, eq=False)
class Marks:
    """A label from the union of some mask files, with the pixels of others unsure."""

    marked: Sequence[Path]
    unsure: Sequence[Path]

    def truth(self, photograph: Photograph) -> Truth:
        def union(paths: Sequence[Path]) -> np.ndarray:
            masks = (photograph.once(path, partial(read_mask, path)) for path in paths)
            return reduce(np.logical_or, masks, np.zeros(photograph.shape, bool))

        return Truth(marked := union(self.marked), union(self.unsure) & ~marked)

    def fingerprint(self) -> object:
        return [[path.name for path in paths] for paths in (self.marked, self.unsure)]


def hei_med(data: Path) -> DataSet:
    """It does not tell hard from soft exudates. Nearly all are hard, so they count as that, and as unsure for soft."""
    root = data / "HEI-MED"

    def labels(sample: Sample) -> Mapping[str, Label]:
        exudates, other = (
            root / folder / f"{Path(sample.name).stem}.png" for folder in ("labels/exudates", "other_marks")
        )
        return {"hard_exudates": Marks([exudates], [other]), "soft_exudates": Marks([], [exudates, other])}

    dataset = relabelled(load_dataset("folder", root, "50_25_25", ["exudates"]), labels)
    return replace(dataset, name="hei_med", classes=("hard_exudates", "soft_exudates"))


def hei_med_discs(data: Path) -> dict[str, Point]:
    table = pd.read_csv(data / "HEI-MED/points.csv", index_col="filename")
    return {str(name): Point(x, y) for name, x, y in table[["optic_disc_x", "optic_disc_y"]].itertuples()}


def les_av(data: Path) -> DataSet:
    """No shipped model learns from it, so all of it is for testing."""
    legend: Legend = {
        0: frozenset(),
        1: frozenset([VESSELS, ARTERIES]),
        2: frozenset([VESSELS, VEINS]),
        3: frozenset([VESSELS, UNSURE]),
    }
    root = data / "LES-AV"
    samples = [
        Sample(
            path.name,
            path,
            path.stem,
            {name: MapLayer(root / "labels" / path.name, legend, name) for name in STRUCTURES},
        )
        for path in sorted((root / "images").glob("*.png"))
    ]
    return DataSet("les_av", "0_0_100", STRUCTURES, (), (), samples)


def relabelled(dataset: DataSet, labels: Callable[[Sample], Mapping[str, Label]]) -> DataSet:
    train, validation, test = ([replace(s, labels=labels(s)) for s in getattr(dataset, part)] for part in PARTS)
    return replace(dataset, train=train, validation=validation, test=test)


def with_missing(labels: Mapping[str, Label], samples: Iterable[Sample]) -> list[Sample]:
    """Each sample with those of the labels that it lacks."""
    return [replace(sample, labels={**labels, **sample.labels}) for sample in samples]


def training_only(
    name: str, samples: Sequence[Sample], classes: tuple[str, ...], points: tuple[str, ...] = ()
) -> DataSet:
    return DataSet(name, "", classes, samples, (), (), points, partial=True)


def of_other_cameras(data: Path, part: str) -> dict[str, Sequence[Sample]]:
    """By camera, the photographs of the sets that experts have drawn in."""
    published = {"drive": "DRIVE", "stare": "STARE", "chase_db1": "CHASE_DB1", "hrf": "HRF", "idrid": "IDRiD"}
    datasets = [load_dataset(name, data / folder, structures=[OPTIC_DISC]) for name, folder in published.items()]
    return {dataset.name: dataset.part(part) for dataset in (*datasets, ords(data), fovea(data), hei_med(data))}


def _table(root: Path) -> pd.DataFrame:
    table = pd.read_csv(root / "labels.csv", dtype={"patient_id": str})
    pairs = zip(table["filename"], table["patient_id"], strict=True)
    return table.assign(sample=[Sample(name, root / "images" / name, patient) for name, patient in pairs])


def _parts(table: pd.DataFrame, stratum: pd.Series, shares: Sequence[float]) -> dict[str, str]:
    samples = [replace(sample, class_index=int(stratum[row])) for row, sample in table["sample"].items()]
    return {
        s.patient: part for part, found in zip(PARTS, split_by_patient(samples, shares), strict=True) for s in found
    }
