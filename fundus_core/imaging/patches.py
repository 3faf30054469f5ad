"""LMBF-Net's patch generation and selection (section 3.2 and Table 2)."""

import numpy as np
from PIL import Image


def patch_grid(array: np.ndarray, patch: int) -> np.ndarray:
    """(H, W, C) → (count, patch, patch, C), row by row and without overlap. A remainder at the edges is left out."""
    rows, columns = array.shape[0] // patch, array.shape[1] // patch
    blocks = array[: rows * patch, : columns * patch].reshape(rows, patch, columns, patch, -1)
    return blocks.swapaxes(1, 2).reshape(rows * columns, patch, patch, -1)


def resize_labels(mask: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A boolean mask at (width, height), by nearest neighbour."""
    return np.asarray(Image.fromarray(mask.view(np.uint8)).resize(size, Image.Resampling.NEAREST)).view(bool)


def with_foreground(label_patches: np.ndarray) -> np.ndarray:
    """Which patches the paper keeps for lesions: those with at least one labelled pixel."""
    return np.asarray(label_patches.any(axis=(1, 2, 3)))
