"""Multi-head self-attention: over all tokens, and in overlapping windows."""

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
        rows, columns = largest_divisor(height, self.window), largest_divisor(width, self.window)
        pixels = features.transpose([0, 2, 3, 1])
        query = _windows(self.query(pixels), rows, columns, 0)
        key, value = (_windows(project(pixels), rows, columns, self.overlap) for project in (self.key, self.value))
        attended = self.attend(query, key, value)
        depth = attended.shape[2]
        in_order = attended.reshape([-1, width // columns, rows, columns * depth]).transpose([0, 2, 1, 3])
        projected = self.out(in_order.reshape([-1, height * width, depth]))
        return projected.transpose([0, 2, 1]).reshape([-1, channels, height, width])


def largest_divisor(number: int, limit: int) -> int:
    return max(divisor for divisor in range(1, limit + 1) if number % divisor == 0)


def _windows(x: Tensor, rows: int, columns: int, overlap: int) -> Tensor:
    """(N, H, W, C) → (N · windows, pixels, C), for windows of rows × columns that are widened by `overlap`.

    It uses reshapes and slices alone: in deterministic mode, a GPU adds up an index's gradient one row at a time.
    """
    _, height, width, channels = x.shape
    tall, wide = min(rows + 2 * overlap, height), min(columns + 2 * overlap, width)
    bands = _along(x.reshape([-1, height, width * channels]), rows, tall, overlap)
    cells = _along(bands.reshape([-1, width, channels]), columns, wide, overlap)
    by_window = cells.reshape([-1, tall, width // columns, wide * channels]).transpose([0, 2, 1, 3])
    return by_window.reshape([-1, tall * wide, channels])


def _along(x: Tensor, step: int, side: int, overlap: int) -> Tensor:
    """(B, L, D) → (B, L / step · side, D): a stretch of `side` places for each step, moved inwards at the ends."""
    _, length, depth = x.shape
    if side == step:
        return x
    starts = range(-overlap, length - overlap, step)
    inner = [start for start in starts if 0 <= start <= length - side]
    stretches = [x[:, :side]] * sum(start < 0 for start in starts)
    if inner:
        # The inner stretches are evenly spaced, so each piece of all of them is one slice, reshaped.
        def pieces(offset: int) -> Tensor:
            return x[:, inner[0] + offset : inner[-1] + offset + step].reshape([-1, len(inner), step, depth])

        whole = [pieces(offset) for offset in range(0, side - step + 1, step)]
        rest = [pieces(side - step)[:, :, step - side % step :]] if side % step else []
        stretches.append(paddle.concat(whole + rest, axis=2).reshape([-1, len(inner) * side, depth]))
    return paddle.concat(stretches + [x[:, length - side :]] * sum(start > length - side for start in starts), axis=1)
