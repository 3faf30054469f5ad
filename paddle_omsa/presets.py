"""The shapes of OMSA-FENet, its ablations and its baselines. Importing this does not import Paddle."""

from dataclasses import dataclass, replace
from typing import Literal

from fundus_core.errors import check_choice


@dataclass(frozen=True)
class Preset:
    """A network's shape.

    Attributes:
        architecture: `omsa_fenet`, or a baseline, for which only `pretrained` matters.
        widths: The CNN branch's channels in its three stages.
        bottleneck: The 3×3 convolution's channels, as a share of the stage's.
        window: The largest side of a window of queries in the CNN branch.
        overlap: How far its keys and values reach into the neighbouring windows.
        window_head: The size of a head in the CNN branch.
        embedding: The size of a token.
        heads, head: The number and size of the Transformer's heads.
        depth: Blocks in all. Each holds one step of both branches.
        cnn, transformer, attention: The switches of the ablation, section 4.2.3.
    """

    name: str = "paper"
    architecture: str = "omsa_fenet"
    widths: tuple[int, int, int] = (48, 96, 192)
    bottleneck: float = 0.5
    window: int = 8
    overlap: int = 2
    window_head: int = 24
    embedding: int = 512
    heads: int = 12
    head: int = 32
    depth: int = 16
    mlp_ratio: int = 3
    upsampling: Literal["bilinear", "transposed"] = "bilinear"
    cnn: bool = True
    transformer: bool = True
    attention: bool = True
    pretrained: bool = False


BASELINES = (
    "vgg16",
    "resnet18",
    "resnet34",
    "resnet50",
    "resnet101",
    "resnext29",
    "densenet121",
    "mobilenet_v2",
    "shufflenet_v2",
)
PRESETS = {
    "paper": Preset(),
    "small": Preset(
        "small",
        widths=(32, 64, 128),
        bottleneck=1,
        window=4,
        overlap=1,
        window_head=32,
        embedding=96,
        heads=3,
        depth=3,
        mlp_ratio=2,
    ),
} | {name: Preset(name, architecture=name) for name in BASELINES}

# Table 7: whether each model has the CNN branch, the Transformer branch, and attention.
ABLATIONS = {
    "model1": (True, False, False),
    "model2": (False, True, False),
    "model3": (True, True, False),
    "model4": (True, False, True),
    "model5": (False, True, True),
}


def ablated(preset: Preset, ablation: str) -> Preset:
    check_choice("ablation", ablation, ABLATIONS)
    cnn, transformer, attention = ABLATIONS[ablation]
    return replace(preset, cnn=cnn, transformer=transformer, attention=attention)
