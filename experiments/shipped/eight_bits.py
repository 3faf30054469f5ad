"""An export that computes in 8-bit integers, for the models whose networks take most of an analysis' time."""

import os
from pathlib import Path

from experiments.shipped import sets
from fundus_core.imaging.preprocessing import prepare
from fundus_core.imaging.tiling import MULTIPLE
from fundus_core.models.folder import ModelFolder

IMAGES_A_CAMERA = 3


def in_eight_bits(folder: ModelFolder, data: Path) -> bytes:
    """The ranges of its activations come from training photographs of every camera."""
    os.environ |= {"NNCF_CI": "1", "OPENVINO_TELEMETRY_OPTOUT": "1"}  # NNCF sends usage statistics without these.
    import nncf
    import onnx

    inputs = []
    for samples in sets.of_other_cameras(data, "train").values():
        for sample in samples[:IMAGES_A_CAMERA]:
            pixels = prepare(sample.open().pixels, folder.card.preprocessing)[0]
            height, width = (side // MULTIPLE * MULTIPLE for side in pixels.shape[:2])
            inputs.append({"image": pixels[None, :height, :width].copy()})
    model = nncf.quantize(
        onnx.load_from_string(folder.read_export()),
        nncf.Dataset(inputs),
        preset=nncf.QuantizationPreset.MIXED,
        subset_size=len(inputs),
        # With all eight bits in the kernels, sums overflow on processors without VNNI.
        advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE),
    )
    return bytes(model.SerializeToString())
