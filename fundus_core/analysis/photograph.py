"""One photograph: the models fill an eye, and then the measurements read it."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from fundus_core.analysis.model_set import Fingerprints, Models, ModelSet
from fundus_core.analysis.plausibility import why_no_fundus, why_unusable
from fundus_core.analysis.result import Analysis
from fundus_core.errors import UnreadableFile, UserError
from fundus_core.files.images import name_of, read_image
from fundus_core.imaging.fov_detection import detect_fov
from fundus_core.measurements.declaration import measure
from fundus_core.measurements.eye import Eye
from fundus_core.models.prediction import Predictor, Segmentation
from fundus_core.targets import VESSELS


class Analyser:
    """Loaded models, which `callers` threads may use at once."""

    def __init__(self, models: ModelSet, callers: int = 1) -> None:
        self._models = models
        self._predictors = [(folder.name, Predictor.open(folder, callers)) for folder in models.folders]

    def __call__(self, source: Path | np.ndarray, tta: bool = False, fundus_check: bool = True) -> Analysis:
        image = read_image(source)
        eye = Eye(image, detect_fov(image))
        if cause := why_unusable(eye.view) or (fundus_check and why_no_fundus(eye.view)):
            raise UnreadableFile(name_of(source), cause)
        segmentations = self._fill(eye, tta)
        values, reasons = measure(eye, self._models.measurements)
        return Analysis(eye, values, " ".join(reasons), self._models.targets, segmentations)

    def _fill(self, eye: Eye, tta: bool) -> dict[str, Segmentation]:
        segmentations = {}
        for model, predictor in self._predictors:
            if predictor.card.classifies:
                vessels = eye.masks[VESSELS] if predictor.card.preprocessing.region == "vessel_box" else None
                can_crop = vessels is None or vessels.any()
                eye.probabilities[model] = predictor.classify(eye.photograph, eye.fov, vessels) if can_crop else None
                continue
            segmentation = predictor.segment(eye.photograph, eye.fov, tta)
            for target in predictor.card.targets:
                segmentations[target.name] = segmentation
                if target.kind == "point":
                    eye.points[target.name] = segmentation.point(target.name)
                else:
                    eye.masks[target.name] = segmentation.mask(target.name)
        return segmentations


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
    analyser = loaded(ModelSet.open(models).fingerprints, 1)
    return analyser(Path(image) if isinstance(image, str | Path) else np.asarray(image), tta, fundus_check)


@lru_cache(2)
def loaded(models: Fingerprints, callers: int) -> Analyser:
    """The analyser for these models, kept for the next call."""
    chosen = ModelSet.open([path for path, _ in models])
    if chosen.fingerprints != models:
        raise UserError("A model changed while it was in use. Run the same command again.")
    return Analyser(chosen, callers)
