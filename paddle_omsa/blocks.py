"""The blocks of OMSA-FENet. CNN features are (N, C, H, W); tokens are (N, h · w, d), row by row."""

import paddle
from paddle import Tensor, nn
from paddle.nn import functional

from paddle_omsa.attention import OverlappedAttention, SelfAttention
from paddle_omsa.presets import Preset


def conv_norm(before: int, after: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> nn.Layer:
    convolution = nn.Conv2D(before, after, kernel, stride, kernel // 2, groups=groups, bias_attr=False)
    return nn.Sequential(convolution, nn.BatchNorm2D(after))


def learnable(layer: nn.Layer, *values: float) -> Tensor:
    return layer.create_parameter([len(values)], default_initializer=nn.initializer.Assign(list(values)))


class CnnBlock(nn.Layer):
    """One step of the MHSA-CNN branch, Eq. 1–8: (N, before, H, W) → (N, after, H / stride, W / stride).

    X_conv is a residual bottleneck of 1×1, 3×3 and 1×1 convolutions (Eq. 1). ReLU(concat(X_conv, attention(X_conv)))
    (Eq. 7–8) has twice the channels, so a 1×1 convolution restores the width before it is added to X_conv.
    """

    def __init__(self, before: int, after: int, stride: int, preset: Preset) -> None:
        super().__init__()
        middle = round(after * preset.bottleneck)
        self.bottleneck = nn.Sequential(
            conv_norm(before, middle),
            nn.ReLU(),
            conv_norm(middle, middle, 3, stride),
            nn.ReLU(),
            conv_norm(middle, after),
        )
        self.shortcut = nn.Identity() if (before, stride) == (after, 1) else conv_norm(before, after, 1, stride)
        self.attention = None
        if preset.attention:
            self.attention = OverlappedAttention(after, preset.window_head, preset.window, preset.overlap)
            self.restore = conv_norm(2 * after, after)

    def forward(self, features: Tensor) -> Tensor:
        features = functional.relu(self.bottleneck(features) + self.shortcut(features))
        if self.attention is None:
            return features
        return features + self.restore(functional.relu(paddle.concat([features, self.attention(features)], axis=1)))


class TransformerBlock(nn.Layer):
    """One layer of the MHSA-Trans branch, Eq. 11: tokens → tokens, with LayerNorm before each residual path."""

    def __init__(self, preset: Preset) -> None:
        super().__init__()
        width, hidden = preset.embedding, preset.embedding * preset.mlp_ratio
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attention = SelfAttention(width, preset.heads, preset.head)
        self.feed_forward = nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width))

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.attention(self.attention_norm(tokens))
        return tokens + self.feed_forward(self.feed_forward_norm(tokens))


class ForwardAdaptation(nn.Layer):
    """Eq. 13–15, a convolution of stride s and a fully connected layer: (N, C, s·h, s·w) → (N, h · w, d)."""

    def __init__(self, channels: int, embedding: int, scale: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2D(channels, channels, scale, scale, bias_attr=False)
        self.project = nn.Linear(channels, embedding, bias_attr=False)
        self.norm = nn.LayerNorm(embedding)

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(self.project(self.convolution(features).flatten(2).transpose([0, 2, 1])))


class ReverseReconstruction(nn.Layer):
    """Eq. 16–19, upsampling by s and a fully connected layer: (N, h · w, d) → (N, C, s·h, s·w).

    Both are linear, so the fully connected layer goes first, where there are s² times fewer places.
    """

    def __init__(self, channels: int, embedding: int, scale: int, upsampling: str) -> None:
        super().__init__()
        self.scale = scale
        self.project = nn.Linear(embedding, channels, bias_attr=False)
        self.norm = nn.BatchNorm2D(channels)
        self.transposed = None
        if upsampling == "transposed":
            self.transposed = nn.Conv2DTranspose(channels, channels, scale, scale, bias_attr=False)

    def forward(self, tokens: Tensor, height: int, width: int) -> Tensor:
        projected = self.project(tokens).transpose([0, 2, 1])
        features = self.norm(projected.reshape([0, 0, height // self.scale, width // self.scale]))
        if self.transposed is not None:
            return self.transposed(features)
        if self.scale == 1:
            return features
        # By size, since paddle2onnx fails on scale_factor.
        return functional.interpolate(features, size=[height, width], mode="bilinear")


class Exchange(nn.Layer):
    """Eq. 20, α · (what the CNN found) + β · (what the Transformer found), once at each branch's own size.

    `alpha` and `beta` hold the CNN branch's weight first, then the Transformer branch's.
    """

    def __init__(self, channels: int, scale: int, preset: Preset) -> None:
        super().__init__()
        self.down = ForwardAdaptation(channels, preset.embedding, scale)
        self.up = ReverseReconstruction(channels, preset.embedding, scale, preset.upsampling)
        # Each branch starts by keeping its own features whole, so that gradients reach the first block.
        self.alpha, self.beta = learnable(self, 1.0, 0.5), learnable(self, 0.2, 1.0)

    def forward(self, features: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        up, down = self.up(tokens, *features.shape[2:]), self.down(features)
        return self.alpha[0:1] * features + self.beta[0:1] * up, self.alpha[1:2] * down + self.beta[1:2] * tokens


class Integration(nn.Layer):
    """Eq. 21–22: each block's pooled features (N, widthᵢ), weighted by γᵢ and concatenated to (N, Σ widthᵢ)."""

    def __init__(self, blocks: int, weighted: bool) -> None:
        super().__init__()
        self.gamma = learnable(self, *[1.0] * blocks) if weighted else None

    def forward(self, pooled: list[Tensor]) -> Tensor:
        if self.gamma is not None:
            pooled = [self.gamma[i : i + 1] * features for i, features in enumerate(pooled)]
        return paddle.concat(pooled, axis=1)
