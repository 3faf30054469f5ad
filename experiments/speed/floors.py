"""The least time that some work could take on this machine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from experiments.speed.interfaces import on_command_line
from experiments.speed.timing import timed
from fundus_core.files.images import read_image
from fundus_core.imaging.preprocessing import prepare
from fundus_core.models.folder import ModelFolder
from fundus_core.parallel import map_ahead

MATRIX_SIDE = 2048


@dataclass(frozen=True)
class Floor:
    """
    Attributes:
        files: To decode, on all cores.
        models: To run on each of `photographs`, or to train for `steps`.
        imports: Libraries to load in a new interpreter.
    """

    files: Sequence[Path] = ()
    models: Sequence[str] = ()
    photographs: Sequence[Path] = ()
    steps: int = 0
    imports: str = ""

    def seconds(self, rate: float) -> float:
        """`rate` is that of `matrix_product_rate`."""
        decoding, _ = timed(lambda: list(map_ahead(_decode, self.files)), repeats=1)
        loading = on_command_line(["-c", f"import {self.imports}"])[0] if self.imports else 0
        return decoding + loading + sum(map(self._operations, map(ModelFolder.open, self.models))) / rate

    def _operations(self, folder: ModelFolder) -> int:
        card = folder.card
        if self.steps:
            side = card.recipe.get("patch", card.preprocessing.size[0])
            # The backward pass has two products for each of the forward pass.
            return 3 * self.steps * operations(folder, (card.recipe["batch"], side, side, 3))
        height, width, _ = prepare(read_image(self.photographs[0]), card.preprocessing)[0].shape
        # Networks take multiples of 32 pixels, and their work grows with the area.
        side = card.preprocessing.size[0]
        return len(self.photographs) * operations(folder, (1, side, side, 3)) * height * width // side**2


def _decode(path: Path) -> tuple[int, ...]:
    return tuple(cv2.imread(str(path), cv2.IMREAD_UNCHANGED).shape)


def decoding_seconds(files: Sequence[Path]) -> float:
    """For each file, on one thread."""
    return timed(lambda: list(map(_decode, files)))[0] / len(files)


def matrix_product_rate() -> float:
    """Operations a second, in NumPy's float32."""
    matrix = np.ones((MATRIX_SIDE, MATRIX_SIDE), np.float32)
    return 2 * MATRIX_SIDE**3 / timed(lambda: matrix @ matrix, repeats=9)[0]


def operations(folder: ModelFolder, shape: tuple[int, ...]) -> int:
    """The multiplications and additions of an export's convolutions and matrix products, for one input."""
    from fundus_core.models.runtime import parse_export

    model, total = parse_export(folder.read_export()), 0
    model.reshape(list(shape))
    for node in model.get_ops():
        kind = node.get_type_name()
        if kind not in ("MatMul", "Convolution", "GroupConvolution", "ConvolutionBackpropData"):
            continue
        source, kernel, result = (list(port.shape) for port in (*node.input_values(), node.output(0)))
        if kind == "MatMul":
            total += math.prod(result) * source[-2 if node.get_attributes()["transpose_a"] else -1]
        else:  # Each weight is used once for every place in the output, or in a transposed convolution's input.
            images, _, *sides = source if kind == "ConvolutionBackpropData" else result
            total += math.prod(kernel) * images * math.prod(sides)
    return 2 * total
