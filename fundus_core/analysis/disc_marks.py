"""Taking marks of lesions off the optic disc, whose bright cup and dark vessels look like them."""

from collections.abc import Mapping

from fundus_core.imaging.fov import Box
from fundus_core.measurements.declaration import Unmeasurable
from fundus_core.measurements.eye import Eye
from fundus_core.measurements.zones import visible_disc
from fundus_core.models.prediction import Segmentation
from fundus_core.targets import OPTIC_DISC


def clear_disc(eye: Eye, segmentations: Mapping[str, Segmentation]) -> None:
    """Change the masks of the models whose cards ask for the lesions' clean-up. The user's own masks stay whole."""
    lesions = [name for name in eye.masks if name in segmentations and segmentations[name].card.least_evidence]
    if not lesions or not eye.has(OPTIC_DISC):
        return
    try:
        visible_disc(eye)
    except Unmeasurable:  # What does not look like a disc may be a lesion.
        return
    window = Box.around(eye.masks[OPTIC_DISC]).slices
    for name in lesions:
        eye.masks[name][window] &= ~eye.masks[OPTIC_DISC][window]
