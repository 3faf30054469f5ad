"""`python -m experiments.speed.lmbf --data DRIVE`: LMBF-Net's training and inference against TensorFlow's defaults."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from experiments.provenance import RESULTS, write_result
from experiments.speed.timing import UNUSED_FOLDER, in_new_process, peak_megabytes, time_training, timed
from fundus_core.cli.command import run_command
from fundus_core.datasets.registry import load_dataset
from fundus_core.files.images import read_image
from fundus_core.imaging.preprocessing import prepare
from fundus_core.imaging.tiling import predict_tiled
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Predictor
from fundus_core.parallel import WORKERS, map_ahead
from keras_lmbf.train import Arguments, plan_for
from keras_lmbf.tuning import start_keras

STEPS, IMAGES = 30, 4


def _apply(settings: str) -> None:
    """`onednn_off` is what TensorFlow's default is on processors without AVX-512."""
    if settings == "ours":
        start_keras()
    elif settings == "onednn_off":
        os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"


def training(data: Path, settings: str) -> dict[str, float]:
    _apply(settings)
    from keras_lmbf.learner import KerasLearner

    plan = plan_for(Arguments("drive", data, UNUSED_FOLDER, steps=STEPS + 1))
    return time_training(plan, KerasLearner(plan.card))


def keras_inference(model: str, images: list[np.ndarray], settings: str) -> tuple[float, float, list[np.ndarray]]:
    """Seconds for `predict` on one batch of whole images, and on `analyze`'s tiles; and the latter's outputs."""
    _apply(settings)
    from keras_lmbf.learner import load_model

    predict, tile = partial(load_model(model).predict, verbose=0), ModelFolder.open(model).card.tile or 0
    whole, _ = timed(lambda: predict(np.stack(images)))
    return whole, *timed(lambda: [predict_tiled(predict, image, tile) for image in images])


def our_inference(model: str, images: list[np.ndarray]) -> tuple[float, list[np.ndarray], int]:
    predictor = Predictor.open(ModelFolder.open(model), WORKERS)
    tile = predictor.card.tile or 0
    return *timed(
        lambda: list(map_ahead(lambda image: predict_tiled(predictor.network, image, tile), images))
    ), peak_megabytes()


def main(data: Path = Path("data/DRIVE"), model: str = "vessels") -> None:
    """Time the `paper` preset's training on DRIVE, and MODEL's inference on prepared DRIVE images."""
    card = ModelFolder.open(model, "keras_lmbf").card
    settings = replace(card.preprocessing, region="fov_box")  # One shape.
    samples = load_dataset("drive", data, structures=["vessels"]).train[:IMAGES]
    images = [prepare(read_image(sample.image), settings)[0] for sample in samples]
    seconds, outputs, memory = in_new_process(our_inference, model, images)
    inference: dict[str, Any] = {"preset": card.preset["name"], "size": settings.size[0]}
    inference["ours"] = {"seconds_per_image": seconds / IMAGES, "peak_mb": memory}
    for name in ("default", "onednn_off"):
        whole, tiled, expected = in_new_process(keras_inference, model, images, name)
        inference[f"keras_{name}"] = {
            "seconds_per_image": {"same_tiles": tiled / IMAGES, "whole_images": whole / IMAGES},
            "our_speed_up": {"same_tiles": tiled / seconds, "whole_images": whole / seconds},
            "largest_difference": float(np.abs(np.subtract(outputs, expected)).max()),
        }
    steps = {name: in_new_process(training, data, name) for name in ("default", "onednn_off", "ours")}
    speed_ups = {name: timing["seconds_per_step"] / steps["ours"]["seconds_per_step"] for name, timing in steps.items()}
    content = {"inference": inference, "training": steps, "training_speed_up_over": speed_ups}
    write_result(RESULTS / "speed_lmbf.json", "python -m experiments.speed.lmbf --data DRIVE --model MODEL", content)


if __name__ == "__main__":
    run_command(main, "python -m experiments.speed.lmbf")
