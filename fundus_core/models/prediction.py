"""The one path from a photograph to probabilities, shared by validation, evaluation and analysis."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundus_core.imaging.fov import Fov
from fundus_core.imaging.preprocessing import Frame, prepare
from fundus_core.imaging.tiling import Network, predict_tiled
from fundus_core.models.card import Card
from fundus_core.models.folder import ModelFolder

_FLIPS = (0, 1, -1)  # OpenCV's codes for either axis and for both. It flips pixels far faster than NumPy.
_PIXELS_PER_BATCH = 1 << 19
_REGION_FROM = 0.2  # Not the card's threshold, which is chosen on what this leaves.


@dataclass(frozen=True)
class Segmentation:
    """A network's output at working scale, (h, w, structures). It reaches native size one structure at a time."""

    card: Card
    frame: Frame
    output: np.ndarray

    def probabilities(self, structure: str) -> np.ndarray:
        return self.frame.restore(self.output[..., self.card.classes.index(structure)])

    def mask(self, structure: str) -> np.ndarray:
        return self.probabilities(structure) >= self.card.thresholds[structure]


@dataclass(frozen=True)
class Predictor:
    """A network with the card that says how to feed and read it."""

    card: Card
    network: Network

    @classmethod
    def from_export(cls, folder: ModelFolder, callers: int = 1) -> "Predictor":
        """Needs neither TensorFlow nor Paddle."""
        from fundus_core.models.runtime import OnnxNetwork

        return cls(folder.card, OnnxNetwork(folder.read_export(), callers))

    def segment(self, image: np.ndarray, fov: Fov | None = None, tta: bool = False) -> Segmentation:
        """Segment an RGB photograph. `tta` averages over four flips."""
        return self.segment_prepared(*prepare(image, self.card.preprocessing, fov), tta)

    def segment_prepared(self, pixels: np.ndarray, frame: Frame, tta: bool = False) -> Segmentation:
        tile = self.card.tile or max(pixels.shape)
        structures = slice(-len(self.card.classes), None)  # A softmax's first channel is the background.

        def predicted(image: np.ndarray) -> np.ndarray:
            return predict_tiled(self.network, image, tile)[..., structures].copy()

        output = predicted(pixels)
        if tta:
            for axis in _FLIPS:
                output += cv2.flip(predicted(cv2.flip(pixels, axis)), axis).reshape(output.shape)
            output /= 1 + len(_FLIPS)
        if self.card.classes == ("optic_disc",):
            _keep_one_region(output[..., 0])
        return Segmentation(self.card, frame, output)

    def classify_prepared(self, pixels: np.ndarray) -> np.ndarray:
        """(N, H, W, 3) → probabilities (N, classes)."""
        batch = max(_PIXELS_PER_BATCH // (pixels.shape[1] * pixels.shape[2]), 1)
        return np.concatenate(
            [self.network(pixels[i : i + batch].astype(np.float32)) for i in range(0, len(pixels), batch)]
        )


def _keep_one_region(probabilities: np.ndarray) -> None:
    """An eye has one disc, and a reflex can look like another. Zero all regions but that with the most probability."""
    count, regions = cv2.connectedComponents((probabilities >= _REGION_FROM).view(np.uint8))
    if count > 2:
        best = 1 + np.bincount(regions.ravel(), probabilities.ravel())[1:].argmax()
        probabilities[(regions > 0) & (regions != best)] = 0
