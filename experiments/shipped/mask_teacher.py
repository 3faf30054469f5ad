"""The segmenters' teacher: a U-Net whose ResNet-34 starts from ImageNet's weights. It is too slow to ship."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from experiments.shipped.stage import train_stage
from fundus_core.models.folder import CARD, WEIGHTS, ModelFolder, write_arrays
from fundus_core.models.prediction import Predictor
from fundus_core.parallel import WORKERS
from fundus_core.training.arguments import TrainerArguments
from fundus_core.training.origin import Origin
from fundus_core.training.plan import Plan
from fundus_core.training.recipes import SegmentationRecipe
from fundus_core.training.sources import Source
from keras_lmbf.presets import Preset
from keras_lmbf.tuning import start_keras

NAME = "timm/resnet34.a1_in1k"
PRESET = Preset("resnet_unet", "resnet_unet", stem=64, stride=2)
# The pretrained kernels are ten times the size of new ones, so one rate changes them ten times as slowly.
LEARNING_RATE, WEIGHT_DECAY = 0.002, 0.05
_LAYERS = {"a": ("conv1", "bn1"), "b": ("conv2", "bn2"), "shortcut": ("downsample.0", "downsample.1")}
_ARRAYS = {"gamma": "weight", "beta": "bias", "moving_mean": "running_mean", "moving_variance": "running_var"}


def train_teacher(
    out: Path, sources: Sequence[Source], classes: tuple[str, ...], student: SegmentationRecipe, steps: int
) -> ModelFolder:
    """Into `out`/teacher, on batches such as its `student` gets."""
    recipe = replace(student, learning_rate=LEARNING_RATE, weight_decay=WEIGHT_DECAY, steps=steps, validations=1)
    if not ((start := out / "imagenet") / CARD).exists():
        start_keras()
        from keras_lmbf.learner import KerasLearner

        card = Plan.of("keras_lmbf", TrainerArguments(out=start), Origin(), sources, classes, PRESET, recipe).card
        weights = dict(KerasLearner(card).weights())
        write_arrays(start / WEIGHTS, weights | _pretrained(list(weights)))
        card.write(start / CARD)
    return train_stage(out / "teacher", sources, classes, PRESET, recipe, ModelFolder.open(start))


def labeller(teacher: ModelFolder) -> Predictor:
    """It gives its probabilities as they are, since a few validation images say little about other cameras."""
    predictor = Predictor.open(teacher, WORKERS)
    return replace(predictor, card=replace(predictor.card, thresholds=dict.fromkeys(predictor.card.classes, 0.5)))


def _pretrained(paths: Sequence[str]) -> dict[str, np.ndarray]:
    """Those of the weights that belong to the encoder, such as `encoder1_0_a_bn/gamma`."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    theirs = load_file(hf_hub_download(NAME, "model.safetensors"))

    def weight(path: str) -> np.ndarray:
        layer, array = path.split("/")
        block, (convolution, norm) = "", _LAYERS["a"]
        if layer.startswith("encoder"):
            stage, place, kind = layer.removeprefix("encoder").split("_")[:3]
            block, (convolution, norm) = f"layer{int(stage) + 1}.{place}.", _LAYERS[kind]
        if array == "kernel":
            return np.asarray(theirs[f"{block}{convolution}.weight"].transpose(2, 3, 1, 0))
        return np.asarray(theirs[f"{block}{norm}.{_ARRAYS[array]}"])

    return {path: weight(path) for path in paths if path.startswith(("stem", "encoder"))}
