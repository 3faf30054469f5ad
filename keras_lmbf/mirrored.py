"""Training on several GPUs of one machine, through TensorFlow's MirroredStrategy."""

import shutil

import keras
import numpy as np
import tensorflow as tf

from fundus_core.errors import UserError


class Mirror:
    """Gives each device its share of a batch. Keras' own `train_on_batch` would give each the whole of it."""

    def __init__(self, devices: list[str]) -> None:
        self.strategy = tf.distribute.MirroredStrategy(devices)
        self._step = tf.function(lambda model, shares: self.strategy.run(model.train_step, (shares,)))

    def train_on_batch(self, model: keras.Model, inputs: np.ndarray, targets: np.ndarray) -> float:
        def share(replica: tf.distribute.experimental.ValueContext) -> tuple[tf.Tensor, tf.Tensor]:
            devices = replica.num_replicas_in_sync  # A batch of wide patches may have fewer, which then repeat.
            own = np.arange(replica.replica_id_in_sync_group, max(len(inputs), devices), devices) % len(inputs)
            return tf.constant(inputs[own]), tf.constant(targets[own])

        self._step(model, self.strategy.experimental_distribute_values_from_function(share))
        return float(model.get_metrics_result()["loss"])


def mirror_if_several_devices(batch: int) -> Mirror | None:
    """A CPU that the user has split into logical devices counts too, which tries this path without GPUs."""
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(devices) == 1:
        return None
    if batch < len(devices):
        raise UserError(f"A batch of {batch} cannot be shared by {len(devices)} devices. Raise --batch.")
    return Mirror([device.name for device in devices])


def describe_devices() -> str:
    gpus = tf.config.get_visible_devices("GPU")
    if gpus:
        return " and ".join(tf.config.experimental.get_device_details(gpu).get("device_name", "a GPU") for gpu in gpus)
    count = len(tf.config.list_logical_devices("CPU"))
    # TensorFlow's own warning is among the logs that `start_keras` hides.
    hint = ' (to use your GPU, run: pip install ".[gpu]")' if shutil.which("nvidia-smi") else ""
    return f"the CPU{f' as {count} devices' if count > 1 else ''}{hint}"
