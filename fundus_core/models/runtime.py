"""The inference runtime: OpenVINO executing a model's ONNX export."""

import os
import threading
from pathlib import Path

import numpy as np

from fundus_core.errors import UserError

# OpenVINO sends usage statistics unless this is set when it is first imported.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
import openvino

# A larger batch's feature maps no longer fit the processor's cache, which costs about 15%.
PIXELS_AT_ONCE = 256 * 256


class OnnxNetwork:
    """An ONNX file as a function from array to array, which any number of threads may call.

    Args:
        callers: How many threads will. The cores are divided among them, which is faster than sharing all.
    """

    def __init__(self, path: Path, callers: int = 1) -> None:
        core = openvino.Core()
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",  # The default is bfloat16 on processors that have it.
            "NUM_STREAMS": str(callers),
            "ENABLE_CPU_PINNING": "NO",
        }
        try:
            # From bytes, so that a file cannot name other files as its weights.
            self._model = core.compile_model(_with_own_constants(core.read_model(path.read_bytes())), "CPU", settings)
        except RuntimeError as error:
            raise UserError(f"{path} is damaged. Copy the model folder again, or export it again.") from error
        self._local = threading.local()

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        if not hasattr(self._local, "request"):
            self._local.request = self._model.create_infer_request()
        inputs, images = np.ascontiguousarray(inputs, np.float32), max(PIXELS_AT_ONCE // inputs[0, ..., 0].size, 1)
        parts = (inputs[start : start + images] for start in range(0, len(inputs), images))
        return np.concatenate([self._local.request.infer([part], share_inputs=True)[0] for part in parts])


def _with_own_constants(model: openvino.Model) -> openvino.Model:
    """Give each use of a constant its own copy.

    OpenVINO fuses a convolution with its bias, ReLU and BatchNorm only if nothing else uses that bias, and
    LMBF-Net's two passes share theirs.
    """
    for node in model.get_ops():
        if node.get_type_name() == "Constant":
            for use in list(node.output(0).get_target_inputs())[1:]:
                use.replace_source_output(openvino.op.Constant(node.data.copy()).output(0))
    return model
