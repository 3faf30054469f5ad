"""Training steps on JAX. Keras' own collect and reassign a thousand variables in Python at every step."""

from typing import Any

import jax
import keras
import numpy as np
from keras import ops


class JaxSteps:
    """Holds the arrays of a compiled model and of its optimiser from a step until `hand_back`."""

    def __init__(self, model: keras.Model) -> None:
        self._model = model
        self._variables = [model.trainable_variables, model.non_trainable_variables, model.optimizer.variables]
        self._state: list[list[jax.Array]] = []
        self._step = jax.jit(self._stateless_step, donate_argnums=0)
        self.device = "the CPU" if jax.default_backend() == "cpu" else str(jax.devices()[0].device_kind)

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
