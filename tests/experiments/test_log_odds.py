from dataclasses import replace

import numpy as np
import pytest

from fundus_core import load_dataset
from fundus_core.datasets.classifier_input import classifier_input
from fundus_core.metrics.classification import log_loss
from fundus_core.models.folder import WEIGHTS, ModelFolder, write_arrays
from fundus_core.models.prediction import Predictor


@pytest.mark.paddle
def test_fitting_undoes_a_shift_of_all_log_odds(data, tmp_path):
    from experiments.shipped.log_odds import with_fitted_log_odds

    shipped, eyes = ModelFolder.open("myopia"), load_dataset("folder", data("ODIR")).validation[::6]
    weights, labels = dict(shipped.weights()), np.array([eye.class_index for eye in eyes])
    write_arrays(tmp_path / WEIGHTS, weights | {"classifier.bias": weights["classifier.bias"] + np.float32([0, 9])})
    replace(shipped.card, export_hashes={}).write(tmp_path / "card.json")
    shifted = ModelFolder.open(tmp_path)
    fitted = with_fitted_log_odds(shifted, eyes, tmp_path / "fitted")

    inputs = [classifier_input(eye, eye.open(), shipped.card.preprocessing) for eye in eyes]
    before, after = (Predictor.open(folder).classify_prepared(inputs) for folder in (shifted, fitted))
    assert np.mean(before.argmax(axis=1) == labels) < 0.6 and np.mean(after.argmax(axis=1) == labels) > 0.9
    assert fitted.card.validation["loss"] == pytest.approx(log_loss(labels, after), abs=1e-3)
