"""One photograph through every model."""

import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from fundus_core.analysis import measurements, quality
from fundus_core.analysis.measurements import Measurements
from fundus_core.analysis.plausibility import why_no_fundus
from fundus_core.errors import UnreadableFile, UserError, listing
from fundus_core.files.images import name_of, read_image
from fundus_core.imaging.fov_detection import detect_fov
from fundus_core.imaging.overlays import STRUCTURE_COLOURS, paint
from fundus_core.imaging.preprocessing import prepare
from fundus_core.models.folder import ModelFolder, shipped_models
from fundus_core.models.prediction import Predictor, Segmentation
from fundus_core.tasks import STRUCTURES

Models = str | Path | Sequence[str | Path] | None
Identity = tuple[tuple[str, str], ...]
"""Each model's folder and fingerprint."""


@dataclass(frozen=True, repr=False)
class Analysis:
    """What the models found in one photograph. In a notebook it shows itself as a picture.

    Attributes:
        masks: Boolean, at the upright photograph's size, by structure.
        measurements: By the column names of results.csv.
    """

    masks: dict[str, np.ndarray]
    measurements: Measurements
    _view: quality.View
    _segmentations: dict[str, Segmentation]

    def probabilities(self, structure: str) -> np.ndarray:
        """float32, at the photograph's size."""
        return self._segmentations[structure].probabilities(structure)

    def overlay(self) -> np.ndarray:
        """An RGB picture of the FOV with the masks on it. Whatever lies outside, such as burned-in text, is black."""
        box = self._view.fov.box.slices
        layers = {colour: self.masks[name][box] for name, colour in STRUCTURE_COLOURS.items() if name in self.masks}
        return paint(self._view.pixels, layers, opacity=0.7)

    def __repr__(self) -> str:
        return f"Analysis(masks={list(self.masks)}, measurements={self.measurements})"

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        Image.fromarray(self.overlay()).save(buffer, "PNG")
        return buffer.getvalue()


@dataclass(frozen=True)
class ModelSet:
    """Models whose outputs do not collide. Segmenters come first, in the order of STRUCTURES."""

    folders: tuple[ModelFolder, ...]

    @classmethod
    def open(cls, models: Models) -> "ModelSet":
        names = [models] if isinstance(models, str | Path) else models or shipped_models()
        folders = [ModelFolder.open(name) for name in names]
        folders.sort(
            key=lambda f: (STRUCTURES.index(f.card.classes[0]), "") if f.card.structures else (len(STRUCTURES), f.name)
        )
        chosen = cls(tuple(folders))
        outputs = Counter([*chosen.structures, *(column for f in folders for column in _class_columns(f))])
        if repeated := [name for name, count in outputs.items() if count > 1]:
            raise UserError(
                f"Two of the models would both write {listing(repeated)}. Run them into separate --out folders."
            )
        for folder in folders:
            folder.read_export()
            if folder.card.preprocessing.region == "vessel_box" and "vessels" not in chosen.structures:
                raise UserError(f"{folder.path} crops to the box of a vessel mask. Add --model vessels.")
        return chosen

    @property
    def identity(self) -> Identity:
        return tuple((str(folder.path.resolve()), folder.fingerprint()) for folder in self.folders)

    @property
    def structures(self) -> list[str]:
        return [name for folder in self.folders for name in folder.card.structures]

    @property
    def columns(self) -> list[str]:
        measured = [column for name in self.structures for column in measurements.columns(name)]
        return [*measured, *(column for f in self.folders for column in _class_columns(f)), *quality.COLUMNS]


class Analyser:
    """Loaded models, which `callers` threads may use at once."""

    def __init__(self, models: ModelSet, callers: int = 1) -> None:
        self._models = [(folder, Predictor.from_export(folder, callers)) for folder in models.folders]

    def __call__(self, source: Path | np.ndarray, tta: bool = False, fundus_check: bool = True) -> Analysis:
        image = read_image(source)
        fov = detect_fov(image)
        view = quality.View.of(image, fov)
        if cause := quality.why_unusable(view) or (fundus_check and why_no_fundus(view)):
            raise UnreadableFile(name_of(source), cause)
        masks: dict[str, np.ndarray] = {}
        segmentations: dict[str, Segmentation] = {}
        found: Measurements = {}
        for folder, predictor in self._models:
            if folder.card.classifies:
                if folder.card.preprocessing.region == "vessel_box" and not masks["vessels"].any():
                    found |= dict.fromkeys(_class_columns(folder))
                    continue
                pixels, _ = prepare(image, folder.card.preprocessing, fov, masks.get("vessels"))
                probabilities = predictor.classify_prepared(pixels[None])[0]
                found |= {column: float(probabilities[i]) for column, i in _class_columns(folder).items()}
                continue
            segmentation = predictor.segment(image, fov, tta)
            for name in folder.card.structures:
                segmentations[name], masks[name] = segmentation, segmentation.mask(name)
                found |= measurements.measure(name, masks[name], fov)
        return Analysis(masks, found | quality.quality(view), view, segmentations)


def analyze(
    image: str | Path | np.ndarray, models: Models = None, *, tta: bool = False, fundus_check: bool = True
) -> Analysis:
    """Segment and measure one photograph, given as a file or as an RGB array. By default, with all shipped models.

    Raises UnreadableFile, with the cause, for what `fundus analyze` would mark as failed.

    Example:
        >>> import skimage.data
        >>> analyze(skimage.data.retina(), "vessels").masks["vessels"].shape
        (1411, 1411)
    """
    analyser = loaded(ModelSet.open(models).identity, 1)
    return analyser(Path(image) if isinstance(image, str | Path) else np.asarray(image), tta, fundus_check)


@lru_cache(2)
def loaded(models: Identity, callers: int) -> Analyser:
    """The analyser for these models, kept for the next call."""
    chosen = ModelSet.open([path for path, _ in models])
    if chosen.identity != models:
        raise UserError("A model changed while it was in use. Run the same command again.")
    return Analyser(chosen, callers)


def _class_columns(folder: ModelFolder) -> dict[str, int]:
    """A classifier's columns, with the class that each reports."""
    classes = folder.card.classes if folder.card.classifies else ()
    if len(classes) == 2:
        return {f"{folder.name}_probability": 1}
    return {f"{folder.name}_{name}_probability": i for i, name in enumerate(classes)}
