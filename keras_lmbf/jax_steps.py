"""Training steps on JAX. Keras' own reassign every weight at every step, which takes longer than a GPU's work."""

from functools import partial
from typing import Any

import jax
import keras
import numpy as np
from keras import KerasTensor, ops
from keras.layers import DepthwiseConv2D

MOST_DENSE_CHANNELS = 64


class JaxSteps:
    """Holds the arrays of a compiled model and of its optimiser from a step until `hand_back`."""

    def __init__(self, model: keras.Model) -> None:
        self._model = model
        self._variables = [model.trainable_variables, model.non_trainable_variables, model.optimizer.variables]
        self._state: list[list[jax.Array]] = []
        self._step = jax.jit(self._stateless_step, donate_argnums=0)
        self.device = "the CPU" if jax.default_backend() == "cpu" else str(jax.devices()[0].device_kind)
        if jax.default_backend() == "gpu":
            make_depthwise_dense(model)

    def train_on_batch(self, inputs: np.ndarray, targets: np.ndarray, learning_rate: float) -> float:
        state = self._state or [[variable.value for variable in group] for group in self._variables]
        loss, self._state = self._step(state, inputs, targets, np.float32(learning_rate))
        return float(loss)

    def hand_back(self) -> None:
        """Call this before anything reads or writes the variables."""
        for group, arrays in zip(self._variables, self._state, strict=False):
            for variable, array in zip(group, arrays, strict=True):
                variable.assign(array)
        self._state = []

    def _stateless_step(self, state: Any, inputs: jax.Array, targets: jax.Array, learning_rate: jax.Array) -> Any:
        (trainable, others, slots), optimiser = state, self._model.optimizer
        pairs = zip(optimiser.variables, slots, strict=True)
        slots = [learning_rate if variable is optimiser.learning_rate else slot for variable, slot in pairs]
        metrics = [ops.zeros(variable.shape, variable.dtype) for variable in self._model.metrics_variables]
        logs, (*state, _) = self._model.train_step((trainable, others, slots, metrics), (inputs, targets))
        return logs["loss"], state


def make_depthwise_dense(model: keras.Model) -> None:
    """Compute narrow depthwise layers as full convolutions with diagonal kernels, whose gradients a GPU has sooner."""
    for layer in model.layers:
        if isinstance(layer, DepthwiseConv2D) and layer.kernel.shape[2] <= MOST_DENSE_CHANNELS:
            layer.call = partial(_dense_call, layer)


def _dense_call(layer: DepthwiseConv2D, inputs: KerasTensor) -> KerasTensor:
    outputs = ops.conv(inputs, layer.kernel * ops.eye(layer.kernel.shape[2]), layer.strides, layer.padding)
    return layer.activation(outputs + layer.bias if layer.use_bias else outputs)
