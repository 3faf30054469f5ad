"""What every loader returns."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fundus_core.datasets.labels import Label, Photograph
from fundus_core.errors import UserError, check_choice, listing
from fundus_core.files.decoding import Source
from fundus_core.files.hashes import content_hash, digest
from fundus_core.files.images import read_image
from fundus_core.imaging.identity import Identity

PARTS = ("train", "validation", "test")


@dataclass(frozen=True, eq=False)
class Sample:
    """One photograph and its labels.

    Attributes:
        name: Unique in its data set.
        patient: Samples that share it stay on one side of every split.
        labels: By target. A target that is missing was not labelled, and has no weight in training or in scores.
        second_observer: Another person's labels.
        fov: The published FOV mask, which only scoring uses.
        class_index: Its place in the data set's classes.
        places: (n, 2) places (x, y) at which to centre its patches, such as a model's mistakes. Default: anywhere.
    """

    name: str
    image: Source
    patient: str
    labels: Mapping[str, Label] = field(default_factory=dict)
    second_observer: Mapping[str, Label] = field(default_factory=dict)
    fov: Source | None = None
    class_index: int | None = None
    places: np.ndarray | None = None

    def open(self) -> Photograph:
        return Photograph(self.name, read_image(self.image))


@dataclass(frozen=True)
class DataSet:
    """One split of a data set.

    Attributes:
        split: Empty for photographs that are all for training, such as healthy eyes.
        classes: The targets that it has labels for, or the names of its classes.
        points: Those of the targets that are points.
        photographs: False for pictures that have no FOV to find, such as CIFAR-10's.
        partial: Whether it may label each target in only some images. In a public set, that is a broken download.
        unlabelled_hint: Where users get labels that a download lacks.
        published_images: How many images the whole of a public set has.
    """

    name: str
    split: str
    classes: tuple[str, ...]
    train: Sequence[Sample]
    validation: Sequence[Sample]
    test: Sequence[Sample]
    points: tuple[str, ...] = ()
    photographs: bool = True
    partial: bool = False
    unlabelled_hint: str = "Add them to the data folder."
    published_images: int | None = None

    @property
    def samples(self) -> list[Sample]:
        return [*self.train, *self.validation, *self.test]

    @property
    def shortfall(self) -> str | None:
        """How a copy of a public set falls short of the whole. Every output that names the set says so."""
        images, whole = len(self.samples), self.published_images
        return f"incomplete: {images} of {whole} images" if whole and images < whole else None

    @property
    def split_title(self) -> str:
        return f"{self.split} ({self.shortfall})" if self.shortfall else self.split

    def part(self, part: str) -> Sequence[Sample]:
        check_choice("part", part, PARTS)
        samples: Sequence[Sample] = getattr(self, part)
        if not samples:
            raise UserError(
                f"The split '{self.split}' of {self.name} has no {part} images here. Check --data and --split."
            )
        return samples

    def labelled(self, part: str, targets: Sequence[str] = ()) -> Sequence[Sample]:
        """A part's samples with labels for those of `targets` that this set has or, with none given, with a class."""
        wanted = set(targets) & set(self.classes)
        if targets and not wanted:
            raise UserError(f"{self.name} has labels for {listing(self.classes)}, not for {listing(targets)}.")
        samples = self.part(part)
        if self.partial and (some := [sample for sample in samples if wanted & set(sample.labels)]):
            return some
        if missing := [s.name for s in samples if (wanted - set(s.labels) if targets else s.class_index is None)]:
            raise UserError(
                f"The {part} labels of {self.name} are missing for {listing(missing)}. {self.unlabelled_hint}"
            )
        return samples

    def identity_of(self, photograph: Photograph) -> Identity:
        return Identity.of(photograph.pixels, photograph.fov if self.photographs else None)

    def fingerprint(self) -> str:
        """Changes when anything that training reads changes."""

        def row(sample: Sample) -> list[object]:
            labels = (label.fingerprint() for label in sample.labels.values())
            # With partial labels, two targets' masks could change places unnoticed.
            names = [list(sample.labels)] if self.partial and len(sample.labels) < len(self.classes) else []
            return [sample.class_index, content_hash(sample.image), *labels, *names]

        return digest(json.dumps([[row(sample) for sample in part] for part in (self.train, self.validation)]).encode())
