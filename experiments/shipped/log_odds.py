"""Platt scaling of a two-class network, folded into its last layer.

Temperature scaling cannot move a decision. Yet BatchNorm's running statistics shift all log-odds from one checkpoint to
the next, so that the same AUC comes with very different sensitivities at 0.5.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from fundus_core.datasets.classifier_input import classifier_input
from fundus_core.datasets.samples import Sample
from fundus_core.metrics.classification import ClassificationScores, log_loss
from fundus_core.models.export import export_in_own_process
from fundus_core.models.folder import CARD, WEIGHTS, ModelFolder, write_arrays
from fundus_core.models.prediction import Predictor
from paddle_omsa.tuning import start_paddle


def with_fitted_log_odds(folder: ModelFolder, validation: Sequence[Sample], out: Path) -> ModelFolder:
    start_paddle()
    from paddle_omsa.learner import PaddleLearner

    inputs = (classifier_input(sample, sample.open(), folder.card.preprocessing) for sample in validation)
    log_odds = logit(Predictor.open(folder).classify_prepared(inputs)[:, 1:].astype(float))
    labels = np.array([sample.class_index for sample in validation])
    fit, weights = LogisticRegression().fit(log_odds, labels), dict(folder.weights())
    for name in PaddleLearner(folder.card).output_layer():
        offset = [0, fit.intercept_.item()] if weights[name].ndim == 1 else 0
        weights[name] = (weights[name] * fit.coef_.item() + offset).astype(np.float32)
    write_arrays(out / WEIGHTS, weights)
    fitted = fit.predict_proba(log_odds)
    scores = ClassificationScores(labels, fitted).values() | {"loss": log_loss(labels, fitted)}
    card = replace(folder.card, validation={name: scores[name] for name in folder.card.validation}, export_hashes={})
    card.write(out / CARD)
    export_in_own_process(ModelFolder.open(out))
    return ModelFolder.open(out)
