"""A teacher's arteries and veins, with one vote for each branch between two junctions."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import distance_transform_edt

from fundus_core.datasets.labels import Photograph, Truth
from fundus_core.measurements.centrelines import trace
from fundus_core.models.prediction import Predictor, Segmentation
from fundus_core.targets import ARTERIES, VEINS, VESSELS

# A lead runs from -1, surely a vein, to 1, surely an artery. A branch with less than this gets no label of its kind.
LEAST_LEAD = 0.3
# A pixel that is this sure of the other kind lies at a crossing, or on a vessel that only touches the branch.
LEAST_DISSENT = 0.8
FAINTEST = 0.1


@dataclass(frozen=True, eq=False)
class VotedKind:
    teacher: Predictor
    name: str

    def truth(self, photograph: Photograph) -> Truth:
        key = id(self.teacher)
        result = photograph.once(key, lambda: self.teacher.segment(photograph.pixels, photograph.fov, tta=True))
        vessels = result.channel(VESSELS)
        if self.name == VESSELS:
            return Truth(result.frame.restore(vessels))
        lead, unsure = photograph.once((key, "votes"), lambda: _votes(result))
        own = lead > 0 if self.name == ARTERIES else lead < 0
        return Truth(result.frame.restore(vessels * own), result.frame.restore(unsure.astype(np.float32), 0.5))

    def fingerprint(self) -> object:
        return self.name


def _votes(result: Segmentation) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, the lead of the nearest branch, and whether its kind is unsure."""
    vessels, arteries, veins = map(result.channel, (VESSELS, ARTERIES, VEINS))
    lines, _ = trace(vessels >= result.card.thresholds[VESSELS])
    branches = np.zeros(vessels.shape, int)
    branches[lines.points.imag.round().astype(int), lines.points.real.round().astype(int)] = 1 + lines.runs.owners
    nearest = distance_transform_edt(branches == 0, return_distances=False, return_indices=True)
    branches, drawn = branches[tuple(nearest)], vessels >= FAINTEST
    difference, total = (
        np.bincount(branches.ravel(), (values * drawn).ravel()) for values in (arteries - veins, arteries + veins)
    )
    lead = (difference / (total + 1e-6))[branches]
    dissent = -np.sign(lead) * (arteries - veins) / (arteries + veins + 1e-6)
    return lead, drawn & ((np.abs(lead) < LEAST_LEAD) | (dissent > LEAST_DISSENT))
