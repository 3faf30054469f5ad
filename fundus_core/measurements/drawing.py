"""What was measured, as plain shapes that both the report and a notebook's picture draw."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from fundus_core.measurements.calibres import widest_vessels
from fundus_core.measurements.declaration import Unmeasurable
from fundus_core.measurements.eye import Eye
from fundus_core.measurements.zones import CALIBRE_ZONE, OUTER_ZONE, disc_of
from fundus_core.targets import ARTERIES, FOVEA, OPTIC_DISC, VEINS


@dataclass(frozen=True)
class Drawing:
    """In the photograph's pixels.

    Attributes:
        circles: The zones' borders, each (x, y, radius).
        widths: By kind of vessel, the six widest on the middle circle of the calibre zone, each (x, y, x, y) across it.
    """

    circles: list[list[float]] = field(default_factory=list)
    widths: dict[str, list[list[float]]] = field(default_factory=dict)

    @classmethod
    def of(cls, eye: Eye) -> "Drawing":
        drawing, kinds = cls(), [name for name in (ARTERIES, VEINS) if eye.has(name)]
        try:
            disc = disc_of(eye) if eye.has(OPTIC_DISC) and OPTIC_DISC not in eye.doubts else None
        except Unmeasurable:
            disc = None
        if disc and kinds:
            radii = sorted({CALIBRE_ZONE.inner, CALIBRE_ZONE.outer, OUTER_ZONE.inner, OUTER_ZONE.outer})
            drawing.circles.extend([*disc.centre.tolist(), radius * disc.diameter] for radius in radii)
            for name in kinds:
                with suppress(Unmeasurable):
                    circles = widest_vessels(eye, name)
                    six = circles[len(circles) // 2]
                    half = six.normals * six.widths[:, None] / 2
                    drawing.widths[name] = np.hstack([six.places - half, six.places + half]).tolist()
        if disc and FOVEA not in eye.doubts and (fovea := eye.points.get(FOVEA)):
            drawing.circles.append([*fovea, disc.diameter])
        return drawing
