"""Starting Keras quietly and at its best speed. What is particular to TensorFlow's runtime stays here."""

import os
from contextlib import AbstractContextManager, nullcontext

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
            tf.config.list_physical_devices()  # Looking for GPUs is the noisy part.


def on_all_gpus() -> AbstractContextManager[object]:
    """Models made inside this train on every GPU that TensorFlow sees."""
    import keras

    if keras.backend.backend() != "tensorflow":
        return nullcontext()
    import tensorflow as tf

    # A user may split the CPU into several logical devices, to try this path without GPUs.
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return (
        tf.distribute.MirroredStrategy([device.name for device in devices]).scope()
        if len(devices) > 1
        else nullcontext()
    )
