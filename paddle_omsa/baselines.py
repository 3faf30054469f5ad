"""The nine networks that OMSA-FENet is compared with: (N, 3, size, size) → logits (N, classes)."""

from paddle import nn
from paddle.vision import models
from paddle.vision.models.resnet import BottleneckBlock

from fundus_core.errors import UserError
from paddle_omsa.attention import largest_divisor
from paddle_omsa.blocks import conv_norm


def baseline(name: str, classes: int, size: int, pretrained: bool = False) -> nn.Layer:
    """With `pretrained`, Paddle downloads ImageNet weights for all but the output layer."""
    if name == "resnext29":
        if pretrained:
            raise UserError("No pretrained weights exist for resnext29. Leave out --pretrained.")
        return resnext29(classes, size)
    factory = getattr(models, "shufflenet_v2_x1_0" if name == "shufflenet_v2" else name)
    try:
        model = factory(pretrained=pretrained)
    except RuntimeError as error:
        raise UserError(
            f"The weights of {name} could not be downloaded. Connect, or leave out --pretrained."
        ) from error
    if name == "vgg16" and (side := largest_divisor(size // 32, 7)) != 7:
        # ONNX has no pooling to a size that does not divide the map's.
        model.avgpool = nn.AdaptiveAvgPool2D(side)
        model.classifier[0] = nn.Linear(512 * side * side, 4096)
    path, output = [(path, layer) for path, layer in model.named_sublayers() if isinstance(layer, nn.Linear)][-1]
    parent, _, child = path.rpartition(".")
    dict(model.named_sublayers(include_self=True))[parent].add_sublayer(
        child, nn.Linear(output.weight.shape[0], classes)
    )
    return model


def resnext29(classes: int, size: int) -> nn.Layer:
    """ResNeXt-29 16×64d (Xie et al. 2017), 68.1 M parameters. It is made for 32×32, so the stem pools down to that."""
    layers = [conv_norm(3, 64, 3), nn.ReLU(), nn.MaxPool2D(size // 32)]
    channels = 64
    for stage in range(3):
        width = 256 << stage
        for block in range(3):
            stride = 2 if stage and not block else 1
            shortcut = None if block else conv_norm(channels, width, 1, stride)
            layers.append(BottleneckBlock(channels, width // 4, stride, shortcut, groups=16, base_width=64))
            channels = width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(channels, classes))
