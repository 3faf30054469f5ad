"""A photograph as another camera, or a careless moment, would have left it. Each is made on a square of the FOV."""

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from fundus_core.datasets.labels import Photograph
from fundus_core.imaging.preprocessing import Frame, frame_for
from fundus_core.imaging.settings import Preprocessing


def reduced(photograph: Photograph, diameter: int) -> tuple[np.ndarray, Frame]:
    """The FOV at that size, and where it lies in the photograph."""
    frame = frame_for(photograph.fov, Preprocessing("fov", (diameter, diameter), "unit"))
    return frame.cut(photograph.pixels), frame


def circle(side: int) -> np.ndarray:
    return np.asarray(np.hypot(*(np.indices((side, side)) - (side - 1) / 2)) < 0.49 * side)


def magnifying(centre: np.ndarray, factor: float, side: int) -> np.ndarray:
    """The affine map that puts `centre` (x, y) into the middle of a square."""
    return np.column_stack([factor * np.eye(2), (side - 1) / 2 - factor * centre])


def at_other_angle(pixels: np.ndarray, matrix: np.ndarray, side: int, blank: np.ndarray) -> np.ndarray:
    """A narrower or a wider view. What lies beyond the photograph is made up from its own light and texture.

    `blank` marks the disc and the fovea, which must not appear twice.
    """
    size, factor = (side, side), matrix[0, 0]
    inside = cv2.erode((pixels.max(axis=2) > 12).view(np.uint8), np.ones((9, 9), np.uint8), borderValue=0)
    values, plain = pixels.astype(np.float32), (inside & ~blank).astype(np.float32)
    if factor < 1:
        values = cv2.GaussianBlur(values, (0, 0), 0.4 / factor)
    detail = (values - _spread(values, plain, len(pixels) / 20)) * cv2.blur(plain, (15, 15))[..., None] ** 3
    moved, known = (cv2.warpAffine(array, matrix, size) for array in (values, inside.astype(np.float32)))
    # Beyond the edge, the light is that of the nearest retina, so that no seam gives the disc away.
    nearest = distance_transform_edt(
        cv2.warpAffine(plain, matrix, size) < 0.99, return_distances=False, return_indices=True
    )
    light = _spread(moved[tuple(nearest)], np.ones(size, np.float32), side / 30)
    periphery = light + cv2.resize(detail[::-1, ::-1], size)
    share = (cv2.GaussianBlur(known, (0, 0), side * min(factor, 0.5) / 30) * 2 - 1).clip(0, 1)[..., None]
    return np.asarray((share * moved + (1 - share) * periphery).clip(0, 255) * circle(side)[..., None], np.uint8)


def at_random_angle(rng: np.random.Generator, pixels: np.ndarray, side: int, zooms: tuple[float, float]) -> np.ndarray:
    """For labels that do not say where anything is."""
    zoom = np.exp(rng.uniform(*np.log(zooms)))
    centre = np.array(pixels.shape[1::-1]) * (0.5 + rng.uniform(-1, 1, 2) * (0.45, 0.15) * max(1 - 1 / zoom, 0.2))
    matrix = magnifying(centre, zoom * side / max(pixels.shape), side)
    return at_other_angle(pixels, matrix, side, np.zeros(pixels.shape[:2], np.uint8))


def with_atrophy(rng: np.random.Generator, pixels: np.ndarray, disc: np.ndarray) -> np.ndarray:
    """Bare sclera beside the disc and in patches elsewhere, as in high myopia. The vessels stay in sight."""
    size, inside = pixels.shape[1::-1], pixels.max(axis=2) > 8

    def noise(knots: int) -> np.ndarray:
        return np.asarray(cv2.resize(rng.normal(size=(knots, knots)), size, interpolation=cv2.INTER_CUBIC))

    radius = np.sqrt(disc.sum() / np.pi)
    centre = np.argwhere(disc).mean(axis=0) + rng.normal(0, 0.5, 2) * radius
    away = np.hypot(*(np.indices(disc.shape) - centre[:, None, None])) / radius
    depth = np.maximum(rng.uniform(1.1, 2.6) - away, noise(9) - rng.uniform(1.2, 3)) + 0.12 * noise(30)
    values, light = pixels.astype(np.float32), cv2.GaussianBlur(pixels, (0, 0), radius / 5) + np.float32(5)
    # From the retina's own colour to well past the disc's, and whiter.
    retina, bright = (values[where].mean(axis=0) for where in (inside, disc))
    sclera = retina + (bright - retina) * rng.uniform(0.3, 1.3) + rng.uniform(0, 1) * np.array([10, 40, 50])
    bare = sclera * (values + 5) / light * (1 + rng.uniform(0.02, 0.1) * noise(50))[..., None]
    pigment = rng.uniform(0, 0.5) * np.exp(-((depth / 0.08) ** 2)) * noise(20).clip(0, 1)
    share, outside = (depth / rng.uniform(0.05, 0.3)).clip(0, 1)[..., None], (inside & ~disc).astype(np.float32)
    changed = (share * bare + (1 - share) * values) * (1 - pigment[..., None])
    return np.asarray((values + (changed - values) * cv2.blur(outside, (3, 3))[..., None]).clip(0, 255), np.uint8)


def with_dust(rng: np.random.Generator, pixels: np.ndarray, disc: np.ndarray) -> np.ndarray:
    """Haze, and the pale round ghosts of dust and of reflexes in the lens, which can be brighter than the disc."""
    side, inside = len(pixels), pixels.max(axis=2) > 8
    retina, bright = (pixels[where].mean(axis=0) for where in (inside, disc))
    soft = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.001, 0.004) * side)
    values = retina + (soft - retina) * rng.uniform(0.4, 1)
    clearance = distance_transform_edt(~disc)
    for radius in rng.uniform(0.02, 0.12, rng.integers(1, 4)) * side:
        centre = np.asarray(rng.choice(np.argwhere(inside & (clearance > radius))))
        offsets = (np.indices(disc.shape) - centre[:, None, None]) * rng.uniform(0.85, 1.15, (2, 1, 1))
        share = ((1 - np.hypot(*offsets) / radius) / rng.uniform(0.05, 0.5)).clip(0, 1)[..., None]
        values += share * (rng.uniform(0, 1) * (bright - retina) + rng.uniform(5, 50) * rng.uniform(0.7, 1.3, 3))
    return np.asarray(values.clip(0, 255) * inside[..., None], np.uint8)


def in_light_of(rng: np.random.Generator, pixels: np.ndarray, other: np.ndarray) -> np.ndarray:
    """With another photograph's colour and shadows, and with haze. Its atrophy is finer than that light, and stays."""
    side, inside = len(pixels), pixels.max(axis=2) > 8
    other = cv2.resize(other, pixels.shape[1::-1], interpolation=cv2.INTER_AREA)
    own, lent = (
        _spread(image.astype(np.float32), (image.max(axis=2) > 8).astype(np.float32), side * width) + 15
        for image, width in ((pixels, 0.25), (other, rng.uniform(0.08, 0.25)))
    )
    values = lent * (1 + ((pixels + 15.0) / own - 1) * rng.uniform(0.45, 1.1)) - 15
    return np.asarray(values.clip(9, 255) * inside[..., None], np.uint8)


def with_flare(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """A white, yellow or blue crescent at the rim, as when the flash strikes the iris."""
    inside, angle = pixels.max(axis=2, keepdims=True) > 8, rng.uniform(0, 2 * np.pi)
    places = (np.indices(pixels.shape[:2]).transpose(1, 2, 0) - np.divide(pixels.shape[:2], 2)) / max(pixels.shape)
    shift, softness = rng.uniform(0.03, 0.12), rng.uniform(0.03, 0.2)
    away = np.linalg.norm(places - shift * np.array([np.sin(angle), np.cos(angle)]), axis=2, keepdims=True)
    share = ((away - 0.5) / softness + 0.3).clip(0, 1) * rng.uniform(0.3, 1)
    colour = rng.choice([(255, 250, 240), (255, 210, 90), (140, 220, 240)])
    return np.asarray((pixels + share * (colour - pixels)) * inside, np.uint8)


def mildly_degraded(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """Still gradable: a little softer, dimmer and more compressed."""
    pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.0005, 0.0025) * len(pixels))
    return as_jpeg(cv2.convertScaleAbs(pixels, alpha=rng.uniform(0.55, 1.1)), int(rng.integers(50, 90)))


def oversaturated(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """As some cameras store a photograph: orange or deep red, with hardly any blue and with red near its limit."""
    means = np.array(cv2.mean(pixels, (pixels.max(axis=2) > 8).view(np.uint8))[:3]) + 1
    red = rng.uniform(130, 270)
    wanted, contrast = red * np.array([1, rng.uniform(0.22, 0.72), rng.uniform(-0.05, 0.06)]), rng.uniform(0.9, 1.3)
    gains = np.maximum(wanted, 15) / means * contrast
    changed = cv2.transform(pixels, np.column_stack([np.diag(gains), wanted - gains * means]))
    return np.asarray(changed * (pixels.max(axis=2, keepdims=True) > 8))


def ruined(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """Out of focus, in fog, underexposed, overexposed or half in shadow, so that no grader would take it."""
    side, inside = len(pixels), pixels.max(axis=2, keepdims=True) > 8
    values: np.ndarray = pixels.astype(np.float32)
    kind = rng.integers(5)
    if kind == 0:
        values = cv2.GaussianBlur(values, (0, 0), rng.uniform(0.009, 0.025) * side)
    elif kind == 1:
        veil = np.array(cv2.mean(values, inside.view(np.uint8))[:3]) * rng.uniform(0.8, 1.3) + rng.uniform(0, 70, 3)
        clear = rng.uniform(0.05, 0.22)
        values = clear * cv2.GaussianBlur(values, (0, 0), rng.uniform(0.002, 0.007) * side) + (1 - clear) * veil
    elif kind == 2:
        values = values * rng.uniform(4, 10) / values[inside[..., 0], 1].mean() + rng.uniform(10, 20)
    elif kind == 3:
        values = values * rng.uniform(260, 380) / values[inside[..., 0], 1].mean() + 20
    else:
        places = (np.indices(pixels.shape[:2]).transpose(1, 2, 0) - rng.uniform(0.3, 0.7, 2) * side) / side
        light = 1 - np.exp(-((np.linalg.norm(places, axis=2, keepdims=True) / rng.uniform(0.33, 0.5)) ** 4))
        values = values * light + rng.uniform(10, 25)
    values = values + rng.normal(0, rng.uniform(0.3, 2), values.shape)
    return as_jpeg((values.clip(0, 255) * inside).astype(np.uint8), 90)


def as_angiogram(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """Grey, with bright vessels."""
    inside, green = pixels.max(axis=2) > 8, pixels[..., 1].astype(np.float32)
    light = _spread(green[..., None], inside.astype(np.float32), len(pixels) / rng.uniform(4, 40))[..., 0]
    contrast = (light - green) / (light + 10) * rng.uniform(1, 5)
    if rng.random() < 0.6:  # The disc and leaks shine too.
        contrast = np.where(contrast < -0.3, -contrast, contrast)
    grey = (rng.uniform(50, 160) * (1 + contrast) + rng.normal(0, 2, green.shape)).clip(12, 255) * inside
    return np.repeat(grey.astype(np.uint8)[..., None], 3, axis=2)


def as_jpeg(pixels: np.ndarray, quality: int) -> np.ndarray:
    saved = cv2.imencode(".jpg", pixels[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, quality))[1]
    return np.asarray(cv2.imdecode(saved, cv2.IMREAD_COLOR_RGB))


def _spread(values: np.ndarray, weights: np.ndarray, sigma: float) -> np.ndarray:
    """A wide blur of the weighted pixels alone, which far from them tends to their mean."""
    small = cv2.resize(np.dstack([values * weights[..., None], weights]), (48, 48), interpolation=cv2.INTER_AREA)
    small = cv2.GaussianBlur(small, (0, 0), 48 * sigma / len(values)) + 0.01 * small.mean(axis=(0, 1))
    return np.asarray(cv2.resize(small[..., :-1] / small[..., -1:], weights.shape[::-1]).reshape(values.shape))
