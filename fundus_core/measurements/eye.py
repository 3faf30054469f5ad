"""All that is known about one photograph before anything is measured."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from fundus_core.imaging.fov import Fov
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
    """

    photograph: np.ndarray
    fov: Fov
    masks: dict[str, np.ndarray] = field(default_factory=dict)
    points: dict[str, tuple[float, float] | None] = field(default_factory=dict)
    probabilities: dict[str, Mapping[str, float] | None] = field(default_factory=dict)
    pixel_size: float | None = None

    @property
    def view(self) -> View:
        return self.once("view", lambda: View.of(self.photograph, self.fov))

    def has(self, name: str) -> bool:
        """Whether that target or classifier was tried, whatever it found."""
        return name in self.masks or name in self.points or name in self.probabilities

    def percent_of_fov(self, structure: str) -> float:
        return float(100 * np.count_nonzero(self.masks[structure]) / self.fov.area)
