"""What the analysis of one photograph gives."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from fundus_core.files.images import encode_png
from fundus_core.imaging.overlays import paint
from fundus_core.measurements.declaration import Values
from fundus_core.measurements.drawing import Drawing
from fundus_core.measurements.eye import Eye
from fundus_core.measurements.tree import standard_frame
from fundus_core.models.prediction import Segmentation
from fundus_core.targets import TARGETS, Target


@dataclass(frozen=True, repr=False)
class Analysis:
    """In a notebook it shows itself as a picture.

    Attributes:
        status: `ok`, or `ungradable` for a photograph that is too poor to measure.
        measurements: By the column names of results.csv.
        message: Why a measurement is None. Empty when all is well.
    """

    eye: Eye
    status: str
    measurements: Values
    message: str
    targets: Sequence[Target]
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
        if structure not in self._segmentations:  # The user's own mask.
            return self.masks[structure].astype(np.float32)
        return self._segmentations[structure].probabilities(structure)

    @property
    def drawing(self) -> Drawing:
        return Drawing.of(self.eye) if self.status == "ok" else Drawing()

    def measured(self) -> np.ndarray:
        """An RGB picture of the zones, and of the six widest arteries and veins with their widths in pixels."""
        frame, drawing = standard_frame(self.eye), self.drawing
        picture = frame.cut(self.eye.pyramid)

        def at(places: Sequence[float]) -> list[int]:
            return list(np.rint(frame.from_photograph(places)).astype(int).tolist())

        for *centre, radius in drawing.circles:
            cv2.circle(picture, at(centre), round(radius * frame.scale), (255, 255, 255), 1, cv2.LINE_AA)
        for name, cuts in drawing.widths.items():
            for cut in cuts:
                start, end, text = at(cut[:2]), at(cut[2:]), f"{math.dist(cut[:2], cut[2:]):.1f}"
                cv2.line(picture, start, end, TARGETS[name].colour, 3, cv2.LINE_AA)
                for colour, thickness in (((0, 0, 0), 3), (TARGETS[name].colour, 1)):
                    place = max(start[0], end[0]) + 5, (start[1] + end[1]) // 2 + 5
                    cv2.putText(picture, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, thickness, cv2.LINE_AA)
        return picture

    def overlay(self) -> np.ndarray:
        """An RGB picture of the FOV with the masks on it. Whatever lies outside, such as burned-in text, is black."""
        view, box = self.eye.view, self.eye.fov.box
        masks = [(target, self.masks[target.name][box.slices]) for target in self.targets if target.kind == "mask"]
        # The smallest go on top.
        masks.sort(key=lambda pair: -np.count_nonzero(pair[1][::4, ::4]))
        picture = paint(view.pixels, [(target.colour, mask) for target, mask in masks], opacity=0.7)
        for target in self.targets:
            if point := self.points.get(target.name):
                place = np.rint(view.frame.from_photograph(point)).astype(int).tolist()
                cv2.drawMarker(picture, place, target.colour, markerSize=18, thickness=2)
        return picture

    def __repr__(self) -> str:
        return f"Analysis(status={self.status!r}, masks={list(self.masks)}, measurements={self.measurements})"

    def _repr_png_(self) -> bytes:
        return encode_png(self.overlay())
