"""Cleaning up a network's probabilities."""

import cv2
import numpy as np

# Regions are formed at a fixed level, because the card's threshold is chosen afterwards.
REGION_LEVEL = 0.2
NEGLIGIBLE = 0.002
RIM = 0.015  # As a share of the FOV's diameter.


def keep_one_region(probabilities: np.ndarray) -> np.ndarray:
    """An eye has one disc, and a reflex can look like another. Keep the region with the most probability.

    Every other peak is cut down to the saddle that joins it to that region, so each threshold gives one region.
    """
    from skimage.morphology import diamond, reconstruction

    count, regions = cv2.connectedComponents((probabilities >= REGION_LEVEL).view(np.uint8), connectivity=4)
    best = 1 + np.bincount(regions.ravel(), probabilities.ravel())[1:].argmax() if count > 1 else 0
    peak = np.unravel_index(np.where(regions == best, probabilities, 0).argmax(), regions.shape)
    result = np.zeros_like(probabilities)
    if not probabilities[peak] > NEGLIGIBLE:
        return result if np.isfinite(probabilities).all() else probabilities
    # The reconstruction is slow, so it sees only what the peak is connected to.
    _, islands = cv2.connectedComponents((probabilities > NEGLIGIBLE).view(np.uint8), connectivity=4)
    left, top, width, height = cv2.boundingRect((islands == islands[peak]).view(np.uint8))
    window = np.s_[top : top + height, left : left + width]
    result[peak] = probabilities[peak]
    result[window] = reconstruction(result[window], np.nan_to_num(probabilities[window]), footprint=diamond(1))
    return result


def away_from_rim(inside: np.ndarray) -> np.ndarray:
    """The FOV without its rim, where flare and colour fringes look like lesions."""
    side = 2 * round(RIM * max(inside.shape)) + 1
    return np.asarray(cv2.erode(inside.view(np.uint8), np.ones((side, side), np.uint8), borderValue=0).view(bool))


def peaks(probabilities: np.ndarray, count: int, cells: int = 40) -> tuple[np.ndarray, np.ndarray]:
    """The heights and places (x, y) of the highest peaks, highest first. A grid of `cells` a side keeps them apart."""
    side = max(max(probabilities.shape) // cells, 1)
    highest = cv2.dilate(probabilities, np.ones((side, side), np.uint8))[side // 2 :: side, side // 2 :: side].copy()
    heights = np.where(highest >= cv2.dilate(highest, np.ones((3, 3), np.uint8)), highest, 0)
    order = np.argsort(-heights, axis=None, kind="stable")[:count]
    return heights.ravel()[order], np.column_stack(np.unravel_index(order, heights.shape)[::-1]) * side + side // 2
