"""Starting Keras quietly and at its best speed. What is particular to TensorFlow's runtime stays here."""

import os
from collections.abc import Callable
from pathlib import Path

from fundus_core.console import native_logs_hidden


def start_keras() -> None:
    """Call this before anything imports Keras. Variables that the user has set are left alone."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # TensorFlow leaves oneDNN off on x86 processors without AVX-512, where it trains much faster too.
    # See `KerasNetwork` for what it does to inference there.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    with native_logs_hidden():
        import keras

        if keras.backend.backend() == "tensorflow":
            import tensorflow as tf

            tf.get_logger().setLevel("ERROR")
            tf.config.list_logical_devices()  # Looking for GPUs is the noisy part.


def load_network(model: Path) -> Callable[..., object]:
    """A model folder's network in Keras. The core calls this by name for a folder that has no export."""
    start_keras()
    from keras_lmbf.learner import KerasNetwork, load_model

    return KerasNetwork(load_model(model))
