"""Losses for `model.compile`.

`y_true` is (N, H, W, K), one channel per structure, with values from 0 to 1, or UNLABELLED for a pixel without
weight. `y_pred` is the network's output, of which the last K channels count: a softmax's background channel
needs no label.
"""

import keras
from keras import KerasTensor, ops

UNLABELLED = -1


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


def _aligned(y_true: KerasTensor, y_pred: KerasTensor) -> tuple[KerasTensor, KerasTensor]:
    truth = ops.cast(y_true, y_pred.dtype)
    if len(truth.shape) == 3:
        truth = ops.expand_dims(truth, -1)
    # With both at zero, a pixel adds nothing to either loss or to its gradient.
    known = ops.cast(truth >= 0, y_pred.dtype)
    return truth * known, y_pred[..., -truth.shape[-1] :] * known


LOSSES = {"dice": dice_loss, "dice_cross_entropy": dice_cross_entropy}
