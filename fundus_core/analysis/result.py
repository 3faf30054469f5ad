"""What the analysis of one photograph gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from fundus_core.files.images import encode_png
from fundus_core.imaging.overlays import paint
from fundus_core.measurements.declaration import Values
from fundus_core.measurements.eye import Eye
from fundus_core.models.prediction import Segmentation
from fundus_core.targets import Target


@dataclass(frozen=True, repr=False)
class Analysis:
    """In a notebook it shows itself as a picture.

    Attributes:
        measurements: By the column names of results.csv.
        message: Why a measurement is None. Empty when all is well.
    """

    eye: Eye
    measurements: Values
    message: str
    _targets: Sequence[Target]
    _segmentations: Mapping[str, Segmentation]

    @property
    def masks(self) -> dict[str, np.ndarray]:
        """Boolean, at the upright photograph's size, by structure."""
        return self.eye.masks

    @property
    def points(self) -> dict[str, tuple[float, float] | None]:
        return self.eye.points

    def probabilities(self, structure: str) -> np.ndarray:
        """float32, at the photograph's size."""
        return self._segmentations[structure].probabilities(structure)

    def overlay(self) -> np.ndarray:
        """An RGB picture of the FOV with the masks on it. Whatever lies outside, such as burned-in text, is black."""
        view, box = self.eye.view, self.eye.fov.box
        masks = [(target, self.masks[target.name][box.slices]) for target in self._targets if target.kind == "mask"]
        # The smallest go on top.
        masks.sort(key=lambda pair: -np.count_nonzero(pair[1][::4, ::4]))
        picture = paint(view.pixels.copy(), [(target.colour, mask) for target, mask in masks], opacity=0.7)
        for target in self._targets:
            if point := self.points.get(target.name):
                place = np.rint(view.frame.from_photograph(point)).astype(int).tolist()
                cv2.drawMarker(picture, place, target.colour, markerSize=18, thickness=2)
        return picture

    def __repr__(self) -> str:
        return f"Analysis(masks={list(self.masks)}, measurements={self.measurements})"

    def _repr_png_(self) -> bytes:
        return encode_png(self.overlay())
