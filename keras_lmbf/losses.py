"""Losses for `model.compile`.

`y_true` is (N, H, W, K), one channel per structure, with values from 0 to 1, or UNLABELLED for a pixel without
weight. `y_pred` is the network's output, of which the last K channels count: a softmax's background channel
needs no label.
"""

import keras
from keras import KerasTensor, ops

UNLABELLED = -1
CELL = 32  # In pixels: a little more than a microaneurysm with its surroundings.


@keras.saving.register_keras_serializable("keras_lmbf")
def dice_loss(y_true: KerasTensor, y_pred: KerasTensor) -> KerasTensor:
    """1 - (2 Σ p·y + 1) / (Σ p + Σ y + 1), summed over the whole batch and averaged over the structures."""
    truth, predicted = _aligned(y_true, y_pred)
    overlap = ops.sum(truth * predicted, axis=(0, 1, 2))
    return 1 - ops.mean((2 * overlap + 1) / (ops.sum(truth + predicted, axis=(0, 1, 2)) + 1))


@keras.saving.register_keras_serializable("keras_lmbf")
def dice_cross_entropy(y_true: KerasTensor, y_pred: KerasTensor) -> KerasTensor:
    """Dice loss plus binary cross-entropy, which ranks the pixels that Dice alone drives to 0 or 1."""
    return dice_loss(y_true, y_pred) + ops.mean(ops.binary_crossentropy(*_aligned(y_true, y_pred)))


@keras.saving.register_keras_serializable("keras_lmbf")
def dice_peaks(y_true: KerasTensor, y_pred: KerasTensor) -> KerasTensor:
    """`dice_cross_entropy` plus the cross-entropy of each cell's highest probability.

    A false speck hardly moves a loss that counts pixels, yet it makes a healthy eye look diseased. Here it costs as
    much as a missed lesion of any size. A cell that a lesion nearly reaches counts neither way.
    """
    truth, predicted = _aligned(y_true, y_pred)
    shown = ops.cast(ops.max_pool(truth, CELL, padding="same") > 0.5, truth.dtype)
    clear = ops.cast(ops.max_pool(truth, CELL * 3 // 2, CELL, padding="same") < 0.1, truth.dtype)
    errors = ops.binary_crossentropy(shown, ops.max_pool(predicted, CELL, padding="same"))
    return dice_cross_entropy(y_true, y_pred) + ops.mean(errors * (shown + clear))


def _aligned(y_true: KerasTensor, y_pred: KerasTensor) -> tuple[KerasTensor, KerasTensor]:
    truth = ops.cast(y_true, y_pred.dtype)
    if len(truth.shape) == 3:
        truth = ops.expand_dims(truth, -1)
    # With both at zero, a pixel adds nothing to either loss or to its gradient.
    known = ops.cast(truth >= 0, y_pred.dtype)
    return truth * known, y_pred[..., -truth.shape[-1] :] * known


LOSSES = {"dice": dice_loss, "dice_cross_entropy": dice_cross_entropy, "dice_peaks": dice_peaks}
