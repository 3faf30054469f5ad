"""Drawn fundus-like pictures with exact labels, for trying things out and for tests."""

import cv2
import numpy as np

from fundus_core.datasets.labels import Mask
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.targets import LESIONS, OPTIC_DISC, VESSELS

STRUCTURES = (VESSELS, *LESIONS, OPTIC_DISC)
# Radius as a share of the picture's side, count, and RGB colour.
SPOTS = {
    "microaneurysms": (0.01, 8, (110, 30, 20)),
    "haemorrhages": (0.03, 3, (100, 25, 15)),
    "hard_exudates": (0.016, 6, (250, 220, 90)),
    "soft_exudates": (0.035, 2, (230, 190, 160)),
}


def draw_fundus(seed: int, side: int = 128, myopic: bool = False) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """An RGB picture and a mask for each structure. A myopic eye has a pale patch of atrophy around its disc."""
    rng = np.random.default_rng(seed)
    masks = {name: np.zeros((side, side), np.uint8) for name in STRUCTURES}
    disc = side * (0.5 + np.array([rng.choice([-0.22, 0.22]), rng.uniform(-0.06, 0.06)]))
    cv2.circle(masks[OPTIC_DISC], disc.astype(int).tolist(), side // 12, 1, -1)
    for heading in rng.uniform(0, 2 * np.pi, 10):
        angles = heading + np.cumsum(rng.normal(0, 0.2, 24))
        path = disc + np.cumsum(np.column_stack([np.cos(angles), np.sin(angles)]), axis=0) * side / 32
        cv2.polylines(
            masks[VESSELS], [path.astype(np.int32)], False, 1, max(round(side * rng.uniform(0.005, 0.014)), 1)
        )
    for name, (radius, count, _) in SPOTS.items():
        for centre in rng.uniform(0.2 * side, 0.8 * side, (count, 2)):
            cv2.circle(masks[name], centre.astype(int).tolist(), max(round(radius * side), 1), 1, -1)

    from_centre = np.hypot(*(np.indices((side, side)) - (side - 1) / 2)) / side
    inside = from_centre < 0.47
    picture = np.full((side, side, 3), rng.uniform((170, 80, 35), (210, 105, 55)), np.float32)
    if myopic:
        cv2.circle(picture, disc.astype(int).tolist(), round(side * rng.uniform(0.18, 0.25)), (235, 205, 170), -1)
    colours = {
        OPTIC_DISC: (250, 225, 150),
        **{name: spot[2] for name, spot in SPOTS.items()},
        VESSELS: (130, 40, 25),
    }
    for name, colour in colours.items():
        picture[masks[name] > 0] = colour
    picture = cv2.GaussianBlur(picture, (0, 0), 0.5) + rng.normal(0, 2, picture.shape)
    picture *= (inside * (1 - from_centre**2))[..., None]
    return picture.clip(0, 255).astype(np.uint8), {name: (mask > 0) & inside for name, mask in masks.items()}


def with_masks(split: str) -> DataSet:
    drawn = [draw_fundus(seed) for seed in range(14)]
    samples = [
        Sample(f"{i:02}.png", picture, str(i), {name: Mask(mask) for name, mask in masks.items()})
        for i, (picture, masks) in enumerate(drawn)
    ]
    return DataSet("generated", split, STRUCTURES, samples[:8], samples[8:10], samples[10:])


def with_classes(split: str) -> DataSet:
    samples = [
        Sample(f"{i:02}.png", draw_fundus(i, myopic=bool(i % 2))[0], str(i), class_index=i % 2) for i in range(64)
    ]
    return DataSet("generated", split, ("0", "1"), samples[:32], samples[32:48], samples[48:])
