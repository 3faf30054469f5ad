"""`disc`: the optic disc and the fovea. Each network labels other cameras' photographs for the next.

The third also learns that myopic atrophy is no disc. The fourth learns that of dust too, and learns oval outlines.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import distance

from experiments.shipped import sets, views
from experiments.shipped.stage import train_stage
from fundus_core import load_dataset
from fundus_core.datasets.labels import Label, Mask, Photograph, Point, Truth
from fundus_core.datasets.samples import Sample
from fundus_core.measurements.declaration import Unmeasurable
from fundus_core.measurements.eye import Eye
from fundus_core.measurements.zones import disc_of
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Predictor
from fundus_core.parallel import WORKERS, map_ahead
from fundus_core.targets import FOVEA, OPTIC_DISC, target
from fundus_core.training.sources import Source
from keras_lmbf.presets import PRESETS
from keras_lmbf.recipes import OTHER_DISCS, recipe_for

TARGETS = (OPTIC_DISC, FOVEA)
RECIPE = replace(
    recipe_for("robust", list(map(target, TARGETS)), "idrid", PRESETS["deeper"]),
    augmentation=replace(OTHER_DISCS, zoom=0.35, shrinking=2, jpeg=0.1, rim=0.2),
    wide_patch=320,
    focus=0.6,
    prior=0.02,
    learning_rate=0.006,
    steps=2000,
    validations=4,
)
SECOND = replace(RECIPE, learning_rate=0.004, steps=6000, validations=8)
THIRD = replace(SECOND, learning_rate=0.003, weight_decay=0.1, validations=4)
FOURTH = replace(THIRD, learning_rate=0.002, steps=12_000, validations=12)
SIDE = RECIPE.preprocessing.size[0]
ODIR_IMAGES = 1500
# A label that a model made is kept only if the eye's anatomy agrees with it.
DISC_DIAMETERS, FOVEA_DISTANCES, STEEPEST_SLOPE = (0.1, 0.3), (1.8, 3.4), 0.5
# A disc with atrophy beside it is wider than this in ODIR, or has a ragged outline.
WIDEST_IN_ODIR, LEAST_SOLIDITY = 0.21, 0.94
FAINTEST_FOVEA = 0.1
LEAST_OVAL_DICE = 0.96  # Between a model's disc and the ellipse that takes its place.
DESCRIPTION = {
    "misled_by_myopia": True,
    "known_faults": "It can take myopic atrophy or a scar for the disc, and miss a fovea that is faint or diseased.",
}


def build(data: Path, out: Path) -> ModelFolder:
    drawn = [
        Source(load_dataset("idrid", data / "IDRiD", structures=TARGETS)),
        Source(sets.ords(data)),
        Source(sets.fovea(data), 2),
    ]
    first = train_stage(out / "labelled", drawn, TARGETS, PRESETS["deeper"], RECIPE)
    drawn = [replace(source, weight=0.9) for source in drawn]
    sources = chain(drawn, _taught(data, first))
    second = train_stage(out / "self-trained", sources, TARGETS, PRESETS["deeper"], SECOND, first, first)
    sources = chain(drawn, _taught(data, second, against_atrophy=True))
    third = train_stage(out / "atrophy", sources, TARGETS, PRESETS["deeper"], THIRD, second, second)
    drawn = [replace(source, weight=weight) for source, weight in zip(drawn, (1.6, 2, 0.8), strict=True)]
    sources = chain(drawn, _taught(data, third, against_atrophy=True, oval=True, against_dust=True))
    return train_stage(out / "oval", sources, TARGETS, PRESETS["deeper"], FOURTH, third, third)


def _taught(
    data: Path, folder: ModelFolder, against_atrophy: bool = False, oval: bool = False, against_dust: bool = False
) -> Iterator[Source]:
    teacher = Predictor.open(folder, WORKERS)
    if against_atrophy:
        thresholds = folder.card.thresholds | {FOVEA: FAINTEST_FOVEA}
        teacher = replace(teacher, card=replace(folder.card, thresholds=thresholds))
    label = partial(_model_labelled, teacher, against_atrophy, oval)
    table = sets.odir(data).query("part == 'train'")
    table = table.iloc[np.argsort(-table["label"].to_numpy(), kind="stable")[:ODIR_IMAGES]]  # With every myopic eye.
    others = [sample for samples in sets.of_other_cameras(data, "train").values() for sample in samples]
    clinics = list(filter(None, map_ahead(lambda pair: label(*pair), zip(table["sample"], table["eye"], strict=True))))
    studies = list(filter(None, map_ahead(label, others)))
    yield _source("odir", clinics, 2.4)
    yield _source("other cameras", studies, 1.2)
    yield _source("other angles", map_ahead(at_other_angle, enumerate([*studies * 2, *clinics[::2]])), 2.2)
    if against_atrophy:
        atrophic = partial(_drawn_on, views.with_atrophy)
        yield _source("atrophy", map_ahead(atrophic, enumerate([*studies, *clinics])), 2.2)
    if against_dust:
        yield _source("dust", map_ahead(partial(_drawn_on, views.with_dust), enumerate(clinics)), 1.2)


def _source(name: str, samples: Iterable[Sample], weight: float) -> Source:
    return Source(sets.training_only(name, list(samples), TARGETS, (FOVEA,)), weight)


def _model_labelled(
    teacher: Predictor, strict: bool, oval: bool, sample: Sample, side: str | None = None
) -> Sample | None:
    """The sample with the teacher's disc and fovea where it has none. `side` is the eye, if that is known."""
    photograph = sample.open()
    result = teacher.segment(photograph.pixels, photograph.fov, tta=True)
    disc_label, known = sample.labels.get(OPTIC_DISC), sample.labels.get(FOVEA)
    mask = disc_label.truth(photograph).mask if disc_label else result.mask(OPTIC_DISC)
    place = (known.x, known.y) if isinstance(known, Point) else result.point(FOVEA)
    eye = Eye(photograph.pixels, photograph.fov, {OPTIC_DISC: mask}, {FOVEA: place})
    try:
        disc = disc_of(eye)
    except Unmeasurable:
        return None
    if not DISC_DIAMETERS[0] <= disc.diameter / eye.fov.diameter <= DISC_DIAMETERS[1]:
        return None
    if strict and side and (disc.diameter > WIDEST_IN_ODIR * eye.fov.diameter or disc.solidity < LEAST_SOLIDITY):
        return None
    labels: dict[str, Label] = {OPTIC_DISC: disc_label or (_Oval if oval else _Outline)(mask)}
    if oval and not disc_label:
        ellipse = labels[OPTIC_DISC].truth(photograph).mask
        if 1 - distance.dice(mask.ravel(), ellipse.ravel()) < LEAST_OVAL_DICE:
            return None
    if place:
        right, down = (place - disc.centre) / disc.diameter
        near = FOVEA_DISTANCES[0] <= np.hypot(right, down) <= FOVEA_DISTANCES[1]
        if near and abs(down) < STEEPEST_SLOPE * abs(right) and side in (None, "left" if right > 0 else "right"):
            labels[FOVEA] = Point(*(round(float(value), 1) for value in place))
    # In ODIR, a disc on the side that the eye's name implies vouches for itself.
    on_its_side = side == ("left" if disc.centre[0] < photograph.shape[1] / 2 else "right")
    return replace(sample, labels=labels) if FOVEA in labels or on_its_side or disc_label else None


class _Outline:
    """A mask as the convex hull of its pixels, which is smooth and small."""

    def __init__(self, mask: np.ndarray) -> None:
        self._hull = cv2.convexHull(cv2.findNonZero(mask.view(np.uint8)))

    def truth(self, photograph: Photograph) -> Truth:
        return Truth(cv2.fillConvexPoly(np.zeros(photograph.shape, np.uint8), self._hull, 1).view(bool))

    def fingerprint(self) -> object:
        return None


class _Oval:
    """A mask as the ellipse that fits its outline. A spur widens a hull far more than it does this."""

    def __init__(self, mask: np.ndarray) -> None:
        outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        self._ellipse = cv2.fitEllipse(max(outlines, key=len))

    def truth(self, photograph: Photograph) -> Truth:
        return Truth(cv2.ellipse(np.zeros(photograph.shape, np.uint8), self._ellipse, (1,), -1).view(bool))

    def fingerprint(self) -> object:
        return None


def at_other_angle(numbered: tuple[int, Sample]) -> Sample:
    """With the disc from 4% to 35% of the FOV. A narrow view may leave out the disc, the fovea or both."""
    seed, sample = numbered
    rng, (pixels, disc, fovea) = np.random.default_rng(seed), _reduced(sample, 2 * SIDE)
    moments = cv2.moments(disc)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    diameter = 2 * np.sqrt(moments["m00"] / 255 / np.pi)
    share = rng.uniform(0.04, 0.11) if seed % 2 else rng.uniform(0.22, 0.36)
    factor, anchor = share * SIDE / diameter, centre if fovea is None or rng.random() < 0.65 else fovea
    matrix = views.magnifying(anchor + rng.uniform(-0.25, 0.25, 2) * SIDE / factor, factor, SIDE)
    blank = np.zeros(disc.shape, np.uint8)
    for place in (centre, np.array(disc.shape[::-1]) / 2 if fovea is None else fovea):
        cv2.circle(blank, np.rint(place).astype(int).tolist(), round(1.2 * diameter), 1, -1)
    labels: dict[str, Label] = {
        OPTIC_DISC: Mask((cv2.warpAffine(disc, matrix, (SIDE, SIDE)) > 127) & views.circle(SIDE))
    }
    if fovea is not None:
        labels[FOVEA] = Point(*(matrix @ [*fovea, 1]).round(1).tolist())
    return Sample(f"{seed} {sample.name}", views.at_other_angle(pixels, matrix, SIDE, blank), sample.patient, labels)


def _drawn_on(draw: Callable[..., np.ndarray], numbered: tuple[int, Sample]) -> Sample:
    """With something that is no disc drawn around the disc."""
    seed, sample = numbered
    pixels, disc, fovea = _reduced(sample, SIDE)
    labels: dict[str, Label] = {OPTIC_DISC: Mask(disc > 127)}
    if fovea is not None:
        labels[FOVEA] = Point(*fovea.round(1).tolist())
    changed = draw(np.random.default_rng(seed), pixels, disc > 127)
    return Sample(f"{seed} {sample.name}", changed, sample.patient, labels)


def _reduced(sample: Sample, diameter: int) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The FOV at that size, the disc's coverage, and the fovea's place if it is known."""
    photograph, known = sample.open(), sample.labels.get(FOVEA)
    pixels, frame = views.reduced(photograph, diameter)
    fovea = frame.from_photograph((known.x, known.y)) if isinstance(known, Point) else None
    return pixels, frame.coverage(sample.labels[OPTIC_DISC].truth(photograph).mask), fovea
