"""The shapes of LMBF-Net, its ablations and its baselines. Importing this does not import Keras."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    """A network's shape.

    Attributes:
        architecture: `lmbf_net`, or a baseline. BiO-Net reads only `widths`, as those of its first and deepest
            level, and `passes`. The others read only `stem`.
        stem: Channels of the first and of the last 3×3 convolution.
        stride: Of the first convolution. With 2, the network works at half the image's size, and its output layer
            draws four pixels at a time.
        widths: Channels of the MRBs at each resolution, each half the one before.
        kernels: The sizes of an MRB's parallel paths. With none, two plain 3×3 units replace each MRB.
        fmab: Whether focal modulation refines the bottleneck.
        context: Whether the two coarsest levels have MRBs too, which about triples how far the network sees.
        passes: How often the network runs. From the second pass on, reverse skips feed the encoder.
    """

    name: str = "paper"
    architecture: str = "lmbf_net"
    stem: int = 8
    stride: int = 1
    widths: tuple[int, ...] = (16, 32)
    kernels: tuple[int, ...] = (1, 3, 5)
    fmab: bool = True
    context: bool = False
    passes: int = 2


_ALL = (
    Preset("paper"),
    Preset("fast", widths=(8, 16), passes=1),
    # A patch leaves this one a bottleneck of 4×4. There FMAB learns to lean on the padding, and fails on whole images.
    Preset("deep", stem=16, stride=2, widths=(16, 32, 64), kernels=(3,), fmab=False, passes=1),
    Preset("deeper", stem=16, stride=2, widths=(16, 32, 64), kernels=(3,), fmab=False, context=True, passes=1),
    # The rows of Table 3. Its patch-wise rows are `no_fmab` with another `--patch`.
    Preset("no_mrb", kernels=(), fmab=False),
    Preset("mrb_1_3", kernels=(1, 3), fmab=False),
    Preset("no_fmab", fmab=False),
    Preset("no_reverse_skips", passes=1),
    # The paper does not define its two smaller BiO-Nets: these are narrowed to about their sizes.
    Preset("bio_net", "bio_net", widths=(32, 512)),
    Preset("bio_net_1400k", "bio_net", widths=(10, 156)),
    Preset("bio_net_92k", "bio_net", widths=(8, 38)),  # With an even narrowing, to two channels, it hardly learns.
    Preset("m2u_net", "m2u_net", stem=32),
    Preset("attention_unet", "attention_unet", stem=64),
    Preset("unet_plus_plus", "unet_plus_plus", stem=32),
    Preset("ce_net", "ce_net", stem=64),
)
PRESETS = {preset.name: preset for preset in _ALL}
