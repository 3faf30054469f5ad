"""Evaluating a segmentation model."""

from fundus_core.console import say
from fundus_core.evaluation.report import Evaluation
from fundus_core.evaluation.score_masks import score_structures
from fundus_core.evaluation.setup import EvaluationSetup
from fundus_core.models.prediction import Predictor
from fundus_core.parallel import WORKERS, map_ahead


def evaluate_segmenter(setup: EvaluationSetup, tta: bool = False) -> Evaluation:
    """Score the model as `fundus analyze` runs it."""
    card, dataset = setup.folder.card, setup.dataset
    samples = dataset.labelled(setup.part, card.classes)
    setup.refuse_seen(samples, list(map_ahead(lambda sample: dataset.identity_of(sample.open()), samples)))
    predictor = Predictor.open(setup.folder, WORKERS)
    evaluation = score_structures(
        dataset,
        setup.part,
        card.thresholds,
        lambda photograph: predictor.segment(photograph.pixels, photograph.fov, tta),
        setup.source | {"tta": tta},
        setup.out,
    )
    say(f"Wrote metrics.json, curves and overlays (green: found, magenta: false, blue: missed) to {setup.out}.")
    return evaluation
