"""Keras' side of the core's training run, and loading what it trained."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import keras
import numpy as np

from fundus_core.models.card import Card
from fundus_core.models.folder import Arrays, ModelFolder, check_fit
from fundus_core.training.interfaces import Batch, Learner
from fundus_core.training.recipes import SegmentationRecipe
from keras_lmbf.losses import LOSSES, UNLABELLED
from keras_lmbf.model import build
from keras_lmbf.optimisers import optimiser_for
from keras_lmbf.presets import Preset


class KerasNetwork:
    """A Keras model as a function from array to array."""

    def __init__(self, model: keras.Model) -> None:
        self.model = model

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        # For a batch of one, TensorFlow hands oneDNN the kernels in a layout for which, without AVX-512, it has
        # only its reference convolution, hundreds of times slower. So a lone image goes in twice.
        batch = np.concatenate([inputs, inputs]) if len(inputs) == 1 else inputs
        return np.asarray(self.model.predict_on_batch(batch)[: len(inputs)])


def load_model(model: str | Path) -> keras.Model:
    """The Keras model of a model folder or a shipped model, with its trained weights."""
    folder = ModelFolder.open(model, "keras_lmbf")
    network = build(folder.card.preset_as(Preset), len(folder.card.classes))
    _assign(network, folder.weights())
    return network


class KerasLearner(Learner):
    def __init__(self, card: Card) -> None:
        recipe = card.recipe_as(SegmentationRecipe)
        keras.utils.set_random_seed(card.seed)
        self._mirror = None
        on_tensorflow = keras.backend.backend() == "tensorflow"
        if on_tensorflow:
            from keras_lmbf.fused import fuse_batch_norms
            from keras_lmbf.mirrored import mirror_if_several_devices

            self._mirror = mirror_if_several_devices(recipe.batch)
        with self._mirror.strategy.scope() if self._mirror else nullcontext():
            self._mixed = recipe.bfloat16 and on_tensorflow and not self._mirror and _processor_has_bfloat16()
            with _in_bfloat16() if self._mixed else nullcontext():
                self.model = build(card.preset_as(Preset), len(card.classes), recipe.prior)
            if recipe.frozen_batch_norm:
                _freeze_batch_norms(self.model)
            elif on_tensorflow:
                fuse_batch_norms(self.model)
            self._optimiser = optimiser_for(recipe)
            self.model.compile(self._optimiser, LOSSES[recipe.loss])
            self._optimiser.build(self.model.trainable_variables)
        # Scores and thresholds must be those of the export, which computes in float32.
        self._exact = build(card.preset_as(Preset), len(card.classes)) if self._mixed else self.model
        self._exact_is_current = False
        self._jax = None
        if keras.backend.backend() == "jax":
            from keras_lmbf.jax_steps import JaxSteps

            self._jax = JaxSteps(self.model)

    def train_on_batch(self, batch: Batch, learning_rate: float) -> float:
        inputs, targets = batch.inputs, np.where(batch.weights, batch.targets, np.float32(UNLABELLED))
        if self._jax:
            return self._jax.train_on_batch(inputs, targets, learning_rate)
        self._optimiser.learning_rate = learning_rate
        self.model.reset_metrics()
        self._exact_is_current = False
        if self._mirror:
            return self._mirror.train_on_batch(self.model, inputs, targets)
        return float(self.model.train_on_batch(inputs, targets))

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        self._update_variables()
        if self._mixed and not self._exact_is_current:
            _assign(self._exact, self.weights())
            self._exact_is_current = True
        return KerasNetwork(self._exact)(inputs)

    def weights(self) -> Arrays:
        self._update_variables()
        return {variable.path: np.array(variable.numpy()) for variable in self.model.weights}

    def set_weights(self, weights: Arrays) -> None:
        self._update_variables()
        _assign(self.model, weights)
        self._exact_is_current = False

    def optimiser_state(self) -> Arrays:
        self._update_variables()
        return {str(i): np.array(variable.numpy()) for i, variable in enumerate(self._optimiser.variables)}

    def set_optimiser_state(self, state: Arrays) -> None:
        self._update_variables()
        self._optimiser.set_weights([state[str(i)] for i in range(len(state))])

    def versions(self) -> dict[str, str]:
        backend = keras.backend.backend()
        return {"keras": keras.__version__, backend: __import__(backend).__version__}

    def device(self) -> str:
        if keras.backend.backend() == "tensorflow":
            from keras_lmbf.mirrored import describe_devices

            return describe_devices() + ", in bfloat16" * self._mixed
        return self._jax.device if self._jax else ", ".join(keras.distribution.list_devices()).upper()

    def output_layer(self) -> set[str]:
        return {variable.path for variable in self.model.get_layer("logits").weights}

    def _update_variables(self) -> None:
        if self._jax:
            self._jax.hand_back()


def _freeze_batch_norms(model: keras.Model) -> None:
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = False


def _processor_has_bfloat16() -> bool:
    """False where a GPU trains."""
    import tensorflow as tf

    from fundus_core.models.runtime import has_bfloat16

    return not tf.config.get_visible_devices("GPU") and has_bfloat16()


@contextmanager
def _in_bfloat16() -> Iterator[None]:
    """For the layers that are made meanwhile."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def _assign(model: keras.Model, weights: Arrays) -> None:
    check_fit(weights, {variable.path: tuple(variable.shape) for variable in model.weights})
    for variable in model.weights:
        variable.assign(weights[variable.path])
