"""Every measurement, and which of them a set of targets allows."""

from collections.abc import Iterable, Mapping, Sequence

from fundus_core.measurements import landmarks, quality, regions
from fundus_core.measurements.branching import branching_measurements
from fundus_core.measurements.calibres import CALIBRES
from fundus_core.measurements.classes import class_probabilities
from fundus_core.measurements.declaration import Measurement
from fundus_core.measurements.vessels import WHOLE_TREE
from fundus_core.models.card import Card
from fundus_core.targets import ARTERIES, FOVEA, LESIONS, OPTIC_DISC, VEINS, VESSELS, Target, in_table_order


def measurements_for(
    targets: Iterable[Target], classifiers: Mapping[str, Card], all_columns: bool = False
) -> list[Measurement]:
    """In the order of the table's columns."""
    ordered = in_table_order(targets)
    sought = {target.name for target in ordered} | classifiers.keys()
    gates = [model for model, card in classifiers.items() if card.classes == quality.QUALITY_CLASSES]
    every = [
        *CALIBRES,
        *(measurement for target in ordered for measurement in _of_target(target)),
        *(class_probabilities(model, card) for model, card in classifiers.items() if model not in gates),
        *map(quality.quality_score, gates),
        quality.PLAIN_QUALITY,
        landmarks.FOV_DIAMETER,
    ]
    return [found for found in every if sought.issuperset(found.needs) and (found.default or all_columns)]


def _of_target(target: Target) -> Sequence[Measurement]:
    name = target.name
    if target.kind == "point":
        return [landmarks.place(name), *(landmarks.DISC_TO_FOVEA if name == FOVEA else ())]
    particular: dict[str, Sequence[Measurement]] = {
        VESSELS: WHOLE_TREE,
        ARTERIES: branching_measurements(ARTERIES),
        VEINS: branching_measurements(VEINS),
        OPTIC_DISC: [landmarks.DISC],
    }
    return particular.get(name) or [regions.count_and_area(name), *([regions.macular_area(name)] * (name in LESIONS))]
