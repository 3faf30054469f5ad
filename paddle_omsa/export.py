"""`python -m paddle_omsa.export MODEL`: write a model folder's ONNX file."""

import os
import tempfile
from importlib.util import find_spec
from pathlib import Path

from fundus_core.cli import flags
from fundus_core.cli.command import run_command
from fundus_core.errors import UserError
from paddle_omsa.tuning import start_paddle


def export(model: str | Path) -> float:
    """Write model.onnx, checked against Paddle, and return their largest difference."""
    from fundus_core.console import native_logs_hidden
    from fundus_core.models.export import export_checked
    from fundus_core.models.folder import ModelFolder

    folder = ModelFolder.open(model, "paddle_omsa")
    if not find_spec("paddle2onnx"):
        raise UserError(
            "The export needs paddle2onnx, which works neither with Python 3.13 nor on Windows. "
            'Elsewhere, in the project\'s folder, run: pip install ".[paddle]"'
        )
    start_paddle()
    import paddle

    from paddle_omsa.network import PaddleNetwork, load_model

    class AsTheCoreSeesIt(paddle.nn.Layer):
        """(N, H, W, 3) → probabilities."""

        def __init__(self) -> None:
            super().__init__()
            self.layer = load_model(folder.path)

        def forward(self, image: paddle.Tensor) -> paddle.Tensor:
            return paddle.nn.functional.softmax(self.layer(image.transpose([0, 3, 1, 2])))

    def convert(path: Path) -> None:
        signature = [paddle.static.InputSpec([None, *folder.card.preprocessing.size, 3], "float32", "image")]
        with tempfile.TemporaryDirectory() as scratch, native_logs_hidden():
            import paddle2onnx

            traced = AsTheCoreSeesIt()
            traced.eval()
            paddle.jit.save(paddle.jit.to_static(traced, signature, full_graph=True), f"{scratch}/model")
            paddle2onnx.export(
                f"{scratch}/model.json", f"{scratch}/model.pdiparams", str(path), opset_version=17, optimize_tool="None"
            )

    return export_checked(folder, PaddleNetwork(load_model(folder.path)), convert)


def main(model: flags.Model) -> None:
    """Write a model folder's model.onnx, and check it against Paddle."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # A GPU's reduced precision would fail the check.
    export(model)


if __name__ == "__main__":
    run_command(main, "python -m paddle_omsa.export")
