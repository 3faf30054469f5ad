from dataclasses import replace

import numpy as np
import pytest

from experiments.shipped.evidence import ANY_EVIDENCE, least_evidence
from fundus_core.datasets.samples import Sample
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Predictor
from fundus_core.targets import LESIONS


@pytest.mark.parametrize(("faint", "expected"), [(0, 0.62), (1, 0.61), (3, ANY_EVIDENCE)])
def test_the_limit_leaves_a_mark_in_92_percent_of_diseased_eyes(tmp_path, toy_model, retina, faint, expected):
    """A faint eye stays under the threshold of 0.5, so no limit can give it a mark."""
    heights = [0.4] * faint + [0.605 + 0.01 * i for i in range(30 - faint)]

    def network(inputs):
        output = np.zeros((*inputs.shape[:3], len(LESIONS)), np.float32)
        output[:, 60:64, 30:100, 2] = heights.pop()
        return output

    card = replace(ModelFolder.open(toy_model(tmp_path, LESIONS)).card, least_evidence=ANY_EVIDENCE)
    eyes = [Sample(str(i), retina, str(i)) for i in range(30)]
    assert least_evidence(Predictor(card, network), eyes) == expected
