"""How much evidence `lesions` needs before it marks anything in an eye."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from experiments.shipped import sets
from experiments.shipped.scores import Scoring
from fundus_core.datasets.samples import Sample
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Predictor
from fundus_core.parallel import WORKERS, map_ahead
from fundus_core.targets import LESIONS, MICROANEURYSMS

# Red lesions count twice, since bright spots alone are often drusen or dust.
GROUPS = (LESIONS, (MICROANEURYSMS, "haemorrhages"))
SENSITIVITY = 0.92
ANY_EVIDENCE = 0.01  # Above 0, so that the rest of the clean-up runs.


def with_least_evidence(folder: ModelFolder, data: Path) -> ModelFolder:
    """Chosen on ODIR's gradable validation eyes with moderate or worse retinopathy."""
    odir, card = sets.odir(data), replace(folder.card, evidence_groups=GROUPS, least_evidence=ANY_EVIDENCE)
    diseased = Scoring(folder, data, "validation").gradable(odir[odir["keywords"].str.contains(sets.MODERATE_OR_WORSE)])
    least = least_evidence(Predictor.open(replace(folder, card=card), WORKERS), diseased["sample"])
    return replace(folder, card=replace(card, least_evidence=least))


def least_evidence(predictor: Predictor, diseased: Iterable[Sample]) -> float:
    """The highest limit, in hundredths, that leaves a mark in SENSITIVITY of these eyes."""

    def evidence(sample: Sample) -> float:
        result = predictor.segment(sample.open().pixels)
        return result.evidence() * any(result.mask(name).any() for name in predictor.card.classes)

    limit = np.quantile(list(map_ahead(evidence, diseased)), 1 - SENSITIVITY, method="lower")
    return max(float(np.floor(100 * limit) / 100), ANY_EVIDENCE)
