"""LMBF-Net (section 2.1 and Fig. 1) as one Keras functional graph."""

import keras
from keras import KerasTensor, layers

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
    """(N, H, W, 3) → features (N, H, W, stem), for H and W divisible by 8."""
    narrow, wide = preset.widths

    def block(channels: int, name: str) -> Block:
        if preset.kernels:
            return multipath_residual_block(channels, preset.kernels, name)
        return chain(conv_unit(channels, 3, f"{name}_a"), conv_unit(channels, 3, f"{name}_b"))

    encode1, encode2 = block(narrow, "encoder1"), block(wide, "encoder2")
    decode2, decode1 = block(wide, "decoder2"), block(narrow, "decoder1")
    widen = conv_unit(wide, 1, "widen2")
    refine = focal_modulation_block(wide, "fmab") if preset.fmab else chain()
    up3, up2, up1 = up_unit(wide, "up3"), up_unit(wide, "up2"), up_unit(narrow, "up1")

    stem = chain(conv_unit(preset.stem, 3, "stem"), conv_unit(narrow, 1, "widen1"))(image)
    decoded: dict[int, KerasTensor] = {}

    def reverse_skip(x: KerasTensor, level: int, turn: int) -> KerasTensor:
        return x + batch_norm(f"reverse{level}_bn{turn}")(decoded[level]) if turn > 1 else x

    for turn in range(1, preset.passes + 1):
        full = encode1(reverse_skip(stem, 1, turn))
        half = encode2(reverse_skip(widen(pool(full)), 2, turn))
        quarter = reverse_skip(pool(half), 3, turn)
        decoded[3] = up3(refine(pool(quarter))) + quarter
        decoded[2] = decode2(up2(decoded[3]) + half)
        decoded[1] = decode1(up1(decoded[2]) + full)
    return conv_unit(preset.stem, 3, "head")(decoded[1])


ARCHITECTURES = {f.__name__: f for f in (lmbf_net, bio_net, m2u_net, attention_unet, unet_plus_plus, ce_net)}


def build(preset: Preset = PRESETS["paper"], structures: int = 1) -> keras.Model:
    """Build LMBF-Net or a baseline: (N, H, W, 3) → probabilities at the same size.

    One structure gives the paper's softmax over (background, structure). Several may overlap, so each gets a
    sigmoid channel of its own.

    Example:
        >>> build(PRESETS["fast"]).output_shape
        (None, None, None, 2)
    """
    image = keras.Input((None, None, 3), name="image")
    logits = layers.Conv2D(max(structures, 2), 1, name="logits")(ARCHITECTURES[preset.architecture](image, preset))
    activation = layers.Activation("softmax" if structures == 1 else "sigmoid", dtype="float32", name="probabilities")
    return keras.Model(image, activation(logits), name=preset.architecture)
