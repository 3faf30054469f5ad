"""The benchmark's inputs, and the parts of a feature that have no public function of their own."""

from dataclasses import dataclass
from importlib import import_module
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np

from experiments.runner.runs import FOLDERS
from experiments.speed.timing import UNUSED_FOLDER, link_in_turn
from fundus_core.datasets.labels import Mask
from fundus_core.datasets.registry import load_dataset
from fundus_core.datasets.samples import DataSet
from fundus_core.files.images import write_png
from fundus_core.files.masks import read_mask
from fundus_core.imaging.fov import Fov
from fundus_core.measurements.declaration import measure
from fundus_core.measurements.eye import Eye
from fundus_core.measurements.vessels import WHOLE_TREE
from fundus_core.models.folder import ModelFolder
from fundus_core.parallel import map_ahead
from fundus_core.targets import VESSELS
from fundus_core.training.loading import load

# Each data set is loaded as it is for this shipped model.
TRAINED_FOR = dict.fromkeys(("drive", "stare", "chase_db1", "hrf"), "vessels") | {"idrid": "lesions", "odir": "myopia"}


@dataclass(frozen=True)
class Inputs:
    """Folders of any size, made in `scratch` from the training photographs in `data`."""

    data: Path
    scratch: Path

    def labelled(self, images: int) -> Path:
        """A `folder` data set of CHASE_DB1's 999×960 photographs, each turned and shifted. Its classes are made up.

        `evaluate` would refuse them unturned, as the shipped models learned from them. Only its time is kept.
        """
        folder = self.scratch / f"labelled-{images}"
        if not folder.exists():
            (folder / "images").mkdir(parents=True)
            samples = _load("chase_db1", self.data / FOLDERS["chase_db1"]).train
            for i, sample in zip(range(images), cycle(samples)):
                photograph = sample.open()
                size, mask = photograph.shape[::-1], sample.labels[VESSELS].truth(photograph).mask.view(np.uint8)
                turn = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), 45, 1)
                turn[0, 2] += i // len(samples)
                cv2.imwrite(str(folder / f"images/{i}.jpg"), cv2.warpAffine(photograph.pixels, turn, size)[..., ::-1])
                write_png(folder / f"labels/{i}.png", cv2.warpAffine(mask, turn, size) > 0)
            (folder / "labels.csv").write_text("name,label\n" + "".join(f"{i}.jpg,{i % 2}\n" for i in range(images)))
        return folder

    def photographs(self, images: int) -> Path:
        return self.labelled(images) / "images"

    def large_photographs(self, images: int) -> Path:
        samples = _load("idrid", self.data / FOLDERS["idrid"]).train
        return link_in_turn([Path(str(sample.image)) for sample in samples], self.scratch / f"large-{images}", images)


def _loader(name: str) -> str:
    return "folder" if name == "odir" else name


def _load(name: str, data: Path) -> DataSet:
    structures = ModelFolder.open(TRAINED_FOR[name]).card.structures
    return load_dataset(_loader(name), data, structures=structures)


def training_files(name: str, data: Path) -> list[Path]:
    dataset = _load(name, data)
    labels = [label for sample in (*dataset.train, *dataset.validation) for label in sample.labels.values()]
    sources = [
        *(s.image for s in (*dataset.train, *dataset.validation)),
        *(m.source for m in labels if isinstance(m, Mask)),
    ]
    return [source for source in sources if isinstance(source, Path)]


def load_for_training(name: str, data: str) -> None:
    """All that a trainer does with a data set before its first step."""
    trainer = import_module(f"{ModelFolder.open(TRAINED_FOR[name]).card.package}.train")
    plan = trainer.plan_for(trainer.Arguments(_loader(name), data, UNUSED_FOLDER, init=TRAINED_FOR[name]))
    load(plan.sources, plan.card, plan.recipe)


def measure_vessels(folder: str) -> None:
    def measured(mask: np.ndarray) -> object:
        picture = np.dstack([150 - 40 * mask.view(np.uint8)] * 3)
        return measure(Eye(picture, Fov.whole(mask), {VESSELS: mask}), WHOLE_TREE)

    list(map_ahead(measured, map(read_mask, Path(folder).iterdir())))
