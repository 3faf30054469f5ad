"""Scoring segmentations, whoever made them, against a data set's masks."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fundus_core.console import progress_bar
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.evaluation.report import Evaluation, estimate_rows, table
from fundus_core.files.images import read_image, write_png
from fundus_core.files.masks import read_mask
from fundus_core.imaging.fov import Fov
from fundus_core.imaging.fov_detection import detect_fov
from fundus_core.imaging.overlays import paint, thumbnail
from fundus_core.metrics.segmentation import REGIONS, SegmentationScores, Tally, tally
from fundus_core.parallel import map_ahead
from fundus_core.tasks import LESIONS

Predict = Callable[[Sample, np.ndarray, Fov], Callable[[str], np.ndarray]]
"""For a sample, its photograph and its FOV: a function from a structure to its native-size mask or probabilities."""

FOUND, FALSE, MISSED = (0, 200, 0), (255, 0, 255), (0, 110, 255)
OVERLAY_SIZE = 1280
_REGION_NAMES = {"fov": "inside the FOV", "all_pixels": "on all pixels"}
_HEADINGS = {
    "sensitivity": "Sn",
    "specificity": "Sp",
    "accuracy": "Acc",
    "f1": "F1",
    "auc": "AUC",
    "aupr": "AUPR",
    "iou": "IoU",
    "mcc": "MCC",
    "cldice": "clDice",
}
# Lesions are so rare that accuracy and AUC say little.
_LESION_HEADINGS = {"aupr": "AUPR", "f1": "Dice"} | {k: v for k, v in _HEADINGS.items() if k not in ("aupr", "f1")}


def score_segmentation(
    dataset: DataSet,
    part: str,
    thresholds: Mapping[str, float],
    predict: Predict,
    source: dict[str, Any],
    out: Path | None,
) -> Evaluation:
    """Score each structure in `thresholds`. With `out`, also write metrics.json, curves and error overlays there."""
    samples = dataset.labelled(part, list(thresholds))
    observed = [name for name in thresholds if all(name in sample.second_observer for sample in samples)]

    def compare(sample: Sample) -> dict[tuple[str, str], Tally]:
        image = read_image(sample.image)
        detected = detect_fov(image)
        fov = detected.mask() if sample.fov is None else sample.fitted(read_mask(sample.fov), sample.fov, image.shape)
        prediction_of, tallies = predict(sample, image, detected), {}
        for name, threshold in thresholds.items():
            prediction, truth = prediction_of(name), sample.read_fitted(sample.masks[name], image.shape)
            tallies[name, "model"] = tally(prediction, truth, fov, threshold, cldice=name == "vessels")
            if name in observed:
                second = sample.read_fitted(sample.second_observer[name], image.shape)
                tallies[name, "second_observer"] = tally(second, truth, fov, cldice=name == "vessels")
            if out:
                mask = prediction if prediction.dtype == bool else prediction >= threshold
                errors = {FOUND: mask & truth, FALSE: mask & ~truth, MISSED: truth & ~mask}
                write_png(
                    out / "overlays" / name / f"{sample.name}.png",
                    paint(thumbnail(detected.crop(image, Fov.whole(image).box), OVERLAY_SIZE) // 2, errors, 1),
                )
        return tallies

    scores: dict[tuple[str, str], SegmentationScores] = defaultdict(SegmentationScores)
    with progress_bar() as bar:
        for sample, tallies in zip(
            samples, bar.track(map_ahead(compare, samples), len(samples), description="Scoring"), strict=True
        ):
            for key, counted in tallies.items():
                scores[key].add(sample.name, counted, sample.patient)

    structures: dict[str, dict[str, Any]] = {name: {"threshold": threshold} for name, threshold in thresholds.items()}
    for (name, rater), collected in scores.items():
        structures[name][rater] = {region: collected.report(region) for region in REGIONS}
    protocol = {
        "dataset": dataset.name,
        "split": dataset.split_title,
        "part": part,
        "images": len(samples),
        "patients": len({sample.patient for sample in samples}),
        "size": "native",
        "fov": "published" if all(sample.fov is not None for sample in samples) else "detected",
        "intervals": "95%, bootstrap over patients",
    }
    evaluation = Evaluation(
        {"protocol": protocol, "source": source, "structures": structures}, _text(protocol, structures)
    )
    if out:
        from fundus_core.evaluation import plots  # Matplotlib takes longer to load than a few images to score.

        evaluation.write(out)
        lines = {name: scores[name, "model"].histograms[0] for name in thresholds if scores[name, "model"].ranked}
        dots = {
            f"{name}, {rater.replace('_', ' ')}": np.array(list(structures[name][rater]["fov"]["counts"].values()))
            for name, rater in scores
        }
        title = f"{dataset.name} {part}, split {dataset.split_title}: pooled inside the FOV at native size"
        plots.curves(out, title, lines, dots)
    return evaluation


def _text(protocol: Mapping[str, Any], structures: Mapping[str, Any]) -> str:
    blocks = [
        "{dataset}, split {split}: {images} {part} images at native size, with {fov} FOV masks.".format(**protocol)
    ]
    for name, result in structures.items():
        for region in REGIONS:
            model = result["model"][region]
            rows = estimate_rows("pooled", model["pooled"], bounds=True) | estimate_rows(
                "mean of images", model["per_image_mean"]
            )
            if "second_observer" in result:
                rows |= estimate_rows("second observer, pooled", result["second_observer"][region]["pooled"])
            heading = f"{name} {_REGION_NAMES[region]}, threshold {result['threshold']:.4g}"
            blocks.append(f"{heading}\n{table(rows, _LESION_HEADINGS if name in LESIONS else _HEADINGS)}")
    return "\n\n".join(blocks)
