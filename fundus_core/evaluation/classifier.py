"""Evaluating a classifier."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fundus_core.console import say
from fundus_core.datasets.classifier_input import classifier_input, with_vessel_masks
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.errors import UserError, listing
from fundus_core.evaluation.explanations import Explainer, write_grad_cam, write_tsne
from fundus_core.evaluation.report import Evaluation
from fundus_core.evaluation.score_classes import score_classification
from fundus_core.evaluation.setup import EvaluationSetup
from fundus_core.files.spreadsheets import as_text, write_csv
from fundus_core.imaging.identity import Identity
from fundus_core.metrics.classification import decide
from fundus_core.models.prediction import Predictor
from fundus_core.parallel import map_in_chunks


def evaluate_classifier(
    setup: EvaluationSetup, explainer: Explainer, submission: Path | None = None, vessel_masks: Path | None = None
) -> Evaluation | None:
    """Score and explain a classifier. With `submission`, images without labels are predicted, and None is returned."""
    card, part = setup.folder.card, setup.part
    if submission and len(card.classes) != 2:
        raise UserError("A submission holds one risk per image, so it needs a model of two classes.")
    if card.preprocessing.region == "vessel_box" and not vessel_masks:
        raise UserError("This model crops to the box of a vessel mask. Give their folder with --vessel-masks.")
    dataset = _in_model_classes(
        with_vessel_masks(setup.dataset, vessel_masks) if vessel_masks else setup.dataset, part, card.classes
    )
    samples = dataset.part(part) if submission else dataset.labelled(part)

    def read(sample: Sample) -> tuple[Identity, np.ndarray]:
        photograph = sample.open()
        return dataset.identity_of(photograph), classifier_input(
            sample, photograph, card.preprocessing, dataset.photographs
        )

    identities, inputs = zip(*map_in_chunks(read, samples), strict=True)
    setup.refuse_seen(samples, identities)
    predictor = Predictor.open(setup.folder) if setup.folder.exported else Predictor(card, explainer)
    probabilities = predictor.classify_prepared(inputs)

    names = [as_text(sample.name) for sample in samples]
    if submission:
        write_csv(submission, {"FileName": names, "PM Risk": probabilities[:, 1]})
        say(f"Wrote the risks of {len(names)} images to {submission}.")
        if any(sample.class_index is None for sample in samples):
            return None
    threshold = card.thresholds.get(card.classes[-1], 0.5)
    evaluation = score_classification(dataset, part, probabilities, threshold, setup.source, setup.out)
    columns = {as_text(f"{name}_probability"): probabilities[:, i] for i, name in enumerate(card.classes)}
    write_csv(
        setup.out / "predictions.csv",
        {"file": names} | (columns if len(columns) > 2 else {"risk": probabilities[:, 1]}),
    )
    write_tsne(setup, explainer, samples, inputs)
    write_grad_cam(setup, explainer, samples, inputs, decide(probabilities, threshold))
    say(f"Wrote metrics.json, predictions.csv and figures to {setup.out}.")
    return evaluation


def _in_model_classes(dataset: DataSet, part: str, classes: tuple[str, ...]) -> DataSet:
    """Number a part's classes as the model does, since another folder may lack one."""
    if unknown := [name for name in dataset.classes if name not in classes]:
        raise UserError(
            f"The model knows the classes {listing(classes)}, but not {listing(unknown)}. Use its names as labels."
        )
    samples = [
        s if s.class_index is None else replace(s, class_index=classes.index(dataset.classes[s.class_index]))
        for s in dataset.part(part)
    ]
    return replace(dataset, classes=classes, **{part: samples})  # type: ignore[arg-type]
