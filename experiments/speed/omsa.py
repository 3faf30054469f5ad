"""`python -m experiments.speed.omsa MODEL --data ODIR`: OMSA-FENet's speed against Paddle's defaults."""

import warnings
from pathlib import Path

import numpy as np

from experiments.provenance import RESULTS, write_result
from experiments.speed.timing import UNUSED_FOLDER, in_new_process, time_training, timed
from fundus_core.cli.command import run_command
from fundus_core.datasets.classifier_input import classifier_input
from fundus_core.datasets.registry import load_dataset
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Predictor
from paddle_omsa.train import Arguments, plan_for
from paddle_omsa.tuning import start_paddle

IMAGES = 16

warnings.filterwarnings("ignore", module=r"paddle\.")  # The runs with its defaults skip `start_paddle`.


def training(model: str, data: Path, ours: bool, steps: int) -> dict[str, float]:
    if ours:
        start_paddle()
    from paddle_omsa.learner import PaddleLearner

    plan = plan_for(Arguments("folder", data, UNUSED_FOLDER, init=model, steps=steps + 1))
    return time_training(plan, PaddleLearner(plan.card))


def inference(model: str, pixels: np.ndarray, ours: bool) -> tuple[float, np.ndarray]:
    folder = ModelFolder.open(model)
    if ours:
        predictor = Predictor.open(folder)
    else:
        from paddle_omsa.network import PaddleNetwork, load_model

        predictor = Predictor(folder.card, PaddleNetwork(load_model(model)))
    return timed(lambda: predictor.classify_prepared(pixels))


def main(model: str, data: Path = Path("data/ODIR"), steps: int = 40) -> None:
    """Time the training and inference of MODEL's network, at its working scale, on a `folder` data set."""
    card = ModelFolder.open(model, "paddle_omsa").card
    samples = load_dataset("folder", data).train[:IMAGES]
    pixels = np.stack([classifier_input(sample, sample.open(), card.preprocessing) for sample in samples])
    (eager, expected), (exported, outputs) = (in_new_process(inference, model, pixels, ours) for ours in (False, True))
    default, tuned = (in_new_process(training, model, data, ours, steps) for ours in (False, True))
    content = {
        "preset": card.preset["name"],
        "size": card.preprocessing.size[0],
        "inference": {
            "eager_seconds_per_image": eager / len(pixels),
            "our_seconds_per_image": exported / len(pixels),
            "speed_up": eager / exported,
            "largest_difference": float(np.abs(outputs - expected).max()),
        },
        "training": {
            "default": default,
            "ours": tuned,
            "speed_up": default["seconds_per_step"] / tuned["seconds_per_step"],
        },
    }
    command = f"python -m experiments.speed.omsa MODEL --data ODIR --steps {steps}"
    write_result(RESULTS / f"speed_omsa_{card.preset['name']}.json", command, content)


if __name__ == "__main__":
    run_command(main, "python -m experiments.speed.omsa")
