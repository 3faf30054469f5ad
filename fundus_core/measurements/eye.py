"""All that is known about one photograph before anything is measured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from fundus_core.imaging.fov import Box, Fov
from fundus_core.imaging.preprocessing import Pyramid
from fundus_core.imaging.view import View
from fundus_core.memo import Memo


@dataclass(frozen=True, eq=False)
class Eye(Memo):
    """
    Attributes:
        photograph: Upright RGB, uint8 (H, W, 3).
        masks: Boolean (H, W), by structure.
        points: (x, y) in pixels from the top left. None for one that was sought and not found.
        probabilities: By classifier, and then by class. None where a classifier lacked its input.
        pixel_size: In micrometres on the retina, if it is known.
        doubts: By structure, why what was found of it must not be measured.
    """

    photograph: np.ndarray
    fov: Fov
    masks: dict[str, np.ndarray] = field(default_factory=dict)
    points: dict[str, tuple[float, float] | None] = field(default_factory=dict)
    probabilities: dict[str, Mapping[str, float] | None] = field(default_factory=dict)
    pixel_size: float | None = None
    doubts: dict[str, str] = field(default_factory=dict)

    @cached_property
    def pyramid(self) -> Pyramid:
        return Pyramid(self.photograph)

    @cached_property
    def view(self) -> View:
        return View.of(self.pyramid, self.fov)

    def outlines(self, structure: str) -> Sequence[np.ndarray]:
        """OpenCV's contours of a mask's regions and of their holes."""

        def traced() -> Sequence[np.ndarray]:
            box = Box.around(mask := self.masks[structure])
            part = mask[box.slices].view(np.uint8)
            return (
                cv2.findContours(part, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=box[:2])[0] if part.size else ()
            )

        return self.once(("outlines", structure), traced)

    def has(self, name: str) -> bool:
        """Whether that target or classifier was tried, whatever it found."""
        return name in self.masks or name in self.points or name in self.probabilities

    def percent_of_fov(self, structure: str) -> float:
        return float(100 * np.count_nonzero(self.masks[structure]) / self.fov.area)
