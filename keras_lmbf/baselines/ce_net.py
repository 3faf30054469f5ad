"""CE-Net (Gu et al. 2019)."""

from keras import KerasTensor, layers, ops

from keras_lmbf.baselines.parts import conv_norm, conv_norm_relu
from keras_lmbf.blocks import batch_norm, chain
from keras_lmbf.presets import Preset

RESNET34_BLOCKS = (3, 4, 6, 3)
POOLS = (2, 3, 5, 6)


def ce_net(image: KerasTensor, preset: Preset) -> KerasTensor:
    """A ResNet-34 encoder, dense atrous convolutions, multi-kernel pooling, and a bottleneck decoder."""
    x = layers.MaxPooling2D(3, 2, "same")(conv_norm_relu(image, preset.stem, 7, "stem", stride=2))
    skips = []
    for stage, blocks in enumerate(RESNET34_BLOCKS):
        for block in range(blocks):
            x = _residual(x, preset.stem << stage, 2 if stage and not block else 1, f"encoder{stage}_{block}")
        skips.append(x)
    x = _multi_kernel_pooling(_dense_atrous(skips.pop()))
    for level, skip in reversed(list(enumerate(skips))):
        x = _decode(x, skip.shape[-1], f"decoder{level + 1}") + skip
    x = _decode(x, preset.stem, "decoder0")
    x = layers.Conv2DTranspose(preset.stem // 2, 4, 2, "same", activation="relu", name="head_up")(x)
    return layers.Conv2D(preset.stem // 2, 3, padding="same", activation="relu", name="head")(x)


def _residual(x: KerasTensor, channels: int, stride: int, name: str) -> KerasTensor:
    y = conv_norm(conv_norm_relu(x, channels, 3, f"{name}_a", stride), channels, 3, f"{name}_b")
    return ops.relu(y + (x if stride == 1 else conv_norm(x, channels, 1, f"{name}_shortcut", stride)))


def _dense_atrous(x: KerasTensor) -> KerasTensor:
    """Four paths that share their convolutions, with receptive fields of 3, 7, 9 and 19."""
    channels = x.shape[-1]
    one, three, five = (
        layers.Conv2D(channels, 3, padding="same", dilation_rate=r, name=f"atrous{r}") for r in (1, 3, 5)
    )
    mix = layers.Conv2D(channels, 1, name="atrous_mix")
    paths = chain(one), chain(three, mix), chain(one, three, mix), chain(one, three, five, mix)
    return layers.add([x, *(ops.relu(path(x)) for path in paths)])


def _multi_kernel_pooling(x: KerasTensor) -> KerasTensor:
    """The paper pools with strides and upsamples again. Sliding the same windows also fits a patch's 2×2 map."""
    squeeze = layers.Conv2D(1, 1, name="pooling_squeeze")
    return layers.concatenate([*(squeeze(layers.MaxPooling2D(size, 1, "same")(x)) for size in POOLS), x])


def _decode(x: KerasTensor, channels: int, name: str) -> KerasTensor:
    narrow = x.shape[-1] // 4
    x = layers.Conv2DTranspose(narrow, 3, 2, "same", name=f"{name}_up")(conv_norm_relu(x, narrow, 1, f"{name}_narrow"))
    return conv_norm_relu(ops.relu(batch_norm(f"{name}_up_bn")(x)), channels, 1, f"{name}_widen")
