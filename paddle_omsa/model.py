"""OMSA-FENet (section 3 and Fig. 1) as a plain Paddle layer."""

import paddle
from paddle import Tensor, nn
from paddle.nn import functional

from paddle_omsa.baselines import baseline
from paddle_omsa.blocks import CnnBlock, Exchange, ForwardAdaptation, Integration, TransformerBlock, conv_norm
from paddle_omsa.presets import PRESETS, Preset

STEM_STRIDE, TOKEN_STRIDE = 4, 16
TOKEN_SCALE = TOKEN_STRIDE // STEM_STRIDE


class OmsaFenet(nn.Layer):
    """(N, 3, H, W) → logits (N, classes), for H and W divisible by 16.

    Example:
        >>> list(OmsaFenet(PRESETS["small"])(paddle.zeros([2, 3, 64, 64])).shape)
        [2, 2]
    """

    def __init__(self, preset: Preset = PRESETS["paper"], classes: int = 2) -> None:
        super().__init__()
        self.preset = preset
        channels, previous_stage = preset.widths[0], 0
        # ReLU and max pooling commute. In this order ReLU sees a quarter of the pixels.
        self.stem = nn.Sequential(conv_norm(3, channels, 7, 2), nn.MaxPool2D(3, 2, 1), nn.ReLU())
        if preset.transformer:
            self.embed = ForwardAdaptation(channels, preset.embedding, TOKEN_SCALE)
        self.cnn, self.transformer, self.exchanges = nn.LayerList(), nn.LayerList(), nn.LayerList()
        integrated = 0
        for block in range(preset.depth):
            stage = 2 - (preset.depth - 1 - block) * 3 // preset.depth  # The last block is always in the last stage.
            width = preset.widths[stage]
            if preset.cnn:
                self.cnn.append(CnnBlock(channels, width, 2 ** (stage - previous_stage), preset))
            if preset.transformer:
                self.transformer.append(TransformerBlock(preset))
            if preset.cnn and preset.transformer and preset.attention:
                self.exchanges.append(Exchange(width, TOKEN_SCALE >> stage, preset))
            integrated += width * preset.cnn + preset.embedding * preset.transformer
            channels, previous_stage = width, stage
        self.integration = Integration(preset.depth, weighted=preset.attention)
        self.classifier = nn.Linear(integrated, classes, weight_attr=nn.initializer.Normal(std=0.1 * integrated**-0.5))

    def forward(self, images: Tensor) -> Tensor:
        preset = self.preset
        features = self.stem(images)
        tokens = self.embed(features) if preset.transformer else None
        pooled = []
        for block in range(preset.depth):
            if preset.transformer:
                tokens = self.transformer[block](tokens)
            if preset.cnn:
                features = self.cnn[block](features)
            if len(self.exchanges):
                features, tokens = self.exchanges[block](features, tokens)
            means = [features.flatten(2).mean(axis=2)] if preset.cnn else []
            if tokens is not None:
                # Tokens grow from layer to layer. Normalised, every block starts with an equal say.
                means.append(functional.layer_norm(tokens.mean(axis=1), preset.embedding))
            pooled.append(paddle.concat(means, axis=1))
        return self.classifier(self.integration(pooled))


def build(preset: Preset, classes: int, size: int) -> nn.Layer:
    """OMSA-FENet or a baseline, for images of `size` pixels a side."""
    if preset.architecture == "omsa_fenet":
        return OmsaFenet(preset, classes)
    return baseline(preset.architecture, classes, size, preset.pretrained)
