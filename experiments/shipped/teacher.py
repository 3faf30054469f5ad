"""DINOv2-small as a teacher: its frozen features, and a logistic regression on them. It is too slow to ship."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fundus_core.console import progress_bar
from fundus_core.datasets.labels import Photograph, Truth
from fundus_core.datasets.samples import Sample
from fundus_core.files.hashes import content_hash
from fundus_core.imaging.preprocessing import prepare
from fundus_core.imaging.settings import Preprocessing
from fundus_core.models.folder import read_arrays, write_arrays
from fundus_core.parallel import map_ahead
from fundus_core.targets import CLASSIFICATION
from keras_lmbf.tuning import start_keras

if TYPE_CHECKING:
    import keras

NAME = "facebook/dinov2-small"
FEATURES = "teacher-features.npz"
INPUT = Preprocessing("fov_box", (224, 224), "unit")
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BATCH, PATCH = 8, 14


@dataclass(frozen=True, eq=False)
class Probabilities:
    """A label of soft classes."""

    values: np.ndarray

    def truth(self, photograph: Photograph) -> Truth:
        return Truth(self.values.astype(np.float32))

    def fingerprint(self) -> object:
        return self.values.round(1).tolist()


def with_probabilities(samples: Sequence[Sample], probabilities: np.ndarray) -> list[Sample]:
    pairs = zip(samples, probabilities, strict=True)
    return [replace(sample, labels={CLASSIFICATION: Probabilities(row)}, class_index=None) for sample, row in pairs]


def features(samples: Sequence[Sample], kept: Path) -> np.ndarray:
    """(samples, 768): the class token and the mean of the others. The file `kept` saves computing them twice."""
    known = read_arrays(kept) if kept.exists() else {}
    keys = [content_hash(sample.image) for sample in samples]
    if missing := {key: sample for key, sample in zip(keys, samples, strict=True) if key not in known}:
        inputs = map_ahead(_prepared, missing.values(), 1)
        found: list[np.ndarray] = []
        with progress_bar() as bar:
            for batch in bar.track(
                iter(lambda: list(islice(inputs, BATCH)), []), len(missing) / BATCH, description=NAME
            ):
                tokens = _network().predict_on_batch(np.array(batch, np.float32))
                found.extend(np.hstack([tokens[:, 0], tokens[:, 1:].mean(axis=1)]))
        known |= dict(zip(missing, found, strict=True))
        write_arrays(kept, known)
    return np.array([known[key] for key in keys])


def probe(inputs: np.ndarray, labels: ArrayLike, weights: ArrayLike, penalty: float) -> Any:
    model = make_pipeline(StandardScaler(), LogisticRegression(alpha=penalty, max_iter=1000))
    return model.fit(inputs, labels, logisticregression__sample_weight=weights)


def _prepared(sample: Sample) -> np.ndarray:
    return np.asarray((prepare(sample.open().pixels, INPUT)[0] - IMAGENET_MEAN) / IMAGENET_DEVIATION)


@cache
def _network() -> "keras.Model":
    """A ViT-S/14 (Oquab et al. 2023): (N, 224, 224, 3) → tokens (N, 257, 384)."""
    start_keras()
    import keras
    from huggingface_hub import hf_hub_download
    from keras import ops
    from safetensors.numpy import load_file

    weights = load_file(hf_hub_download(NAME, "model.safetensors"))

    def linear(x: Any, name: str) -> Any:
        return ops.matmul(x, weights[f"{name}.weight"].reshape(-1, x.shape[-1]).T) + weights[f"{name}.bias"]

    def norm(x: Any, name: str) -> Any:
        return ops.layer_normalization(x, weights[f"{name}.weight"], weights[f"{name}.bias"], epsilon=1e-6)

    images, grid = keras.Input((*INPUT.size, 3)), INPUT.size[0] // PATCH
    patches = ops.transpose(ops.reshape(images, (-1, grid, PATCH, grid, PATCH, 3)), (0, 1, 3, 5, 2, 4))
    x = linear(ops.reshape(patches, (-1, grid**2, 3 * PATCH**2)), "embeddings.patch_embeddings.projection")
    places = weights["embeddings.position_embeddings"][0]
    maps = places[1:].T.reshape(-1, 37, 37).copy()
    resized = np.dstack([cv2.resize(channel, (grid, grid), interpolation=cv2.INTER_CUBIC) for channel in maps])
    first = weights["embeddings.cls_token"][0] + places[:1]
    x = ops.pad(x, ((0, 0), (1, 0), (0, 0))) + np.vstack([first, resized.reshape(grid**2, -1)])
    for block in (f"encoder.layer.{i}" for i in range(12)):
        normed = norm(x, f"{block}.norm1")
        heads = (linear(normed, f"{block}.attention.attention.{name}") for name in ("query", "key", "value"))
        attended = ops.dot_product_attention(*(ops.reshape(head, (-1, x.shape[1], 6, 64)) for head in heads))
        merged = ops.reshape(attended, (-1, *x.shape[1:]))
        x += linear(merged, f"{block}.attention.output.dense") * weights[f"{block}.layer_scale1.lambda1"]
        hidden = ops.gelu(linear(norm(x, f"{block}.norm2"), f"{block}.mlp.fc1"), approximate=False)
        x += linear(hidden, f"{block}.mlp.fc2") * weights[f"{block}.layer_scale2.lambda1"]
    return keras.Model(images, norm(x, "layernorm"))
