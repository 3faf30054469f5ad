"""M2U-Net (Laibacher et al. 2019)."""

from keras import KerasTensor, layers, ops

from keras_lmbf.baselines.parts import conv_norm, upsample
from keras_lmbf.blocks import batch_norm
from keras_lmbf.presets import Preset

# MobileNetV2 up to stride 16: expansion, channels, repeats and first stride.
ENCODER = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1))
DECODER_EXPANSION = 0.15


def m2u_net(image: KerasTensor, preset: Preset) -> KerasTensor:
    """A MobileNetV2 encoder, and a decoder of contracting bottlenecks that each halve the channels."""
    skips = [image]
    x = ops.relu6(conv_norm(image, preset.stem, 3, "stem", stride=2))
    for stage, (expansion, channels, repeats, stride) in enumerate(ENCODER):
        if stride == 2:
            skips.append(x)
        for i in range(repeats):
            x = _bottleneck(x, expansion, channels, 1 if i else stride, f"encoder{stage}_{i}")
    for level, skip in reversed(list(enumerate(skips))):
        x = layers.concatenate([upsample(x), skip])
        x = _bottleneck(x, DECODER_EXPANSION, x.shape[-1] // 2, 1, f"decoder{level}")
    return x


def _bottleneck(x: KerasTensor, expansion: float, channels: int, stride: int, name: str) -> KerasTensor:
    y = x if expansion == 1 else ops.relu6(conv_norm(x, round(x.shape[-1] * expansion), 1, f"{name}_expand"))
    y = layers.DepthwiseConv2D(3, stride, "same", use_bias=False, name=f"{name}_depthwise")(y)
    y = conv_norm(ops.relu6(batch_norm(f"{name}_depthwise_bn")(y)), channels, 1, f"{name}_project")
    return x + y if (stride, channels) == (1, x.shape[-1]) else y
