"""What explains a classifier's answers: t-SNE of its features, and Grad-CAM."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from fundus_core.datasets.classifier_input import classifier_input
from fundus_core.datasets.samples import Sample
from fundus_core.evaluation import plots
from fundus_core.evaluation.setup import EvaluationSetup
from fundus_core.files.spreadsheets import as_text, write_csv
from fundus_core.models.prediction import Predictor

TSNE_IMAGES, GRAD_CAM_IMAGES = 1000, 8


class Explainer(Protocol):
    """A classifier in its own framework. Each method takes float32 (N, H, W, 3)."""

    def __call__(self, inputs: np.ndarray) -> np.ndarray: ...

    def embeddings(self, inputs: np.ndarray) -> np.ndarray:
        """(N, features): what the output layer sees."""

    def grad_cam(self, inputs: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """(N, H, W) from 0 to 1: where each image speaks for its class."""


def write_tsne(
    setup: EvaluationSetup, explainer: Explainer, samples: Sequence[Sample], inputs: Sequence[np.ndarray]
) -> None:
    from sklearn.manifold import TSNE

    if len(samples) < 5:
        return
    card, shown = setup.folder.card, _shuffled(samples)[:TSNE_IMAGES]
    embeddings = Predictor(card, explainer.embeddings).classify_prepared(inputs[i] for i in shown)
    x, y = TSNE(perplexity=min(30, (len(shown) - 1) / 3), init="random", random_state=0).fit_transform(embeddings).T
    classes = [card.classes[samples[i].class_index or 0] for i in shown]
    title = f"{len(shown)} {setup.part} images of {setup.dataset.name}, split {setup.dataset.split_title}"
    plots.tsne(setup.out / "tsne.png", title, {"class": classes, "x": x, "y": y})
    files = [as_text(samples[i].name) for i in shown]
    cells = [name if name.isdecimal() else as_text(name) for name in classes]  # A class such as 1 stays a number.
    write_csv(setup.out / "tsne.csv", {"file": files, "class": cells, "x": x, "y": y})


def write_grad_cam(
    setup: EvaluationSetup,
    explainer: Explainer,
    samples: Sequence[Sample],
    inputs: Sequence[np.ndarray],
    predicted: np.ndarray,
) -> None:
    card, order = setup.folder.card, _shuffled(samples)
    labels = np.array([sample.class_index for sample in samples])
    # Take turns between the classes, so that a rare one is shown too.
    turn = np.empty(len(order), int)
    for label in np.unique(labels):
        turn[labels[order] == label] = np.arange((labels == label).sum())
    shown = order[np.argsort(turn, kind="stable")][:GRAD_CAM_IMAGES]
    maps = [explainer.grad_cam(inputs[i][None].astype(np.float32), predicted[i : i + 1])[0] for i in shown]
    plain = replace(card.preprocessing, normalisation="unit", gamma=1)
    pictures = [
        classifier_input(samples[i], samples[i].open(), plain, setup.dataset.photographs).astype(np.float32)
        for i in shown
    ]
    captions = [
        f"{Path(samples[i].name).name}\ntrue {card.classes[labels[i]]}, predicted {card.classes[predicted[i]]}"
        for i in shown
    ]
    plots.heat_maps(setup.out / "grad_cam.png", pictures, maps, captions)


def _shuffled(samples: Sequence[Sample]) -> np.ndarray:
    return np.random.default_rng(0).permutation(len(samples))
