"""`python -m keras_lmbf.export MODEL`: write a model folder's ONNX file."""

import os
from pathlib import Path

from fundus_core.cli import flags
from fundus_core.cli.command import run_command


def export(model: str | Path) -> float:
    """Write model.onnx, checked against Keras, and return their largest difference. Needs the TensorFlow backend."""
    from fundus_core.console import native_logs_hidden
    from fundus_core.models.export import export_checked
    from fundus_core.models.folder import ModelFolder
    from keras_lmbf.tuning import start_keras

    folder = ModelFolder.open(model, "keras_lmbf")
    start_keras()
    import tensorflow as tf
    import tf2onnx

    from keras_lmbf.learner import KerasNetwork, load_model

    network = load_model(folder.path)

    def convert(path: Path) -> None:
        signature = [tf.TensorSpec((None, None, None, 3), tf.float32, name="image")]
        function = tf.function(lambda image: network(image, training=False), input_signature=signature)
        with native_logs_hidden():
            tf2onnx.convert.from_function(function, signature, opset=17, output_path=str(path))

    return export_checked(folder, KerasNetwork(network), convert)


def main(model: flags.Model) -> None:
    """Write a model folder's model.onnx, and check it against Keras."""
    os.environ["KERAS_BACKEND"] = "tensorflow"  # The converter reads TensorFlow graphs, whichever backend trained.
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # A GPU's reduced precision would fail the check.
    export(model)


if __name__ == "__main__":
    run_command(main, "python -m keras_lmbf.export")
