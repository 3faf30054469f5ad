"""Evaluating a segmentation model."""

import threading
from collections.abc import Callable

import numpy as np

from fundus_core.console import say
from fundus_core.datasets.samples import Sample
from fundus_core.evaluation.exam import Exam
from fundus_core.evaluation.report import Evaluation
from fundus_core.evaluation.segmentation import score_segmentation
from fundus_core.files.hashes import pixel_hash
from fundus_core.files.images import read_image
from fundus_core.imaging.fov import Fov
from fundus_core.imaging.tiling import Network
from fundus_core.models.prediction import Predictor
from fundus_core.parallel import WORKERS, map_ahead


def evaluate_segmenter(exam: Exam, framework_network: Callable[[], Network], tta: bool = False) -> Evaluation:
    """Score the export, as `fundus analyze` runs it. `framework_network` is called only if there is none."""
    card = exam.folder.card
    samples = exam.dataset.labelled(exam.part, card.classes)
    exam.refuse_seen(samples, list(map_ahead(lambda sample: pixel_hash(read_image(sample.image)), samples)))
    if exam.folder.exported:
        predictor = Predictor.from_export(exam.folder, WORKERS)
    else:
        predictor = Predictor(card, _one_caller_at_a_time(framework_network()))

    def predict(sample: Sample, image: np.ndarray, fov: Fov) -> Callable[[str], np.ndarray]:
        return predictor.segment(image, fov, tta).probabilities

    evaluation = score_segmentation(
        exam.dataset, exam.part, card.thresholds, predict, exam.source | {"tta": tta}, exam.out
    )
    say(f"Wrote metrics.json, curves and overlays (green: found, magenta: false, blue: missed) to {exam.out}.")
    return evaluation


def _one_caller_at_a_time(network: Network) -> Network:
    lock = threading.Lock()

    def call(inputs: np.ndarray) -> np.ndarray:
        with lock:
            return network(inputs)

    return call
