"""LMBF-Net's patch generation and selection (section 3.2 and Table 2)."""

import numpy as np
from PIL import Image


def grid_centres(labels: np.ndarray, patch: int, with_foreground: bool = False) -> np.ndarray:
    """The centres (x, y) of a grid of patches over (H, W, ...) labels, row by row and without overlap.

    A remainder at the edges is left out. For lesions the paper keeps only patches `with_foreground`.
    """
    rows, columns = labels.shape[0] // patch, labels.shape[1] // patch
    blocks = labels[: rows * patch, : columns * patch].reshape(rows, patch, columns, -1)
    kept = blocks.any(axis=(1, 3)) if with_foreground else np.ones((rows, columns), bool)
    return np.argwhere(kept)[:, ::-1] * patch + (patch - 1) / 2


def resize_labels(mask: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A boolean mask at (width, height), by nearest neighbour."""
    return np.asarray(Image.fromarray(mask.view(np.uint8)).resize(size, Image.Resampling.NEAREST)).view(bool)
