"""What batches are drawn from: labelled data sets, healthy eyes, and photographs that a teacher labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fundus_core.console import say
from fundus_core.datasets.folder import images_in
from fundus_core.datasets.labels import Absent, Label
from fundus_core.datasets.registry import FOLDER, GENERATED, load_dataset
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.datasets.splits import VALIDATION_SHARE, hold_out
from fundus_core.errors import UserError, listing
from fundus_core.models.folder import ModelFolder
from fundus_core.targets import Target
from fundus_core.training.arguments import TrainerArguments, several
from fundus_core.training.teacher import taught_labels

# The shares of a batch, beside labelled data, and the share of the healthy patches that get lesions grafted on.
HEALTHY_SHARE, UNLABELLED_SHARE, GRAFTED_SHARE = 0.3, 0.5, 0.5
MOST_TAUGHT_VALIDATION_IMAGES = 60
UNLABELLED = "unlabelled"


@dataclass(frozen=True)
class Source:
    """A data set whose training part is drawn in proportion to `weight`. It may have no other parts.

    Attributes:
        grafted: The share of its patches that get another source's lesions grafted on.
    """

    dataset: DataSet
    weight: float = 1
    grafted: float = 0


def labelled_sources(arguments: TrainerArguments, structures: Sequence[str] = (), **options: Any) -> list[Source]:
    """Each named data set, from one folder each or from one for all. With nothing to learn from, generated pictures."""
    names, folders = several(arguments.dataset), several(arguments.data)
    if folders and not names:
        raise UserError("--data needs --dataset, which says how to read it.")
    if not names and not arguments.unlabelled:
        say(
            "No --dataset was given, so this is a brief trial on generated images. Its model is of no use on real ones."
        )
        names = [GENERATED]
    if len(folders) < 2:
        folders = list(folders or [None]) * len(names)
    if len(folders) != len(names):
        raise UserError("Give one --data for each --dataset, or one for all.")
    pairs = list(zip(names, folders, strict=True))
    if len({(name, name == FOLDER and folder) for name, folder in pairs}) < len(pairs):
        raise UserError("Name each data set once.")
    options["columns"] = arguments.columns()
    return [Source(load_dataset(name, folder, arguments.split, structures, **options)) for name, folder in pairs]


def with_healthy_eyes(sources: list[Source], folders: Sequence[str | Path], targets: Sequence[Target]) -> list[Source]:
    """Photographs that need no masks, because they show none of the targets that an eye may lack."""
    labels = {target.name: Absent() for target in targets if not target.in_every_eye}
    if folders and not labels:
        raise UserError("--healthy is for a lesion --task. Every eye has the structures of this one.")
    healthy = [Source(_without_files("healthy", [folder], labels), grafted=GRAFTED_SHARE) for folder in folders]
    return _joined(sources, healthy, HEALTHY_SHARE)


def with_unlabelled(
    sources: list[Source],
    arguments: TrainerArguments,
    teacher: ModelFolder | None,
    classes: Sequence[str],
    classifies: bool,
) -> list[Source]:
    """With no labelled source, some of the photographs are held out, to validate the student against its teacher."""
    if not teacher:
        return sources
    dataset = _without_files(UNLABELLED, several(arguments.unlabelled), taught_labels(teacher, classes, classifies))
    dataset = replace(dataset, classes=tuple(classes) if classifies else dataset.classes, points=teacher.card.points)
    if not sources:
        say("No --dataset was given, so the validation scores only say how well the model agrees with its teacher.")
        train, validation = hold_out(
            dataset.train, min(VALIDATION_SHARE, MOST_TAUGHT_VALIDATION_IMAGES / len(dataset.train))
        )
        dataset = replace(dataset, train=train, validation=validation)
    return _joined(sources, [Source(dataset)], UNLABELLED_SHARE)


def check_covered(sources: Sequence[Source], names: Sequence[str]) -> None:
    if missing := [name for name in names if not any(name in source.dataset.classes for source in sources)]:
        offered = dict.fromkeys(name for source in sources for name in source.dataset.classes)
        raise UserError(f"The data have labels for {listing(offered)}, but not for {listing(missing)}. Check --task.")


def _without_files(name: str, folders: Sequence[str | Path], labels: Mapping[str, Label]) -> DataSet:
    """All photographs below the folders as a training part without a split, with labels that are no files."""
    found = [pair for folder in folders for pair in images_in(Path(folder), f"--{name}").items()]
    samples = [Sample(str(path), path, f"{i}:{relative}", labels) for i, (relative, path) in enumerate(found)]
    return DataSet(name, "", tuple(labels), samples, (), ())


def _joined(sources: list[Source], added: list[Source], share: float) -> list[Source]:
    """Both, with weights such that the `added` make up `share` of a batch."""
    total = sum(source.weight for source in sources) or 1
    return [*sources, *(replace(source, weight=total * share / (1 - share) / len(added)) for source in added)]
