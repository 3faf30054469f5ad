"""Measurements of the FOV, the optic disc, the fovea and users' own points."""

import math

from fundus_core.measurements.declaration import QUALITY_GROUP, TEXT, Column, Measurement, Unmeasurable
from fundus_core.measurements.eye import Eye
from fundus_core.measurements.zones import Disc, disc_of, point_of, visible_disc
from fundus_core.targets import FOVEA, OPTIC_DISC

GROUP = "disc and fovea"
STEEPEST_DEGREES = 50  # Beyond this, the photograph is turned or the fovea is wrong, and left and right are uncertain.


def place(name: str) -> Measurement:
    words = name.replace("_", " ")
    group = GROUP if name == FOVEA else words
    return Measurement(group, (name,), _place(name, f"The {words}"), lambda eye: point_of(eye, name))


def _place(prefix: str, subject: str) -> tuple[Column, Column]:
    return (
        Column(f"{prefix}_x_px", "pixels", f"{subject}, from the left of the upright photograph."),
        Column(f"{prefix}_y_px", "pixels", f"{subject}, from the top of the upright photograph."),
    )


def _disc(eye: Eye) -> list[float]:
    disc = disc_of(eye)
    return [*disc.centre.tolist(), 100 * disc.diameter / eye.fov.diameter, disc.diameter]


def _to_fovea(eye: Eye, disc: Disc) -> tuple[float, float]:
    """From the disc's centre, in pixels to the right and down."""
    right, down = (point_of(eye, FOVEA) - disc.centre).tolist()
    return right, down


def _side_and_angle(eye: Eye, disc: Disc) -> tuple[str, float]:
    right, down = _to_fovea(eye, disc)
    if abs(angle := math.degrees(math.atan2(down, abs(right)))) > STEEPEST_DEGREES:
        raise Unmeasurable("The fovea lies above or below the disc, so left and right are uncertain.")
    return "left" if right > 0 else "right", angle


_DIAMETER = "The diameter of a circle with the area of the optic disc."
DISC = Measurement(
    GROUP,
    (OPTIC_DISC,),
    (
        *_place("optic_disc_centre", "The centre of the optic disc"),
        Column("optic_disc_diameter_percent_of_fov_diameter", "% of the FOV's diameter", _DIAMETER, main=True),
        Column("optic_disc_diameter_px", "pixels", _DIAMETER, length=True),
    ),
    _disc,
)
DISC_TO_FOVEA = (
    Measurement(
        GROUP,
        (OPTIC_DISC, FOVEA),
        (Column("disc_fovea_distance_px", "pixels", "From the disc's centre to the fovea.", length=True),),
        lambda eye: [math.hypot(*_to_fovea(eye, disc_of(eye)))],
    ),
    Measurement(
        GROUP,
        (OPTIC_DISC, FOVEA),
        (Column("eye", TEXT, "`left` if the fovea lies right of the disc. A mirrored or inverted picture swaps it."),),
        lambda eye: _side_and_angle(eye, visible_disc(eye))[:1],
    ),
    Measurement(
        GROUP,
        (OPTIC_DISC, FOVEA),
        (Column("disc_fovea_angle_degrees", "degrees", "How far the line from disc to fovea slopes downwards."),),
        lambda eye: _side_and_angle(eye, disc_of(eye))[1:],
    ),
)
FOV_DIAMETER = Measurement(
    QUALITY_GROUP,
    (),
    (Column("fov_diameter_px", "pixels", "The longer side of the box around the FOV.", length=True),),
    lambda eye: [eye.fov.diameter],
)
