"""What every loader returns."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fundus_core.errors import UserError, check_choice, listing
from fundus_core.files.decoding import Source, shape_of
from fundus_core.files.hashes import content_hash, digest
from fundus_core.files.masks import read_mask, refuse_inverted
from fundus_core.imaging.patches import resize_labels

PARTS = ("train", "validation", "test")
# Drawing tools and converters add or drop a row or two.
SIZE_TOLERANCE = 2


@dataclass(frozen=True, eq=False)
class Sample:
    """One photograph and its labels.

    Attributes:
        name: Unique in its data set.
        patient: Samples that share it stay on one side of every split.
        masks: By structure. None means that the eye shows none of it; a missing key, that nobody labelled it.
        second_observer: Another person's masks.
        fov: The published FOV mask, which only scoring uses.
        label: An index into the data set's classes.
    """

    name: str
    image: Source
    patient: str
    masks: Mapping[str, Source | None] = field(default_factory=dict)
    second_observer: Mapping[str, Source] = field(default_factory=dict)
    fov: Source | None = None
    label: int | None = None

    def read_fitted(self, mask: Source | None, shape: tuple[int, ...]) -> np.ndarray:
        """One of this sample's masks of a structure, at the size of its photograph."""
        if mask is None:
            return np.zeros(shape[:2], bool)
        return self.fitted(refuse_inverted(read_mask(mask), mask), mask, shape)

    def fitted(self, labels: np.ndarray, mask: Source, shape: tuple[int, ...]) -> np.ndarray:
        """`labels`, which were read from `mask`, at the size of this sample's photograph."""
        if labels.shape == shape[:2]:
            return labels
        self.check_size(mask, labels.shape, shape)
        return resize_labels(labels, (shape[1], shape[0]))

    def check_size(self, mask: Source, found: tuple[int, ...], shape: tuple[int, ...]) -> None:
        if max(abs(found[0] - shape[0]), abs(found[1] - shape[1])) > SIZE_TOLERANCE:
            raise UserError(
                f"{'A mask' if isinstance(mask, np.ndarray) else mask} is {found[1]}×{found[0]}, but the photograph "
                f"{self.name} is {shape[1]}×{shape[0]}. Save it at the photograph's size."
            )

    def check_mask_sizes(self) -> None:
        """From the files' headers, so that a mismatch is found before any work starts."""
        for mask in self.masks.values():
            if mask is not None:
                self.check_size(mask, shape_of(mask), shape_of(self.image))


@dataclass(frozen=True)
class DataSet:
    """One split of a data set.

    Attributes:
        classes: The structures that it has masks for, or the names of its labels.
        photographs: False for pictures that have no FOV to find, such as CIFAR-10's.
        published_images: How many images the whole of a public set has.
        unlabelled_hint: Where users get labels that a download lacks.
    """

    name: str
    split: str
    classes: tuple[str, ...]
    train: Sequence[Sample]
    validation: Sequence[Sample]
    test: Sequence[Sample]
    photographs: bool = True
    unlabelled_hint: str = "Add them to the data folder."
    published_images: int | None = None

    @property
    def shortfall(self) -> str | None:
        """How a copy of a public set falls short of the whole. Every output that names the set says so."""
        images, whole = len(self.train) + len(self.validation) + len(self.test), self.published_images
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

    def labelled(self, part: str, structures: Sequence[str] = ()) -> Sequence[Sample]:
        """A part whose every sample has masks for `structures` or, with none given, a class label."""
        if not set(structures) <= set(self.classes):
            raise UserError(f"{self.name} has labels for {listing(self.classes)}, not for {listing(structures)}.")
        samples = self.part(part)
        missing = [s.name for s in samples if (set(structures) - set(s.masks) if structures else s.label is None)]
        if missing:
            raise UserError(
                f"The {part} labels of {self.name} are missing for {listing(missing)}. {self.unlabelled_hint}"
            )
        return samples

    def fingerprint(self) -> str:
        """Changes when anything that training reads changes."""

        def row(sample: Sample) -> list[object]:
            files = [sample.image, *sample.masks.values()]
            return [sample.label, *(None if file is None else content_hash(file) for file in files)]

        return digest(json.dumps([[row(sample) for sample in part] for part in (self.train, self.validation)]).encode())
