"""Scoring class probabilities, whoever made them, against a data set's labels."""

from pathlib import Path
from typing import Any

import numpy as np

from fundus_core.datasets.samples import DataSet
from fundus_core.evaluation.report import Evaluation, estimate_rows, table
from fundus_core.metrics.classification import ClassificationScores

_PER_CLASS = {"precision": "Precision", "recall": "Recall", "f1": "F1", "specificity": "Sp"}
_OVERALL = {"auc": "AUC", "accuracy": "Acc"} | _PER_CLASS | {"calibration_error": "ECE"}


def score_classification(
    dataset: DataSet, part: str, probabilities: np.ndarray, threshold: float, source: dict[str, Any], out: Path | None
) -> Evaluation:
    """`probabilities` is (samples, the data set's classes). With `out`, also write metrics.json and figures there."""
    samples, classes = dataset.labelled(part), dataset.classes
    labels = np.array([sample.class_index for sample in samples])
    scores = ClassificationScores(labels, probabilities, [sample.patient for sample in samples], threshold)
    report = scores.report(classes)
    rule = f"class '{classes[1]}' at probability ≥ {threshold:g}" if len(classes) == 2 else "the likeliest class"
    protocol = {
        "dataset": dataset.name,
        "split": dataset.split_title,
        "part": part,
        "images": len(samples),
        "patients": scores.patients,
        "decision": rule,
        "intervals": "95%, bootstrap over patients",
    }
    rows: dict[str, dict[str, float | None]] = {}
    for name, estimates in report["per_class"].items():
        rows |= estimate_rows(f"class {name}", estimates)
    for average in ("macro", "weighted"):
        rows[average] = {name: report["scores"][f"{average}_{name}"]["value"] for name in ("precision", "recall", "f1")}
    title = "{dataset}, split {split}: {images} {part} images of {patients} patients. Predicts {decision}.".format(
        **protocol
    )
    text = "\n\n".join(
        [title, table(estimate_rows("all", report["scores"], bounds=True), _OVERALL), table(rows, _PER_CLASS)]
    )
    evaluation = Evaluation({"protocol": protocol, "source": source} | report, text)
    if out:
        from fundus_core.evaluation import plots  # Matplotlib takes longer to load than a few images to score.

        evaluation.write(out)
        positives = classes[1:] if len(classes) == 2 else classes
        plots.curves(out, title, {f"class {c}": h for c, h in zip(positives, scores.histograms(), strict=True)}, {})
        plots.confusion_matrix(out / "confusion_matrix.png", title, scores.confusion_matrix(), classes)
    return evaluation
