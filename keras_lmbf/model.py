"""LMBF-Net (section 2.1 and Fig. 1) as one Keras functional graph."""

import math

import keras
from keras import KerasTensor, layers, ops

from keras_lmbf.baselines.bio_net import bio_net
from keras_lmbf.baselines.ce_net import ce_net
from keras_lmbf.baselines.m2u_net import m2u_net
from keras_lmbf.baselines.unets import attention_unet, unet_plus_plus
from keras_lmbf.blocks import (
    Block,
    batch_norm,
    chain,
    conv_unit,
    focal_modulation_block,
    multipath_residual_block,
    pool,
    up_unit,
)
from keras_lmbf.presets import PRESETS, Preset


def lmbf_net(image: KerasTensor, preset: Preset) -> KerasTensor:
    """(N, H, W, 3) → features (N, H / stride, W / stride, stem), for H and W divisible by 32.

    Level 1 is the finest. Each width has an MRB in the encoder and one in the decoder. Below them lie one level
    without, and then the bottleneck.
    """
    widths = dict(enumerate(preset.widths, 1))
    bare, wide = len(widths) + 1, preset.widths[-1]

    def block(channels: int, name: str) -> Block:
        if preset.kernels:
            return multipath_residual_block(channels, preset.kernels, name)
        return chain(conv_unit(channels, 3, f"{name}_a"), conv_unit(channels, 3, f"{name}_b"))

    encode = {level: block(width, f"encoder{level}") for level, width in widths.items()}
    decode = {level: block(width, f"decoder{level}") for level, width in widths.items()}
    widen = {level: conv_unit(width, 1, f"widen{level}") for level, width in widths.items()}
    up = {level: up_unit(width, f"up{level}") for level, width in (widths | {bare: wide}).items()}
    refine = focal_modulation_block(wide, "fmab") if preset.fmab else chain()
    before, coarsest, after = (block(wide, f"context{i}") if preset.context else chain() for i in (1, 2, 3))

    stem = widen[1](conv_unit(preset.stem, 2 + preset.stride, "stem", preset.stride)(image))
    encoded: dict[int, KerasTensor] = {}
    decoded: dict[int, KerasTensor] = {}

    def reverse_skip(x: KerasTensor, level: int, turn: int) -> KerasTensor:
        return x + batch_norm(f"reverse{level}_bn{turn}")(decoded[level]) if turn > 1 else x

    for turn in range(1, preset.passes + 1):
        for level in widths:
            x = stem if level == 1 else widen[level](pool(encoded[level - 1]))
            encoded[level] = encode[level](reverse_skip(x, level, turn))
        x = before(reverse_skip(pool(encoded[bare - 1]), bare, turn))
        decoded[bare] = after(up[bare](refine(coarsest(pool(x)))) + x)
        for level in reversed(widths):
            decoded[level] = decode[level](up[level](decoded[level + 1]) + encoded[level])
    return conv_unit(preset.stem, 3, "head")(decoded[1])


ARCHITECTURES = {f.__name__: f for f in (lmbf_net, bio_net, m2u_net, attention_unet, unet_plus_plus, ce_net)}


def build(preset: Preset = PRESETS["paper"], structures: int = 1, prior: float = 0.5) -> keras.Model:
    """Build LMBF-Net or a baseline: (N, H, W, 3) → probabilities at the same size.

    One structure gives the paper's softmax over (background, structure). Several may overlap, so each gets a
    sigmoid channel of its own. Before training, a structure's probability lies around `prior`.

    Example:
        >>> build(PRESETS["fast"]).output_shape
        (None, None, None, 2)
    """
    image = keras.Input((None, None, 3), name="image")
    features = ARCHITECTURES[preset.architecture](image, preset)
    odds = math.log(prior / (1 - prior))
    biases = ([0, odds] if structures == 1 else [odds] * structures) * preset.stride**2
    output = layers.Conv2D(len(biases), 1, name="logits")
    logits = output(features)
    output.bias.assign(biases)
    if preset.stride > 1:
        logits = ops.depth_to_space(logits, preset.stride)
    activation = layers.Activation("softmax" if structures == 1 else "sigmoid", dtype="float32", name="probabilities")
    return keras.Model(image, activation(logits), name=preset.architecture)
