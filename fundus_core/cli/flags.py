"""The flags that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

# From Python, a path may be text and a repeatable flag may be one value. Typer takes no such unions.
if TYPE_CHECKING:
    ModelName = str | Path
    Location = str | Path | None
    Locations = str | Path | Sequence[str | Path] | None
    Names = str | Sequence[str] | None
else:
    ModelName, Location, Locations, Names = str, Path | None, list[Path] | None, list[str] | None

Model = Annotated[ModelName, Argument(help="A model folder, or a shipped model's name.", show_default=False)]
Data = Annotated[Location, Option(help="The folder that holds the data set.")]
Split = Annotated[str | None, Option(help="A named split of the data set. See docs/data.md.")]
Part = Annotated[str, Option(help="What to score: test or validation.")]
Tta = Annotated[
    bool, Option("--tta", help="Average segmentations over four flips: a little better, four times the work.")
]
Seed = Annotated[int, Option(help="Seeds the weights and the batches, never the split.")]

NameColumn = Annotated[str | None, Option(help="The heading of your tables' column of file names.")]
LabelColumn = Annotated[str | None, Option(help="The heading of your table's column of classes.")]
PatientColumn = Annotated[str | None, Option(help="The heading of your table's column of patient ids, or none.")]
Positive = Annotated[str | None, Option(help="Which of your two classes is the positive one.")]

EvaluatedDataset = Annotated[
    str | None, Option(help="The data set to score on. Default: the one that the model learned from.")
]
EvaluationOut = Annotated[
    Location, Option(help="Where to write. Default: evaluation/DATASET-PART in the model folder.")
]
VesselMasks = Annotated[
    Location, Option(help="Crop to the box of these vessel masks, as the paper does, not to the FOV's.")
]


def named_columns(**headings: str | None) -> dict[str, str]:
    return {role: heading for role, heading in headings.items() if heading}
