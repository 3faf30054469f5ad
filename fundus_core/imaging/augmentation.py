"""Random views of prepared images."""

import math

import cv2
import numpy as np

from fundus_core.imaging.settings import Augmentation


class RandomView:
    """One random flip, rotation, zoom and shift of a square around `centre` (x, y), to cut from several arrays."""

    def __init__(self, rng: np.random.Generator, limits: Augmentation, centre: tuple[float, float], side: int) -> None:
        turn, zoom, right, down, flip = rng.uniform(-1, 1, 5).tolist()
        angle, scale = math.radians(turn * limits.degrees), (1 + limits.zoom) ** zoom
        mirror = -1 if limits.mirror and flip < 0 else 1
        cos, sin = scale * math.cos(angle), scale * math.sin(angle)
        # Whole pixels, so that a shift alone does not blur.
        x, y = centre[0] + round(right * limits.shift * side), centre[1] + round(down * limits.shift * side)
        reach = math.ceil(side / 2 * (abs(cos) + abs(sin))) + 2
        left, top = max(int(x) - reach, 0), max(int(y) - reach, 0)
        middle = (side - 1) / 2
        self._side = side
        self._window = slice(top, int(y) + reach + 1), slice(left, int(x) + reach + 1)
        self._to_source = np.array(
            [
                [mirror * cos, -sin, x - left - middle * (mirror * cos - sin)],
                [mirror * sin, cos, y - top - middle * (mirror * sin + cos)],
            ]
        )
        self._kept = _half_plane(rng, side) if limits.rim and rng.random() < limits.rim else None

    def cut(self, array: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
        """(H, W, C) → float32 (side, side, C), zero beyond the array's edge."""
        source, size = array[self._window], (self._side, self._side)
        if not source.any():  # As most patches' lesion labels are.
            return np.zeros((*size, array.shape[-1]), np.float32)
        flags = interpolation | cv2.WARP_INVERSE_MAP
        view = cv2.warpAffine(source.astype(np.float32), self._to_source, size, flags=flags)
        return (view if self._kept is None else cv2.copyTo(view, self._kept)).reshape(*size, -1)


def _half_plane(rng: np.random.Generator, side: int) -> np.ndarray:
    """A mask that keeps at least half of a square."""
    angle, places = rng.uniform(0, 2 * math.pi), np.linspace(-1, 1, side)
    return (places * math.cos(angle) + places[:, None] * math.sin(angle) < rng.random()).view(np.uint8)


def _relit(rng: np.random.Generator, pixels: np.ndarray, limits: Augmentation) -> np.ndarray:
    """The changes in light that hide a bright disc or feign one. What lies outside the FOV stays zero."""
    size, inside = pixels.shape[1::-1], (pixels[..., 1] != 0).view(np.uint8)
    if limits.flattening and rng.random() < 0.5:
        small = cv2.GaussianBlur(
            cv2.resize(pixels, (24, 24), interpolation=cv2.INTER_AREA), (0, 0), rng.uniform(0.7, 2)
        )
        pixels = pixels - cv2.resize(small * rng.uniform(0, limits.flattening, 3).astype(np.float32), size)
    if limits.shading and rng.random() < 0.5:
        knots = int(rng.integers(2, 7))
        light = rng.normal(size=(knots, knots, 1)) + rng.normal(0, 0.4, (knots, knots, 3))
        light = (light * rng.uniform(0, limits.shading)).astype(np.float32)
        pixels = pixels + cv2.resize(light, size, interpolation=cv2.INTER_CUBIC)
    if limits.saturation and rng.random() < limits.saturation:
        pixels = np.minimum(pixels, np.array([rng.uniform(0, 1.5), np.inf, np.inf], np.float32))
    return np.asarray(cv2.copyTo(pixels, inside))


def jitter(rng: np.random.Generator, pixels: np.ndarray, limits: Augmentation) -> np.ndarray:
    """Change the light, sharpness and noise of float32 (H, W, 3)."""
    if limits.flattening or limits.shading or limits.saturation:
        pixels = _relit(rng, pixels, limits)
    draws = rng.uniform(-1, 1, 5)
    contrast = 1 + limits.contrast * draws[0]
    gain = (1 + limits.brightness * draws[1]) * (1 + limits.colour * draws[2:])
    offset = gain * (1 - contrast) * sum(cv2.mean(pixels)) / 3
    matrix = np.diag(gain * contrast)
    if limits.mixing and rng.random() < 0.5:
        leaks = rng.uniform(-limits.mixing, limits.mixing, (3, 3))
        matrix = matrix @ (np.eye(3) + leaks - np.diag(leaks.sum(axis=1)))  # Grey stays grey.
    pixels = cv2.transform(pixels, np.column_stack([matrix, offset]))
    if limits.blur and rng.random() < 0.25:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.3, 1) * limits.blur)
    if limits.sharpening and rng.random() < 0.25:
        pixels += (pixels - cv2.GaussianBlur(pixels, (0, 0), rng.uniform(1, 3))) * rng.uniform(0, limits.sharpening)
    if limits.noise and rng.random() < 0.25:
        noise = rng.standard_normal(pixels.shape, np.float32)
        if limits.grain:
            noise = cv2.GaussianBlur(noise, (0, 0), rng.uniform(0.2, 1) * limits.grain)
            noise /= noise.std()
        pixels += noise * np.float32(rng.uniform(0, limits.noise))
    return _saved_poorly(rng, pixels, limits)


def _saved_poorly(rng: np.random.Generator, pixels: np.ndarray, limits: Augmentation) -> np.ndarray:
    """As if the photograph had been stored smaller or as a JPEG file, and enlarged again."""
    size = pixels.shape[1::-1]
    if limits.shrinking and rng.random() < 0.25:
        scale = limits.shrinking ** -rng.uniform(0.3, 1)
        pixels = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    if limits.jpeg and rng.random() < limits.jpeg:
        gain = rng.uniform(4, 12)  # A retina's standard deviation is about this many levels.
        levels = cv2.convertScaleAbs(pixels, alpha=gain, beta=128)
        saved = cv2.imencode(".jpg", levels[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 91))))[1]
        pixels = (cv2.imdecode(saved, cv2.IMREAD_COLOR_RGB) - np.float32(128)) / np.float32(gain)
    return pixels if pixels.shape[1::-1] == size else cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC)
