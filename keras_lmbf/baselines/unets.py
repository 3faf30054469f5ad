"""Attention U-Net (Oktay et al. 2018) and UNet++ (Zhou et al. 2018)."""

from keras import KerasTensor, layers, ops

from keras_lmbf.baselines.parts import conv_norm, conv_norm_relu, double, upsample
from keras_lmbf.blocks import pool
from keras_lmbf.presets import Preset

LEVELS = 5


def _encoder(image: KerasTensor, stem: int) -> list[KerasTensor]:
    levels = [double(image, stem, "encoder0")]
    for level in range(1, LEVELS):
        levels.append(double(pool(levels[-1]), stem << level, f"encoder{level}"))
    return levels


def attention_unet(image: KerasTensor, preset: Preset) -> KerasTensor:
    """Each skip connection is scaled by a gate that sees both it and the decoder."""
    *skips, x = _encoder(image, preset.stem)
    for level, skip in reversed(list(enumerate(skips))):
        width = preset.stem << level
        x = conv_norm_relu(upsample(x), width, 3, f"up{level}")
        both = conv_norm(x, width // 2, 1, f"gate{level}_signal") + conv_norm(skip, width // 2, 1, f"gate{level}_skip")
        gate = ops.sigmoid(conv_norm(ops.relu(both), 1, 1, f"gate{level}"))
        x = double(layers.concatenate([skip * gate, x]), width, f"decoder{level}")
    return x


def unet_plus_plus(image: KerasTensor, preset: Preset) -> KerasTensor:
    """Each node reads all earlier nodes of its level, and the node below. Without deep supervision."""
    nodes = [[x] for x in _encoder(image, preset.stem)]
    for column in range(1, LEVELS):
        for level in range(LEVELS - column):
            width, name = preset.stem << level, f"node{level}_{column}"
            below = layers.Conv2DTranspose(width, 2, strides=2, name=f"{name}_up")(nodes[level + 1][column - 1])
            nodes[level].append(double(layers.concatenate([*nodes[level], below]), width, name))
    return nodes[0][-1]
