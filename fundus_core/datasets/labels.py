"""The kinds of label that a photograph can have for a target. Each turns itself into a picture of the truth."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fundus_core.errors import UserError
from fundus_core.files.decoding import Source
from fundus_core.files.hashes import content_hash
from fundus_core.files.label_maps import Value, read_label_map
from fundus_core.files.masks import read_mask, refuse_inverted
from fundus_core.imaging.fov import Fov
from fundus_core.imaging.fov_detection import detect_fov
from fundus_core.imaging.patches import resize_labels
from fundus_core.memo import Memo
from fundus_core.targets import POINT_RADIUS

Legend = Mapping[Value, frozenset[str]]
"""What each value of a label map stands for: any number of structures, or UNSURE."""

UNSURE = "unsure"
# Drawing tools and converters add or drop a row or two.
SIZE_TOLERANCE = 2


@dataclass(frozen=True)
class Truth:
    """A label at the photograph's size.

    Attributes:
        values: A boolean mask, or float32 from 0 to 1 of which those >= 0.5 are foreground.
        unsure: The pixels that count neither in training nor in scores.
    """

    values: np.ndarray
    unsure: np.ndarray | None = None

    @property
    def mask(self) -> np.ndarray:
        return self.values if self.values.dtype == bool else self.values >= 0.5


@dataclass(frozen=True, eq=False)
class Photograph(Memo):
    """A decoded photograph, while its labels are read. Several may come from one label map or one prediction."""

    name: str
    pixels: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[:2]

    @property
    def fov(self) -> Fov:
        return self.once("fov", lambda: detect_fov(self.pixels))

    def fitted(self, labels: np.ndarray, source: Source) -> np.ndarray:
        """A boolean mask that was read from `source`, at this photograph's size."""
        check_size(source, labels.shape, self.name, self.shape)
        return labels if labels.shape == self.shape else resize_labels(labels, (self.shape[1], self.shape[0]))


def check_size(source: Source, found: tuple[int, ...], name: str, shape: tuple[int, ...]) -> None:
    if max(abs(found[0] - shape[0]), abs(found[1] - shape[1])) > SIZE_TOLERANCE:
        raise UserError(
            f"{'A mask' if isinstance(source, np.ndarray) else source} is {found[1]}×{found[0]}, but the photograph "
            f"{name} is {shape[1]}×{shape[0]}. Save it at the photograph's size."
        )


class Label(Protocol):
    def truth(self, photograph: Photograph) -> Truth: ...

    def fingerprint(self) -> object:
        """Plain data that changes when the label does."""


@dataclass(frozen=True, eq=False)
class Mask:
    """A picture whose foreground is the structure."""

    source: Source

    def truth(self, photograph: Photograph) -> Truth:
        return Truth(photograph.fitted(refuse_inverted(read_mask(self.source), self.source), self.source))

    def fingerprint(self) -> object:
        return content_hash(self.source)


@dataclass(frozen=True, eq=False)
class MapLayer(Mask):
    """Those pixels of a label map whose value stands for `structure`."""

    legend: Legend
    structure: str
    strict: bool = True

    def truth(self, photograph: Photograph) -> Truth:
        places = photograph.once(id(self.source), lambda: read_label_map(self.source, list(self.legend), self.strict))

        def where(wanted: Callable[[frozenset[str]], bool]) -> np.ndarray:
            return photograph.fitted(np.array(list(map(wanted, self.legend.values())))[places], self.source)

        # A value may be certain of one structure and unsure of the others, as a vessel of unknown kind is.
        unsure = where(lambda names: UNSURE in names and self.structure not in names)
        return Truth(where(lambda names: self.structure in names), unsure if unsure.any() else None)

    def fingerprint(self) -> object:
        return [content_hash(self.source), [[value, sorted(names)] for value, names in self.legend.items()]]


class Absent:
    """The eye shows none of the structure."""

    def truth(self, photograph: Photograph) -> Truth:
        return Truth(np.zeros(photograph.shape, bool))

    def fingerprint(self) -> object:
        return None


@dataclass(frozen=True)
class Point:
    """A place in the upright photograph, in pixels from the top left. Outside the FOV, it says "out of view"."""

    x: float
    y: float

    def in_view(self, photograph: Photograph) -> bool:
        return photograph.fov.contains(self.x, self.y)

    def truth(self, photograph: Photograph) -> Truth:
        """A Gaussian that falls to one half at POINT_RADIUS."""
        radius = POINT_RADIUS * photograph.fov.diameter
        down, across = (
            (0.5 ** (((np.arange(length) - centre) / radius) ** 2).clip(max=40)).astype(np.float32)
            for length, centre in zip(photograph.shape, (self.y, self.x), strict=True)
        )
        return Truth(np.outer(down * self.in_view(photograph), across))

    def fingerprint(self) -> object:
        return [self.x, self.y]
