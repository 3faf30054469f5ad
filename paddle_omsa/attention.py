"""Multi-head self-attention: over all tokens, and in overlapping windows."""

from functools import cache

import numpy as np
import paddle
from paddle import Tensor, nn
from paddle.nn import functional


class SelfAttention(nn.Layer):
    """Eq. 9–10, with the heads of Eq. 5–6: (N, tokens, width) → the same shape.

    Eq. 2–4 and the per-head matrices of Eq. 5 are linear maps in a row, so one matrix stands for both.
    """

    def __init__(self, width: int, heads: int, head: int) -> None:
        super().__init__()
        self.heads, self.head = heads, head
        self.query, self.key, self.value = (nn.Linear(width, heads * head, bias_attr=False) for _ in range(3))
        self.out = nn.Linear(heads * head, width, bias_attr=False)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.out(self.attend(self.query(tokens), self.key(tokens), self.value(tokens)))

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """softmax(Q Kᵀ / √dₖ) V for each head, concatenated. Each argument is (N, tokens, heads · head)."""

        def by_head(x: Tensor) -> Tensor:
            return x.reshape([0, 0, self.heads, self.head]).transpose([0, 2, 1, 3])

        weights = functional.softmax(paddle.matmul(by_head(query * self.head**-0.5), by_head(key), transpose_y=True))
        return paddle.matmul(weights, by_head(value)).transpose([0, 2, 1, 3]).flatten(2)


class OverlappedAttention(SelfAttention):
    """Eq. 2–6 in overlapping windows: (N, C, H, W) → the same shape.

    The map is cut into windows. Each window's pixels attend to the window widened by `overlap` on every side, and
    moved inwards where it would leave the map. So the cost is linear in the number of pixels.
    """

    def __init__(self, width: int, head: int, window: int, overlap: int) -> None:
        super().__init__(width, max(width // head, 1), head)
        self.window, self.overlap = window, overlap

    def forward(self, features: Tensor) -> Tensor:
        _, channels, height, width = features.shape
        pixels = features.flatten(2).transpose([0, 2, 1])
        inner, outer = (_windows(height, width, self.window, overlap) for overlap in (0, self.overlap))

        def gather(x: Tensor, places: np.ndarray) -> Tensor:
            picked = paddle.index_select(x, paddle.assign(places.ravel()), axis=1)
            return picked.reshape([-1, places.shape[1], x.shape[2]])

        query, key, value = self.query(pixels), self.key(pixels), self.value(pixels)
        attended = self.attend(gather(query, inner), gather(key, outer), gather(value, outer))
        in_order = gather(attended.reshape([-1, height * width, attended.shape[2]]), inner.ravel().argsort()[None])
        return self.out(in_order).transpose([0, 2, 1]).reshape([-1, channels, height, width])


def largest_divisor(number: int, limit: int) -> int:
    return max(divisor for divisor in range(1, limit + 1) if number % divisor == 0)


@cache
def _windows(height: int, width: int, window: int, overlap: int) -> np.ndarray:
    """(windows, pixels): each window's pixels, as indices into the flattened map."""

    def along(length: int) -> np.ndarray:
        step = largest_divisor(length, window)
        side = min(step + 2 * overlap, length)
        return (np.arange(0, length, step) - overlap).clip(0, length - side)[:, None] + np.arange(side)

    rows, columns = along(height), along(width)
    places = rows[:, None, :, None] * width + columns[None, :, None, :]
    return places.reshape(len(rows) * len(columns), -1).astype(np.int64)
