"""`python -m experiments.speed.lmbf --data DRIVE`: LMBF-Net's training and inference against TensorFlow's defaults."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from experiments.provenance import RESULTS, write_result
from experiments.speed.timing import in_new_process, peak_megabytes, time_training, timed
from fundus_core.cli.command import run_command
from fundus_core.datasets.registry import load_dataset
from fundus_core.files.images import read_image
from fundus_core.imaging.preprocessing import prepare
from fundus_core.imaging.tiling import predict_tiled
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Predictor
from fundus_core.parallel import WORKERS, map_ahead
from keras_lmbf.presets import PRESETS
from keras_lmbf.recipes import recipe_for
from keras_lmbf.tuning import start_keras

STEPS, IMAGES = 40, 4


def training(data: Path, settings: str) -> dict[str, float]:
    """`onednn_off` is what TensorFlow's default is on processors without AVX-512."""
    if settings == "ours":
        start_keras()
    elif settings == "onednn_off":
        os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
    from keras_lmbf.learner import KerasLearner

    drive, recipe = load_dataset("drive", data, structures=["vessels"]), recipe_for("tuned", "vessels", "drive")
    return time_training("keras_lmbf", "vessels", drive, PRESETS["paper"], recipe, KerasLearner, STEPS)


def keras_inference(model: str, images: list[np.ndarray]) -> tuple[float, list[np.ndarray]]:
    """Seconds for plain `predict` on whole images, and its outputs on `analyze`'s tiles."""
    from keras_lmbf.learner import KerasNetwork, load_model

    network, tile = load_model(model), ModelFolder.open(model).card.tile or 0
    batch = np.stack(images)
    seconds, _ = timed(lambda: network.predict(batch, verbose=0))
    return seconds, [predict_tiled(KerasNetwork(network), image, tile) for image in images]


def our_inference(model: str, images: list[np.ndarray]) -> tuple[float, list[np.ndarray], int]:
    predictor = Predictor.from_export(ModelFolder.open(model), WORKERS)
    tile = predictor.card.tile or 0
    return *timed(
        lambda: list(map_ahead(lambda image: predict_tiled(predictor.network, image, tile), images))
    ), peak_megabytes()


def main(data: Path = Path("data/DRIVE"), model: str = "vessels") -> None:
    """Time the `paper` preset's training on DRIVE, and MODEL's inference on prepared DRIVE images."""
    settings = replace(ModelFolder.open(model, "keras_lmbf").card.preprocessing, region="fov_box")  # One shape.
    samples = load_dataset("drive", data, structures=["vessels"]).train[:IMAGES]
    images = [prepare(read_image(sample.image), settings)[0] for sample in samples]
    keras_seconds, expected = in_new_process(keras_inference, model, images)
    our_seconds, outputs, memory = in_new_process(our_inference, model, images)
    inference = {
        "keras_predict_seconds_per_image": keras_seconds / IMAGES,
        "our_seconds_per_image": our_seconds / IMAGES,
        "speed_up": keras_seconds / our_seconds,
        "largest_difference": max(float(np.abs(a - b).max()) for a, b in zip(outputs, expected, strict=True)),
        "peak_mb": memory,
    }
    steps = {name: in_new_process(training, data, name) for name in ("default", "onednn_off", "ours")}
    speed_ups = {name: timing["seconds_per_step"] / steps["ours"]["seconds_per_step"] for name, timing in steps.items()}
    content = {"inference": inference, "training": steps, "training_speed_up_over": speed_ups}
    write_result(RESULTS / "speed_lmbf.json", "python -m experiments.speed.lmbf --data DRIVE", content)


if __name__ == "__main__":
    run_command(main, "python -m experiments.speed.lmbf")
