"""Scoring masks and points, whoever made them, against a data set's labels."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from fundus_core.console import progress_bar
from fundus_core.datasets.labels import Photograph, Point, Truth
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.evaluation import score_points
from fundus_core.evaluation.report import Evaluation, estimate_rows, table
from fundus_core.evaluation.score_points import Miss, point_scores
from fundus_core.files.images import write_png
from fundus_core.files.masks import read_mask
from fundus_core.imaging.fov import Fov
from fundus_core.imaging.overlays import paint, thumbnail
from fundus_core.metrics.segmentation import REGIONS, SegmentationScores, Tally, tally
from fundus_core.parallel import map_ahead
from fundus_core.targets import target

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


class Prediction(Protocol):
    """What a model or another tool says about one photograph."""

    def probabilities(self, structure: str) -> np.ndarray:
        """At native size. It may be a boolean mask."""

    def point(self, structure: str) -> tuple[float, float] | None: ...


def score_structures(
    dataset: DataSet,
    part: str,
    thresholds: Mapping[str, float],
    predict: Callable[[Photograph], Prediction],
    source: dict[str, Any],
    out: Path | None,
) -> Evaluation:
    """Score each structure in `thresholds` on the images that have a label for it.

    With `out`, also write metrics.json, curves and error overlays there.
    """
    samples = dataset.labelled(part, list(thresholds))
    labelled = {name: [sample for sample in samples if name in sample.labels] for name in thresholds}
    observed = [name for name, found in labelled.items() if all(name in sample.second_observer for sample in found)]

    def compare(sample: Sample) -> dict[tuple[str, str], Tally | Miss]:
        photograph = sample.open()
        fov = photograph.fov.mask() if sample.fov is None else photograph.fitted(read_mask(sample.fov), sample.fov)
        prediction = predict(photograph)
        results: dict[tuple[str, str], Tally | Miss] = {}
        for name in filter(sample.labels.__contains__, thresholds):
            if isinstance(label := sample.labels[name], Point):
                results[name, "model"] = Miss.of(photograph, sample.patient, label, prediction.point(name))
                continue
            found, truth = {"model": prediction.probabilities(name)}, label.truth(photograph)
            if name in observed:
                found["second_observer"] = sample.second_observer[name].truth(photograph).mask
            for rater, values in found.items():
                cldice = "cldice" in target(name).scores
                results[name, rater] = tally(values, truth.mask, fov, thresholds[name], cldice, truth.unsure)
            if out:
                mask = found["model"] if found["model"].dtype == bool else found["model"] >= thresholds[name]
                write_png(out / "overlays" / name / f"{sample.name}.png", _errors(photograph, mask, truth))
        return results

    scores: dict[tuple[str, str], SegmentationScores] = defaultdict(SegmentationScores)
    misses: dict[str, list[Miss]] = defaultdict(list)
    with progress_bar() as bar:
        compared = bar.track(map_ahead(compare, samples), len(samples), description="Scoring")
        for sample, results in zip(samples, compared, strict=True):
            for (name, rater), result in results.items():
                if isinstance(result, Miss):
                    misses[name].append(result)
                else:
                    scores[name, rater].add(sample.name, result, sample.patient)

    structures: dict[str, dict[str, Any]] = {
        name: {"threshold": threshold, "images": len(labelled[name])} for name, threshold in thresholds.items()
    }
    for (name, rater), collected in scores.items():
        structures[name][rater] = {region: collected.report(region) for region in REGIONS}
    for name, found in misses.items():
        structures[name]["point"] = point_scores(found)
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
        evaluation.write(out)
    if out and scores:
        from fundus_core.evaluation import plots  # Matplotlib takes longer to load than a few images to score.

        lines = {name: found.histograms[0] for (name, _), found in scores.items() if found.ranked}
        dots = {
            f"{name}, {rater.replace('_', ' ')}": np.array(list(structures[name][rater]["fov"]["counts"].values()))
            for name, rater in scores
        }
        title = f"{dataset.name} {part}, split {dataset.split_title}: pooled inside the FOV at native size"
        plots.curves(out, title, lines, dots)
    return evaluation


def _errors(photograph: Photograph, mask: np.ndarray, truth: Truth) -> np.ndarray:
    picture = photograph.fov.crop(photograph.pixels, Fov.whole(photograph.pixels).box)
    false = mask & ~truth.mask if truth.unsure is None else mask & ~truth.mask & ~truth.unsure
    layers = [(FOUND, mask & truth.mask), (FALSE, false), (MISSED, truth.mask & ~mask)]
    return paint(thumbnail(picture, OVERLAY_SIZE) // 2, layers, 1)


def _text(protocol: Mapping[str, Any], structures: Mapping[str, Any]) -> str:
    blocks = [
        "{dataset}, split {split}: {images} {part} images at native size, with {fov} FOV masks.".format(**protocol)
    ]
    for name, result in structures.items():
        title = name if result["images"] == protocol["images"] else f"{name} ({result['images']} images)"
        if "point" in result:
            rows = estimate_rows("all", result["point"]["scores"], bounds=True)
            blocks.append(f"{title}; percentages are of the FOV's diameter\n{table(rows, score_points.HEADINGS)}")
        if not result["images"]:
            blocks.append(f"{name} is not scored, as none of these images has a label for it.")
        headings = {score: _HEADINGS[score] for score in (*target(name).scores, *_HEADINGS)}
        for region, model in result.get("model", {}).items():
            rows = estimate_rows("pooled", model["pooled"], bounds=True)
            rows |= estimate_rows("mean of images", model["per_image_mean"])
            if "second_observer" in result:
                rows |= estimate_rows("second observer, pooled", result["second_observer"][region]["pooled"])
            blocks.append(
                f"{title} {_REGION_NAMES[region]}, threshold {result['threshold']:.4g}\n{table(rows, headings)}"
            )
    return "\n\n".join(blocks)
