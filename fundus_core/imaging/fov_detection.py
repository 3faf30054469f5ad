"""Finding the FOV: peel off caption strips and margins, then fit a circle to the edge of what is left."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from fundus_core.imaging.ellipse import Ellipse, fit_ellipse
from fundus_core.imaging.fov import Box, Fov

# Lengths in this module are pixels of a copy that is at most this large.
DETECTION_SIZE = 600
# The rim is sought where a pixel differs from the surround by one of these shares of what the retina typically does.
# The first suits most photographs. A hazy surround needs a higher one, and a dark periphery a lower one.
EDGE_LEVELS = (0.18, 0.1, 0.28, 0.04, 0)
# An edge is clear where the inside differs from the surround this many times as much as the outside does.
CLEAR_EDGE, EDGE_REACH = 3, 4
STRIP_TOLERANCE, STRIP_STEP = 10, 25  # In grey levels: within a strip, and across its edge.
BLACK = 40
LEAST_SUPPORT = 0.6  # The share of the sharp edge that a circle must explain. A montage's falls short.
LEAST_SHARE = 0.5  # Of all that differs from the surround, which a FOV fills at least.
SECOND_PHOTOGRAPH = 0.35  # Its least area, as a share of the first one's.


@dataclass(frozen=True)
class _Candidate:
    """An outline found at one level. `clarity` is from 0 to 1, for each of its pixels off the picture's edges."""

    outline: np.ndarray
    clarity: np.ndarray
    region: np.ndarray

    @property
    def evidence(self) -> float:
        """The length of clear edge."""
        return float(self.clarity.sum())


def detect_fov(image: np.ndarray) -> Fov:
    """Find the FOV of an RGB photograph on a black, grey or white surround. With no surround, it is the whole image.

    Example:
        >>> import skimage.data
        >>> 1380 < detect_fov(skimage.data.retina()).diameter <= 1411
        True
    """
    fov = Fov.whole(image)
    # A rectangle may be a photograph on a page or under a caption, with a surround of its own: look inside it.
    for _ in range(5):
        box = fov.box
        if min(box.width, box.height) < 32:
            break
        scale = min(1.0, DETECTION_SIZE / max(box.width, box.height))
        size = max(round(box.width * scale), 16), max(round(box.height * scale), 16)
        small = cv2.medianBlur(cv2.resize(image[box.slices], size, interpolation=cv2.INTER_LINEAR), 3)
        outline, several = (strips.corners, False) if (strips := _without_strips(small)) else _outline(small)
        if outline is None:
            break
        outline = outline * (box.width / size[0], box.height / size[1]) + box[:2]
        fov = Fov(outline.astype(np.float32), fov.shape, several)
        if several or len(outline) > 4 or fov.box == box:
            break
    return fov


def _without_strips(small: np.ndarray) -> Box | None:
    """What lies within the strips of one colour along the picture's sides, or None if there are none."""

    def depth(rows: np.ndarray) -> int:
        rows = np.ascontiguousarray(rows[: len(rows) // 2, ::4])
        red, green, blue = cv2.split(cv2.absdiff(rows, (*np.median(rows[0], axis=0).round(), 0.0)))
        distance = cv2.max(red, cv2.max(green, blue))
        plain = distance <= STRIP_TOLERANCE
        straight_edge = (plain[:-3] & (distance[3:] > STRIP_STEP)).mean(axis=1) > 0.5
        mostly_plain = np.cumsum(plain[:-3].mean(axis=1)) > 0.5 * np.arange(1, len(rows) - 2)
        ends = np.flatnonzero(straight_edge & mostly_plain)
        return int(ends[-1]) + 2 if len(ends) else 0  # The row after the last plain one may be a blend.

    columns = small.swapaxes(0, 1)
    top, bottom, left, right = map(depth, (small, small[::-1], columns, columns[::-1]))
    height, width = small.shape[:2]
    return Box(left, top, width - left - right, height - top - bottom) if top or bottom or left or right else None


def _outline(small: np.ndarray) -> tuple[np.ndarray | None, bool]:
    """The FOV's outline, or None if the picture has no surround, and whether there are several photographs."""
    side = max(min(small.shape[:2]) // 30, 2)
    ends = slice(side), slice(-side, None)
    corners = np.stack([small[rows, columns].reshape(-1, 3) for rows in ends for columns in ends])
    colours = np.median(corners, axis=1)
    black = (colours.max(axis=1) < BLACK) & (np.ptp(colours, axis=1) < 8)
    # A cropped photograph may show its surround in one or two corners alone.
    samples = (corners[black] if 0 < black.sum() < 3 else corners).reshape(-1, 3)
    surround = np.median(samples, axis=0).round()
    red, green, blue = cv2.split(cv2.absdiff(small, (*surround, 0.0)))
    # Red tells the retina from stray light best. The other channels count too, for red-free photographs.
    difference = cv2.max(red, cv2.convertScaleAbs(cv2.max(green, blue), alpha=0.7))
    sample = difference[::4, ::4]
    otsu, _ = cv2.threshold(sample, 0, 255, cv2.THRESH_OTSU)
    if not (sample > otsu).any():
        return None, False
    typical = float(np.median(sample[sample > otsu]))
    unevenness = float(np.median(np.abs(samples - surround).max(axis=1)))
    if np.ptp(surround) > max(0.25 * typical, 8) or unevenness > 0.1 * typical:
        return None, False

    noise = max(2.5 * unevenness, 1.5)
    brush = np.ones((max(small.shape) // 100 * 2 + 1,) * 2, np.uint8)
    smallest, largest = (f(difference, np.ones((2 * EDGE_REACH - 1,) * 2, np.uint8)) for f in (cv2.erode, cv2.dilate))
    sharp = largest + np.float32(noise) > 2 * (smallest + np.float32(noise))
    candidates = []
    for threshold in dict.fromkeys(int(max(level * typical, noise)) for level in EDGE_LEVELS):
        # Opening removes burned-in text, even where it touches the FOV.
        region = cv2.morphologyEx((difference > threshold).view(np.uint8), cv2.MORPH_OPEN, brush)
        if (outline := _fitted_outline(region, sharp, surround.max() >= BLACK)) is not None:
            candidates.append(_Candidate(outline, _clarity(outline, difference, noise), region))
            first, least_area = candidates[0], LEAST_SHARE * np.count_nonzero(difference > noise)
            area = cv2.contourArea(first.outline)
            if first.evidence > 0.85 * np.sqrt(4 * np.pi * max(area, least_area)):
                break  # A clear edge runs all around it. Any fainter one is that of a frame, as in a turned picture.
            if area > least_area and first.evidence > max(0.97 * len(first.clarity), 0.5 * np.sqrt(4 * np.pi * area)):
                break  # The same, wherever it does not touch the picture's edges.
    if not candidates:
        return None, False
    most = max(candidate.evidence for candidate in candidates)
    best = next(candidate for candidate in candidates if candidate.evidence >= 0.95 * most)
    if _has_second_photograph(best.outline, best.region):
        return Box(*cv2.boundingRect(best.region)).corners, True
    return best.outline if most else None, False


def _fitted_outline(region: np.ndarray, sharp: np.ndarray, bright_surround: bool) -> np.ndarray | None:
    """A clipped circle through the sharp part of the largest region's edge. A region of another shape gets its hull."""
    contours, _ = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    contour = max(contours, key=cv2.contourArea, default=None)
    if contour is None or cv2.contourArea(contour) < 0.02 * region.size:
        return None
    points, box = contour[:, 0], Box(*cv2.boundingRect(contour))
    sides, straight = _straightest_sides(points)
    on_sides = (np.abs(np.tile(points + 0.5, 2) - sides) < 2).any(axis=1)
    arc = points[~on_sides & sharp[points[:, 1], points[:, 0]]] + 0.5
    rim = fit_ellipse(arc[:: len(arc) // 300 + 1]) if len(arc) >= 24 else None
    if rim and rim.radii.max() < 2 * max(region.shape):
        # Networks take a bright fringe for exudates, so keep clear of it even where the rim is not quite round.
        outwards = np.percentile(rim.beyond(arc), 5).clip(-5, 0) - 0.3 if bright_surround else 0.5
        outline = rim.clipped(_clipping(rim, sides, straight, region.shape), float(outwards))
        # A short arc says little about the rest of the circle, which then must not cut into the region.
        long_arc = rim.support * len(arc) > 0.25 * 2 * np.pi * rim.radii.mean()
        sure = long_arc or cv2.countNonZero(_beyond(outline, region)) < 0.01 * cv2.countNonZero(region)
        if sure and (rim.support >= LEAST_SUPPORT or _has_second_photograph(outline, region)):
            return outline
    if cv2.contourArea(contour) > 0.97 * (box.width - 1) * (box.height - 1):
        return box.corners
    hull = cv2.convexHull(points.astype(np.float32) + 0.5)[:, 0]
    return hull if cv2.contourArea(contour) >= 0.75 * cv2.contourArea(hull) else None  # A ragged region is no FOV.


def _straightest_sides(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where a contour runs longest along one line at its left, top, right and bottom, and for how long.

    Unlike its box, these lines ignore a notch or a label that sticks out.
    """
    places, lengths = [], []
    for far, axis in product((0, 1), (0, 1)):
        values = points[:, axis]
        counts = np.bincount(values[(values >= (values.min() + values.max()) / 2) == far])
        line = counts.argmax()
        places.append(line + far)
        lengths.append(counts[max(line - 1, 0) : line + 2].sum())
    return np.array(places), np.array(lengths)


def _clipping(rim: Ellipse, sides: np.ndarray, straight: np.ndarray, shape: tuple[int, ...]) -> Box:
    """The box of those sides that clip the circle. At the others, the region may just end in a shadow."""
    heights = (sides - np.tile(rim.centre, 2)) / np.tile(rim.radii, 2)
    chords = 2 * np.tile(rim.radii[::-1], 2) * np.sqrt((1 - heights**2).clip(0))
    clips = (straight > 0.4 * chords) & (chords > 0.3 * rim.radii.min())
    left, top, right, bottom = np.where(clips, sides, (0, 0, *shape[::-1])).tolist()
    return Box(left, top, right - left, bottom - top)


def _clarity(outline: np.ndarray, difference: np.ndarray, noise: float) -> np.ndarray:
    line = cv2.polylines(np.zeros_like(difference), [outline.astype(np.int32)], True, 1)
    points = cv2.findNonZero(line).reshape(-1, 2)
    outwards = points - (outline.min(axis=0) + outline.max(axis=0)) / 2
    outwards *= EDGE_REACH / (np.hypot(*outwards.T)[:, None] + 1e-6)
    pairs = np.rint([points - outwards, points + outwards]).astype(int)
    pairs = pairs[:, ((pairs >= 0) & (pairs < difference.shape[::-1])).all(axis=(0, 2))]
    inside, outside = difference[pairs[..., 1], pairs[..., 0]] + noise
    return np.asarray((np.log(inside / outside) / np.log(CLEAR_EDGE)).clip(0, 1))


def _beyond(outline: np.ndarray, region: np.ndarray) -> np.ndarray:
    return np.asarray(cv2.fillConvexPoly(region.copy(), outline.astype(np.int32), 0))


def _has_second_photograph(outline: np.ndarray, region: np.ndarray) -> bool:
    rest, area = _beyond(outline, region), cv2.contourArea(outline)
    if cv2.countNonZero(rest) < SECOND_PHOTOGRAPH * area:
        return False
    # A halo around the FOV or a caption can be as large, but not as thick.
    return bool(cv2.distanceTransform(np.pad(rest, 1), cv2.DIST_L2, 3).max() > 0.5 * np.sqrt(area / np.pi))
