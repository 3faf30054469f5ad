"""Giving no figures from the models that take myopic atrophy for the disc or for lesions."""

from collections.abc import Mapping, Sequence

from fundus_core.measurements.eye import Eye
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Segmentation

MYOPIA_MODEL = "myopia"
LEAST_PROBABILITY = 0.5


def doubts_from_myopia(
    eye: Eye, folders: Sequence[ModelFolder], segmentations: Mapping[str, Segmentation]
) -> dict[str, str]:
    """By structure, why it is not measured. The user's own masks have no segmentation, and are never in doubt."""
    positive = next((folder.card.positive_class for folder in folders if folder.name == MYOPIA_MODEL), None)
    probabilities = eye.probabilities.get(MYOPIA_MODEL)
    if not positive or not probabilities or probabilities[positive] < LEAST_PROBABILITY:
        return {}
    reason = "Pathological myopia is likely. Its atrophy is taken for the disc and for lesions, which are not measured."
    return {name: reason for name, segmentation in segmentations.items() if segmentation.card.misled_by_myopia}
