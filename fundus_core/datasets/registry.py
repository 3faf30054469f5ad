"""The data sets by name. Importing this reads nothing and loads no image library."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from fundus_core.errors import UserError, check_choice

if TYPE_CHECKING:
    from fundus_core.datasets.samples import DataSet

GENERATED, FOLDER = "generated", "folder"


@dataclass(frozen=True)
class FolderOptions:
    """What a user's folder does not say by itself.

    Attributes:
        structures: The targets to read labels for. With none, its images have classes.
        columns: The headings of the columns `name`, `label` and `patient`, where they are not the usual ones.
        classes: All the classes that may occur, in their order.
        known_classes: A starting model's, whose order counts if they are the same.
        positive: Which of two classes is the positive one.
    """

    structures: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    classes: Sequence[str] = ()
    known_classes: Sequence[str] = ()
    positive: str | None = None


@dataclass(frozen=True)
class Entry:
    """A loader in this package, as `module:function`, its named splits (the default first) and its size."""

    loader: str
    splits: tuple[str, ...]
    images: int | None = None


SEGMENTATION = {
    "drive": Entry("published:drive", ("official",), 40),
    "stare": Entry("published:stare", ("10_10",), 20),
    "chase_db1": Entry("published:chase_db1", ("20_8",), 28),
    "hrf": Entry("published:hrf", ("23_22", "15_30"), 45),
    "rite": Entry("arteries_and_veins:rite", ("official",), 40),
    "hrf_av": Entry("arteries_and_veins:hrf_av", ("23_22", "15_30"), 45),
    "idrid": Entry("published:idrid", ("official",), 81),
    FOLDER: Entry("mask_folder:with_masks", ("70_15_15", "50_25_25", "85_15_0", "0_0_100")),
    GENERATED: Entry("generated:with_masks", ("fixed",)),
}
CLASSIFICATION = {
    "palm": Entry("palm:palm", ("official", "50_25_25"), 1200),
    "cifar10": Entry("cifar10:cifar10", ("official",), 60_000),
    FOLDER: Entry("class_folder:with_classes", ("50_25_25", "70_15_15", "85_15_0", "0_0_100")),
    GENERATED: Entry("generated:with_classes", ("fixed",)),
}


def load_dataset(
    name: str, data: Path | str | None, split: str | None = None, structures: Sequence[str] = (), **options: Any
) -> "DataSet":
    """List a data set's samples: with labels for `structures` or, if none are given, with classes.

    `options` are the other fields of FolderOptions. A public set knows these things by itself.

    Example:
        >>> len(load_dataset("generated", None, structures=["vessels"]).test)
        4
    """
    entries = SEGMENTATION if structures else CLASSIFICATION
    check_choice("segmentation data set" if structures else "classification data set", name, entries)
    entry = entries[name]
    split = split or entry.splits[0]
    check_choice(f"{name} split", split, entry.splits)
    loader = resolve_name(f"fundus_core.datasets.{entry.loader}")
    if name == GENERATED:
        return loader(split)
    if data is None:
        raise UserError(f"The data set '{name}' needs --data, the folder that holds it.")
    loaded: DataSet = loader(Path(data), split, *([FolderOptions(structures, **options)] if name == FOLDER else []))
    return replace(loaded, published_images=entry.images)
