"""The FOV at one size for all photographs: what quality is judged on and overlays are drawn on."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundus_core.imaging.fov import Fov
from fundus_core.imaging.preprocessing import Frame, Pyramid, frame_for
from fundus_core.imaging.settings import Preprocessing

VIEW_DIAMETER = 640


@dataclass(frozen=True)
class View:
    """`pixels` are black outside the FOV. `interior` keeps away from the rim's sharp edge."""

    pixels: np.ndarray
    interior: np.ndarray
    frame: Frame

    @classmethod
    def of(cls, image: np.ndarray | Pyramid, fov: Fov) -> "View":
        frame = frame_for(fov, Preprocessing("fov", (VIEW_DIAMETER,) * 2, "unit"))
        interior = cv2.erode(frame.inside.view(np.uint8), np.ones((25, 25), np.uint8), borderValue=0)
        return cls(frame.cut(image), interior, frame)

    def mean(self, channel: np.ndarray) -> float:
        return float(cv2.mean(channel, self.interior)[0])
