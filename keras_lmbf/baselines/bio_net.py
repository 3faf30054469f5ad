"""BiO-Net (Xiang et al. 2020)."""

from keras import KerasTensor, layers

from keras_lmbf.blocks import Block, chain, conv_unit, pool, unit
from keras_lmbf.presets import Preset

LEVELS = 4


def bio_net(image: KerasTensor, preset: Preset) -> KerasTensor:
    """A U-Net that runs `preset.passes` times. Each encoder level also reads its decoder level's last output."""
    first, deepest = preset.widths
    widths = [first, *(round(deepest / 2 ** (LEVELS - level)) for level in range(1, LEVELS + 1))]

    def convolutions(channels: int, count: int, name: str) -> Block:
        return chain(*(conv_unit(channels, 3, f"{name}_{i}") for i in range(count)))

    def up(channels: int, name: str) -> Block:
        return unit(layers.Conv2DTranspose(channels, 3, strides=2, padding="same", name=name))

    encoders = [convolutions(widths[level], 2, f"encoder{level}") for level in range(LEVELS)]
    downs = [chain(conv_unit(widths[level + 1], 3, f"down{level}"), pool) for level in range(LEVELS)]
    middle = chain(convolutions(widths[-1], 2, "middle"), up(widths[-1], "middle_up"))
    decoders = [convolutions(widths[level], 2, f"decoder{level}") for level in range(LEVELS)]
    ups = [up(widths[level], f"up{level}") for level in range(LEVELS)]

    stem = x = pool(convolutions(widths[0], 3, "stem")(image))
    decoded: dict[int, KerasTensor] = {}
    for _ in range(preset.passes):
        x, encoded = stem, []
        for level in range(LEVELS):
            encoded.append(encoders[level](layers.concatenate([x, decoded.get(level, x)])))
            x = downs[level](encoded[level])
        x = middle(x)
        for level in reversed(range(LEVELS)):
            decoded[level] = decoders[level](layers.concatenate([x, encoded[level]]))
            x = ups[level](decoded[level])
    return convolutions(widths[0], 2, "head")(x)
