"""The data sets by name. Importing this reads nothing and loads no image library."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from fundus_core.errors import UserError, check_choice

if TYPE_CHECKING:
    from fundus_core.datasets.samples import DataSet

GENERATED = "generated"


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
    "idrid": Entry("published:idrid", ("official",), 81),
    "folder": Entry("folder:with_masks", ("70_15_15", "50_25_25", "85_15_0", "0_0_100")),
    GENERATED: Entry("generated:with_masks", ("fixed",)),
}
CLASSIFICATION = {
    "palm": Entry("palm:palm", ("official", "50_25_25"), 1200),
    "cifar10": Entry("cifar10:cifar10", ("official",), 60_000),
    "folder": Entry("folder:with_classes", ("50_25_25", "70_15_15", "85_15_0", "0_0_100")),
    GENERATED: Entry("generated:with_classes", ("fixed",)),
}


def load_dataset(
    name: str, data: Path | str | None, split: str | None = None, structures: Sequence[str] = ()
) -> "DataSet":
    """List a data set's samples: with masks for `structures` or, if none are given, with class labels.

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
    # Only a user's folder does not know by itself what its masks show.
    loaded: DataSet = loader(Path(data), split, *([structures] if structures and name == "folder" else []))
    return replace(loaded, published_images=entry.images)
