"""Evaluating and explaining a classifier."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from fundus_core.console import say
from fundus_core.datasets.inputs import prepare_samples, with_vessel_masks
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.errors import UserError, listing
from fundus_core.evaluation import plots
from fundus_core.evaluation.classification import score_classification
from fundus_core.evaluation.exam import Exam
from fundus_core.evaluation.report import Evaluation
from fundus_core.files.atomic import replacing
from fundus_core.files.spreadsheets import as_text
from fundus_core.metrics.classification import decide
from fundus_core.models.prediction import Predictor

TSNE_IMAGES, GRAD_CAM_IMAGES = 1000, 8


class Explainer(Protocol):
    """A classifier in its own framework. Each method takes float32 (N, H, W, 3)."""

    def __call__(self, inputs: np.ndarray) -> np.ndarray: ...

    def embeddings(self, inputs: np.ndarray) -> np.ndarray:
        """(N, features): what the output layer sees."""

    def grad_cam(self, inputs: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """(N, H, W) from 0 to 1: where each image speaks for its class."""


def evaluate_classifier(
    exam: Exam, explainer: Explainer, submission: Path | None = None, vessel_masks: Path | None = None
) -> Evaluation | None:
    """Score and explain a classifier. With `submission`, images without labels are predicted, and None is returned."""
    card, part = exam.folder.card, exam.part
    if submission and len(card.classes) != 2:
        raise UserError("A submission holds one risk per image, so it needs a model of two classes.")
    if card.preprocessing.region == "vessel_box" and not vessel_masks:
        raise UserError("This model crops to the box of a vessel mask. Give their folder with --vessel-masks.")
    dataset = _in_model_classes(
        with_vessel_masks(exam.dataset, vessel_masks) if vessel_masks else exam.dataset, part, card.classes
    )
    samples = dataset.part(part) if submission else dataset.labelled(part)
    inputs = prepare_samples(samples, card.preprocessing, dataset.photographs)
    exam.refuse_seen(samples, inputs.hashes)
    predictor = Predictor.from_export(exam.folder) if exam.folder.exported else Predictor(card, explainer)
    probabilities = predictor.classify_prepared(inputs.pixels)

    names = [as_text(sample.name) for sample in samples]
    if submission:
        _write_csv(submission, {"FileName": names, "PM Risk": probabilities[:, 1]})
        say(f"Wrote the risks of {len(names)} images to {submission}.")
        if any(sample.label is None for sample in samples):
            return None
    threshold = card.thresholds.get(card.classes[-1], 0.5)
    evaluation = score_classification(dataset, part, probabilities, threshold, exam.source, exam.out)
    columns = {as_text(f"{name}_probability"): probabilities[:, i] for i, name in enumerate(card.classes)}
    _write_csv(
        exam.out / "predictions.csv", {"file": names} | (columns if len(columns) > 2 else {"risk": probabilities[:, 1]})
    )
    _explain(exam, explainer, samples, inputs.pixels, decide(probabilities, threshold))
    say(f"Wrote metrics.json, predictions.csv and figures to {exam.out}.")
    return evaluation


def _explain(
    exam: Exam, explainer: Explainer, samples: Sequence[Sample], pixels: np.ndarray, predicted: np.ndarray
) -> None:
    card = exam.folder.card
    labels = np.array([sample.label for sample in samples])
    order = np.random.default_rng(0).permutation(len(samples))
    if len(samples) >= 5:
        shown = order[:TSNE_IMAGES]
        embeddings = Predictor(card, explainer.embeddings).classify_prepared(pixels[shown])
        _write_tsne(exam, [samples[i].name for i in shown], [card.classes[i] for i in labels[shown]], embeddings)
    # Take turns between the classes, so that a rare one is shown too.
    turn = np.empty(len(order), int)
    for label in np.unique(labels):
        turn[labels[order] == label] = np.arange((labels == label).sum())
    shown = order[np.argsort(turn, kind="stable")][:GRAD_CAM_IMAGES]
    inputs = pixels[shown].astype(np.float32)
    maps = [explainer.grad_cam(inputs[i : i + 1], predicted[shown[i : i + 1]])[0] for i in range(len(shown))]
    plain = replace(card.preprocessing, normalisation="unit", gamma=1)
    pictures = list(
        prepare_samples([samples[i] for i in shown], plain, exam.dataset.photographs).pixels.astype(np.float32)
    )
    captions = [
        f"{Path(samples[i].name).name}\ntrue {card.classes[labels[i]]}, predicted {card.classes[predicted[i]]}"
        for i in shown
    ]
    plots.heat_maps(exam.out / "grad_cam.png", pictures, maps, captions)


def _write_tsne(exam: Exam, files: Sequence[str], classes: Sequence[str], embeddings: np.ndarray) -> None:
    from sklearn.manifold import TSNE

    x, y = TSNE(perplexity=min(30, (len(files) - 1) / 3), init="random", random_state=0).fit_transform(embeddings).T
    title = f"{len(files)} {exam.part} images of {exam.dataset.name}, split {exam.dataset.split_title}"
    plots.tsne(exam.out / "tsne.png", title, {"class": classes, "x": x, "y": y})
    texts = {"file": [as_text(name) for name in files], "class": [as_text(name) for name in classes]}
    _write_csv(exam.out / "tsne.csv", texts | {"x": x, "y": y})


def _in_model_classes(dataset: DataSet, part: str, classes: tuple[str, ...]) -> DataSet:
    """Number a part's labels as the model does: another folder may lack a class, or order them otherwise."""
    if unknown := [name for name in dataset.classes if name not in classes]:
        raise UserError(
            f"The model knows the classes {listing(classes)}, but not {listing(unknown)}. Use its names as labels."
        )
    samples = [
        s if s.label is None else replace(s, label=classes.index(dataset.classes[s.label])) for s in dataset.part(part)
    ]
    return replace(dataset, classes=classes, **{part: samples})  # type: ignore[arg-type]


def _write_csv(path: Path, columns: dict[str, Any]) -> None:
    with replacing(path) as partial:
        pd.DataFrame(columns).to_csv(partial, index=False)
