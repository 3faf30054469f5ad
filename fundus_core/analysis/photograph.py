"""One photograph: the models fill an eye, and then the measurements read it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import overload

import numpy as np

from fundus_core.analysis.atrophy import doubts_from_myopia
from fundus_core.analysis.disc_marks import clear_disc
from fundus_core.analysis.model_set import Models, ModelSet
from fundus_core.analysis.plausibility import why_no_fundus, why_unusable
from fundus_core.analysis.result import Analysis
from fundus_core.datasets.labels import Mask, Photograph
from fundus_core.errors import UnreadableFile, UserError
from fundus_core.files.decoding import Source, decode
from fundus_core.files.images import as_rgb, name_of
from fundus_core.measurements.declaration import QUALITY_GROUP, measure
from fundus_core.measurements.eye import Eye
from fundus_core.measurements.quality import QUALITY_CLASSES, why_ungradable
from fundus_core.models.prediction import Predictor, Segmentation
from fundus_core.parallel import WORKERS, map_ahead
from fundus_core.targets import VESSELS

Image = str | Path | np.ndarray


class Analyser:
    """Loaded models, which `callers` threads may use at once."""

    def __init__(self, models: ModelSet, callers: int = 1) -> None:
        self._models = models
        self._predictors = [Predictor.open(folder, callers) for folder in models.folders]
        self._gate = next((folder.name for folder in models.folders if folder.card.classes == QUALITY_CLASSES), None)

    def __call__(
        self, source: Source, tta: bool, fundus_check: bool, masks: Mapping[str, Source], pixel_size: float | None
    ) -> Analysis:
        raster = decode(source)
        photograph = Photograph(source.name if isinstance(source, Path) else "array", as_rgb(raster, source))
        eye = Eye(photograph.pixels, photograph.fov, pixel_size=pixel_size or raster.pixel_size)
        del raster
        if cause := why_unusable(eye.view) or (fundus_check and why_no_fundus(eye.view)):
            raise UnreadableFile(name_of(source), cause)
        for name, mask in masks.items():
            eye.masks[name] = Mask(mask).truth(photograph).mask & eye.fov.mask()
        segmentations = self._fill(eye, tta)
        clear_disc(eye, segmentations)
        measurements, targets = self._models.measurements, [t for t in self._models.targets if eye.has(t.name)]
        if fundus_check and self._gate and (cause := why_ungradable(eye, self._gate)):
            values, _ = measure(eye, [found for found in measurements if found.group == QUALITY_GROUP])
            empty = dict.fromkeys(column.name for column in self._models.columns())
            return Analysis(eye, "ungradable", empty | values, cause, targets, segmentations)
        if fundus_check:
            eye.doubts.update(doubts_from_myopia(eye, self._models.folders, segmentations))
        values, reasons = measure(eye, measurements)
        return Analysis(eye, "ok", values, " ".join(reasons), targets, segmentations)

    def _fill(self, eye: Eye, tta: bool) -> dict[str, Segmentation]:
        segmentations = {}
        for model, folder, predictor in zip(self._models.chosen, self._models.folders, self._predictors, strict=True):
            if predictor.card.classifies:
                vessels = eye.masks[VESSELS] if predictor.card.preprocessing.region == "vessel_box" else None
                can_crop = vessels is None or vessels.any()
                found = predictor.classify(eye.pyramid, eye.fov, vessels) if can_crop else None
                eye.probabilities[folder.name] = found
            elif wanted := [t for t in predictor.card.targets if t.name in model.structures and not eye.has(t.name)]:
                segmentation = predictor.segment(eye.pyramid, eye.fov, tta)
                for target in wanted:
                    segmentations[target.name] = segmentation
                    if target.kind == "point":
                        eye.points[target.name] = segmentation.point(target.name)
                    else:
                        eye.masks[target.name] = segmentation.mask(target.name)
        return segmentations


@overload
def analyze(image: Image, models: Models = None, **options: object) -> Analysis: ...
@overload
def analyze(image: list[Image] | tuple[Image, ...], models: Models = None, **options: object) -> list[Analysis]: ...
def analyze(  # type: ignore[misc]
    image: Image | Sequence[Image],
    models: Models = None,
    *,
    swap: Models = None,
    tta: bool = False,
    fundus_check: bool = True,
    all_columns: bool = False,
    pixel_size: float | None = None,
    masks: Mapping[str, Image] | None = None,
) -> Analysis | list[Analysis]:
    """Segment and measure a photograph, given as a file or as an RGB array, or a list of them.

    The options are those of `fundus analyze`. `masks` has one photograph's own masks, by structure. Raises
    UnreadableFile, with the cause, for what the command would mark as failed.

    Example:
        >>> import skimage.data
        >>> analyze(skimage.data.retina(), "vessels").masks["vessels"].shape
        (1411, 1411)
    """
    # Nested lists of numbers are one picture.
    many = isinstance(image, list | tuple) and all(isinstance(item, Image) for item in image)
    if many and masks:
        raise UserError("`masks` are those of one photograph. For several, call analyze_files with a folder of masks.")
    given = {name: _as_source(mask) for name, mask in (masks or {}).items()}
    chosen = ModelSet.open(models, swap, fundus_check, all_columns).with_masks_of(given)
    analyser = loaded(chosen, WORKERS if many else 1)

    def one(item: Image) -> Analysis:
        return analyser(_as_source(item), tta, fundus_check, given, pixel_size)

    return list(map_ahead(one, image)) if many else one(image)  # type: ignore[arg-type]


@lru_cache(2)
def loaded(models: ModelSet, callers: int) -> Analyser:
    """The analyser for these models, kept for the next call."""
    if any(
        folder.fingerprint() != model.fingerprint for folder, model in zip(models.folders, models.chosen, strict=True)
    ):
        raise UserError("A model changed while it was in use. Run the same command again.")
    return Analyser(models, callers)


def _as_source(image: Image) -> Source:
    return Path(image) if isinstance(image, str | Path) else np.asarray(image)
