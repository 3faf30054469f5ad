"""Layers that the baselines share."""

from keras import KerasTensor, layers, ops

from keras_lmbf.blocks import batch_norm


def conv_norm(x: KerasTensor, channels: int, kernel: int, name: str, stride: int = 1) -> KerasTensor:
    return batch_norm(f"{name}_bn")(layers.Conv2D(channels, kernel, stride, "same", use_bias=False, name=name)(x))


def conv_norm_relu(x: KerasTensor, channels: int, kernel: int, name: str, stride: int = 1) -> KerasTensor:
    return ops.relu(conv_norm(x, channels, kernel, name, stride))


def double(x: KerasTensor, channels: int, name: str) -> KerasTensor:
    """U-Net's pair of 3×3 convolutions."""
    return conv_norm_relu(conv_norm_relu(x, channels, 3, f"{name}_a"), channels, 3, f"{name}_b")


def upsample(x: KerasTensor) -> KerasTensor:
    return layers.UpSampling2D(interpolation="bilinear")(x)
