"""Every measurement, and which of them a set of targets allows."""

from collections.abc import Iterable, Mapping, Sequence

from fundus_core.measurements import quality, regions, vessels
from fundus_core.measurements.classes import class_probabilities
from fundus_core.measurements.declaration import Measurement
from fundus_core.targets import Target, in_table_order


def measurements_for(targets: Iterable[Target], classifiers: Mapping[str, Sequence[str]]) -> list[Measurement]:
    """In the order of the table's columns. `classifiers` has each model's classes."""
    ordered = in_table_order(targets)
    sought = {target.name for target in ordered}
    every = [
        *(measurement for target in ordered for measurement in _of_target(target)),
        *(class_probabilities(model, classes) for model, classes in classifiers.items()),
        quality.QUALITY,
    ]
    return [measurement for measurement in every if sought.issuperset(measurement.needs)]


def _of_target(target: Target) -> list[Measurement]:
    if target.kind == "point":
        return [regions.place(target.name)]
    if target.shape == "tree":
        return vessels.tree_measurements(target.name)
    return [regions.centre_and_diameter(target.name) if target.single else regions.count_and_area(target.name)]
