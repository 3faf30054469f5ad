"""Starting Keras quietly and at its best speed. What is particular to TensorFlow's runtime stays here."""

import os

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
