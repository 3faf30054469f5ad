"""ResNet-34 (He et al. 2016) as an encoder, and a U-Net on it that can start from ImageNet's weights."""

from keras import KerasTensor, layers, ops

from keras_lmbf.baselines.parts import conv_norm, conv_norm_relu, double
from keras_lmbf.presets import Preset

RESNET34_BLOCKS = (3, 4, 6, 3)


def resnet34(image: KerasTensor, stem: int, stages: int = 4) -> list[KerasTensor]:
    """The features of the stem, at half the image's size, and of each stage, at half the size of the one before."""
    features = [conv_norm_relu(image, stem, 7, "stem", stride=2)]
    x = layers.MaxPooling2D(3, 2, "same")(features[0])
    for stage, blocks in enumerate(RESNET34_BLOCKS[:stages]):
        for block in range(blocks):
            x = _residual(x, stem << stage, 2 if stage and not block else 1, f"encoder{stage}_{block}")
        features.append(x)
    return features


def resnet_unet(image: KerasTensor, preset: Preset) -> KerasTensor:
    """Three stages and a light decoder. It ends at half the image's size, so its preset's stride is 2."""
    *skips, x = resnet34(image, preset.stem, stages=3)
    for level, skip in reversed(list(enumerate(skips))):
        up = layers.Conv2DTranspose(skip.shape[-1], 2, 2, name=f"up{level}")(x)
        x = double(layers.concatenate([up, skip]), preset.stem // 2 << level, f"decoder{level}")
    return x


def _residual(x: KerasTensor, channels: int, stride: int, name: str) -> KerasTensor:
    y = conv_norm(conv_norm_relu(x, channels, 3, f"{name}_a", stride), channels, 3, f"{name}_b")
    return ops.relu(y + (x if stride == 1 else conv_norm(x, channels, 1, f"{name}_shortcut", stride)))
