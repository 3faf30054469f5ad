"""Vessel widths from the photograph's own intensity profiles, whatever the width of the mask.

A profile is fitted with a dark bar that is blurred by a Gaussian, on a sloping background. The blur is one for the
whole photograph, so that it is not taken for width.
"""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

# Lengths are pixels of the standard scale.
ACROSS = np.arange(-26, 27, dtype=np.float32)
WIDTHS = np.geomspace(1.5, 34, 30)
OFFSETS = np.arange(-2, 2.1, 0.5)
BLURS = np.geomspace(0.4, 5, 9)
ROUNDNESS = 0.12  # A round vessel's edge is softer than a flat bar's, by this share of its width.
LEAST_BACKGROUND = 2
MARGIN = 5  # Of background on either side of the mask.
POINTS_PER_PROFILE = 4
LEAST_EXPLAINED = 0.5
PROFILES_FOR_BLUR = 120
_DEVIATIONS = np.linspace(-4, 4, 401)
_NORMAL_CDF = np.array([math.erfc(-x / math.sqrt(2)) / 2 for x in _DEVIATIONS])


class Sections(NamedTuple):
    """Cuts across vessels.

    Attributes:
        profiles, weights: (n, ACROSS). The weights leave out other vessels and all that is far from this one.
        drawn: The mask's width at each.
        clear: Whether there is background on both sides, without which no width can be fitted.
    """

    profiles: np.ndarray
    weights: np.ndarray
    drawn: np.ndarray
    clear: np.ndarray


def cross_sections(
    grey: np.ndarray, mask: np.ndarray, background: np.ndarray, centres: np.ndarray, normals: np.ndarray
) -> Sections:
    """`background` is the retina without any vessel. `centres` and `normals` are (n, POINTS_PER_PROFILE), as x + iy."""
    if not len(centres):
        return Sections(np.empty((0, len(ACROSS))), np.empty((0, len(ACROSS))), np.empty(0), np.empty(0, bool))
    starts, steps = (array.T.astype(np.complex64)[..., None] for array in (centres, normals))
    places = (
        np.ascontiguousarray(starts + ACROSS * steps).view(np.float32).reshape(POINTS_PER_PROFILE, -1, len(ACROSS), 2)
    )

    def sampled(array: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
        values = array.astype(np.float32, copy=False)
        return np.asarray(sum(cv2.remap(values, cut, None, interpolation) for cut in places) / POINTS_PER_PROFILE)

    covered, middle = sampled(mask), len(ACROSS) // 2
    left, right = (
        np.minimum.accumulate(half > 0.1, axis=1) for half in (covered[:, middle::-1], covered[:, middle + 1 :])
    )
    own = np.hstack([left[:, ::-1], right])
    drawn = (covered * own).sum(axis=1)
    others = cv2.dilate(((sampled(background) < 0.7) & ~own).view(np.uint8), np.ones((1, 3), np.uint8)).view(bool)
    beside = (np.abs(ACROSS) <= 0.75 * drawn[:, None] + MARGIN) & ~others & ~own
    # Beyond a neighbour, the background says little about this vessel's edge.
    closest = cv2.dilate(own.view(np.uint8), np.ones((1, 2 * LEAST_BACKGROUND + 1), np.uint8)).view(bool)
    clear = ~(closest & others & ~own).any(axis=1)
    return Sections(sampled(grey, cv2.INTER_CUBIC), (own | beside).astype(np.float32), drawn, clear)


def fit_widths(sections: Sections, blur: float) -> np.ndarray:
    """NaN where a bar does not explain the profile."""
    widths = np.full(len(sections.clear), np.nan)
    if sections.clear.any():
        (explained,) = _explained(sections.profiles[sections.clear], sections.weights[sections.clear], [blur])
        trusted = (explained.max(axis=1) >= LEAST_EXPLAINED) & (explained.argmax(axis=1) < len(WIDTHS) - 1)
        widths[sections.clear] = np.where(trusted, np.exp(_peak(explained, np.log(WIDTHS))), np.nan)
    return widths


def fit_blur(sections: Sections) -> float:
    """The Gaussian's sigma that best explains the deeper half of the profiles."""
    if not sections.clear.any():
        return float(BLURS[0])
    profiles, weights = sections.profiles[sections.clear], sections.weights[sections.clear]
    order = np.argsort(-_without_background(profiles, weights)[1])[: len(profiles) // 2 + 1]
    chosen = order[:: len(order) // PROFILES_FOR_BLUR + 1]
    fits = [-np.log(1.002 - found.max(axis=1)).mean() for found in _explained(profiles[chosen], weights[chosen], BLURS)]
    return float(np.exp(_peak(np.array([fits]), np.log(BLURS))[0]))


def _explained(profiles: np.ndarray, weights: np.ndarray, blurs: Iterable[float]) -> Iterator[np.ndarray]:
    """For each blur, (n, WIDTHS): the share of a profile's variance around its background that a dark bar explains."""
    residuals, variance, (level, slope) = _without_background(profiles, weights)
    terms = weights * np.stack([level, slope, -residuals])
    for blur in blurs:
        bars = _bars(blur)
        as_level, as_slope, darkness = terms @ bars
        # The floor keeps rounding errors from favouring a bar that fills the whole window.
        energy = np.maximum(weights @ (bars * bars) - as_level * as_level - as_slope * as_slope, 0.05)
        gain = (darkness * np.abs(darkness) / energy).reshape(len(profiles), len(OFFSETS), len(WIDTHS)).max(axis=1)
        yield np.maximum(gain, 0) / (variance[:, None] + 1e-6)


def _without_background(profiles: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Each profile less its best straight line, the sum of its squares, and the line's two orthonormal terms."""

    def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.asarray((weights * first * second).sum(axis=1, keepdims=True))

    terms: list[np.ndarray] = []
    for term in (np.ones_like(profiles), np.broadcast_to(ACROSS, profiles.shape)):
        term = term - sum(dot(term, earlier) * earlier for earlier in terms)
        terms.append(term / np.sqrt(dot(term, term) + 1e-6))
        profiles = profiles - dot(profiles, terms[-1]) * terms[-1]
    return profiles, dot(profiles, profiles)[:, 0], terms


@lru_cache(2 * len(BLURS))
def _bars(blur: float) -> np.ndarray:
    """(ACROSS, OFFSETS · WIDTHS)."""
    x, edge = (ACROSS[:, None] - OFFSETS)[..., None], np.hypot(blur, ROUNDNESS * WIDTHS)
    rising, falling = (np.interp((x + side * WIDTHS / 2) / edge, _DEVIATIONS, _NORMAL_CDF) for side in (1, -1))
    return np.asarray((rising - falling).reshape(len(ACROSS), -1), np.float32)


def _peak(values: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Where each row peaks on an even grid, by a parabola through its three highest neighbours."""
    best = values.argmax(axis=1).clip(1, len(grid) - 2)
    before, at, after = np.take_along_axis(values, best[:, None] + [-1, 0, 1], axis=1).T
    shift = (after - before) / np.maximum(2 * (2 * at - before - after), 1e-9)
    return np.asarray(grid[best] + shift.clip(-1, 1) * (grid[1] - grid[0]))
