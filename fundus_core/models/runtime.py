"""The inference runtime: OpenVINO executing a model's ONNX export."""

import os
import re
import threading
from collections import Counter
from functools import lru_cache, partial

import numpy as np

from fundus_core.errors import UserError

# OpenVINO sends usage statistics unless this is set when it is first imported.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
import openvino

# A larger batch's feature maps no longer fit the processor's cache, which costs about 15%.
PIXELS_AT_ONCE = 256 * 256
# A network compiled for one shape runs a fifth faster. Tiling leaves a camera's photographs only a few shapes.
# Each one that is kept holds about 35 MB.
SHAPES_KEPT = 4


def parse_export(export: bytes) -> openvino.Model:
    # A tensor may name any file as its data, under the key "location", and OpenVINO would load it.
    if re.search(rb"[\x00\x08]location", export):
        raise UserError("This model.onnx refers to other files, which no export of ours does. Export the model again.")
    try:
        return openvino.Core().read_model(export)
    except RuntimeError as error:
        raise UserError("This model.onnx is damaged. Copy the model folder again, or export it again.") from error


def has_bfloat16() -> bool:
    """Whether this processor has instructions for it."""
    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


class OnnxNetwork:
    """An ONNX file's content as a function from array to array, which any number of threads may call.

    Args:
        callers: How many threads will. The cores are divided among them, which is faster than sharing all.
        bfloat16: Whether to compute in it, if the processor has instructions for it.
    """

    def __init__(self, export: bytes, callers: int = 1, bfloat16: bool = False) -> None:
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if bfloat16 and has_bfloat16() else "f32",
            "NUM_STREAMS": str(callers),
            "ENABLE_CPU_PINNING": "NO",
        }
        model = _with_own_constants(parse_export(export))
        self._compiled = lru_cache(SHAPES_KEPT)(partial(_Compiled, model, settings))
        self._compiling, self._has_run = threading.Lock(), False
        self._users: Counter[_Compiled] = Counter()

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        inputs, images = np.ascontiguousarray(inputs, np.float32), max(PIXELS_AT_ONCE // inputs[0, ..., 0].size, 1)
        outputs = [self._run(inputs[start : start + images]) for start in range(0, len(inputs), images)]
        return np.concatenate(outputs) if len(outputs) > 1 else outputs[0]

    def _run(self, inputs: np.ndarray) -> np.ndarray:
        with self._compiling:
            compiled = self._compiled(inputs.shape)
            # Each shape holds its own feature maps, hundreds of megabytes for a large one, until they are released.
            for idle in [other for other, users in self._users.items() if not users and other is not compiled]:
                idle.model.release_memory()
                del self._users[idle]
            if not self._has_run:  # OpenVINO's bindings can deadlock if two threads make their first call at once.
                self._has_run, self._users[compiled] = True, 0
                return compiled(inputs)
            self._users[compiled] += 1
        try:
            return compiled(inputs)
        finally:
            with self._compiling:
                self._users[compiled] -= 1


class _Compiled:
    """A network for inputs of one shape."""

    def __init__(self, model: openvino.Model, settings: dict[str, str], shape: tuple[int, ...]) -> None:
        model = model.clone()
        model.reshape(list(shape))
        self.model = openvino.Core().compile_model(model, "CPU", settings)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        # A request that was kept would hold an input and an output for each shape and thread.
        return np.asarray(self.model.create_infer_request().infer([inputs], share_inputs=True, share_outputs=True)[0])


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
