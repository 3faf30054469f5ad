"""Running a fully convolutional network on an image of any size."""

import math
from collections.abc import Callable

import numpy as np

Network = Callable[[np.ndarray], np.ndarray]
"""float32 (N, H, W, 3) → probabilities, (N, H, W, C) or (N, C)."""

# Every network here halves its input at most five times.
MULTIPLE = 32
OVERLAP = 16


def predict_tiled(network: Network, pixels: np.ndarray, tile: int) -> np.ndarray:
    """(H, W, 3) → (H, W, C), through equal tiles of at most `tile` pixels a side that fade into each other."""
    height, width = pixels.shape[:2]
    (tops, tile_height), (lefts, tile_width) = _spans(height, tile), _spans(width, tile)
    if tile_height > height or tile_width > width:
        pixels = np.pad(pixels, ((0, max(tile_height - height, 0)), (0, max(tile_width - width, 0)), (0, 0)))
    windows = [(slice(top, top + tile_height), slice(left, left + tile_width)) for top in tops for left in lefts]
    if len(windows) == 1:
        return network(pixels[None])[0, :height, :width]

    fade = np.outer(_ramp(tile_height), _ramp(tile_width))[..., None]
    weight = np.zeros((*pixels.shape[:2], 1), np.float32)
    total = np.empty(0, np.float32)
    batch = max(2, 512 * 512 // (tile_height * tile_width))
    for start in range(0, len(windows), batch):
        group = windows[start : start + batch]
        outputs = network(np.stack([pixels[window] for window in group]))
        if not start:  # Only now is the number of channels known.
            total = np.zeros((*pixels.shape[:2], outputs.shape[-1]), np.float32)
        for window, output in zip(group, outputs, strict=True):
            total[window] += output * fade
            weight[window] += fade
    return (total / weight)[:height, :width]


def _spans(length: int, tile: int) -> tuple[list[int], int]:
    """The starts and the common side of the fewest, smallest tiles that cover `length`."""
    count = 1 if length <= tile else math.ceil((length - OVERLAP) / (tile - OVERLAP))
    side = math.ceil((length + (count - 1) * OVERLAP) / count / MULTIPLE) * MULTIPLE
    return np.linspace(0, max(length - side, 0), count).round().astype(int).tolist(), side


def _ramp(side: int) -> np.ndarray:
    from_edge = np.minimum(np.arange(1, side + 1), np.arange(side, 0, -1))
    return (np.minimum(from_edge / OVERLAP, 1) ** 2).astype(np.float32)
