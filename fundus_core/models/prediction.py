"""The one path from a photograph to probabilities, shared by validation, evaluation and analysis."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from pkgutil import resolve_name

import cv2
import numpy as np

from fundus_core.imaging.clean_up import away_from_rim, keep_one_region, peaks
from fundus_core.imaging.fov import Fov
from fundus_core.imaging.preprocessing import Frame, Pyramid, prepare
from fundus_core.imaging.tiling import Network, predict_tiled
from fundus_core.models.card import Card
from fundus_core.models.folder import ModelFolder

_FLIPS = (0, 1, -1)  # OpenCV's codes for either axis and for both. It flips pixels far faster than NumPy.
EVIDENCE_PEAKS = 3
_PIXELS_PER_BATCH = 1 << 19


@dataclass(frozen=True)
class Segmentation:
    """A network's output at working scale, (h, w, structures). It reaches native size one structure at a time."""

    card: Card
    frame: Frame
    output: np.ndarray

    def channel(self, structure: str) -> np.ndarray:
        return self.output[..., self.card.classes.index(structure)]

    def probabilities(self, structure: str) -> np.ndarray:
        return self.frame.restore(self.channel(structure))

    def point(self, structure: str) -> tuple[float, float] | None:
        """The centre (x, y) of a heat map's peak, in the photograph's pixels. None if it stays under the threshold."""
        heat = self.channel(structure) * self.frame.inside
        if heat.max() < self.card.thresholds[structure] or not heat.any():
            return None
        moments = cv2.moments(np.maximum(heat - heat.max() / 2, 0))
        x, y = self.frame.to_photograph(np.divide((moments["m10"], moments["m01"]), moments["m00"])).tolist()
        return x, y

    def evidence(self) -> float:
        """How surely the eye shows any of the structures: the mean height of each group's highest peaks."""
        channels = dict(zip(self.card.classes, cv2.split(self.output), strict=True))
        groups = ([channels[name] for name in group] for group in self.card.evidence_groups or [self.card.classes])
        return float(np.mean([peaks(reduce(np.maximum, group), EVIDENCE_PEAKS)[0] for group in groups]))

    def mask(self, structure: str) -> np.ndarray:
        return self.frame.restore(self.channel(structure), self.card.thresholds[structure])


@dataclass(frozen=True)
class Predictor:
    """A network with the card that says how to feed and read it."""

    card: Card
    network: Network

    @classmethod
    def open(cls, folder: ModelFolder, callers: int = 1) -> "Predictor":
        """The export, which needs neither TensorFlow nor Paddle, or else the weights in the framework of the card.

        `callers` threads may use it at once.
        """
        if folder.exported:
            from fundus_core.models.runtime import OnnxNetwork

            return cls(folder.card, OnnxNetwork(folder.read_export(), callers, folder.card.runs_in_bfloat16))
        network, lock = resolve_name(f"{folder.card.package}.tuning:load_network")(folder.path), threading.Lock()

        def one_at_a_time(inputs: np.ndarray) -> np.ndarray:
            with lock:
                return np.asarray(network(inputs))

        return cls(folder.card, one_at_a_time)

    def segment(self, image: np.ndarray | Pyramid, fov: Fov | None = None, tta: bool = False) -> Segmentation:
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
        for place, target in enumerate(self.card.targets):
            if target.single:
                output[..., place] = keep_one_region(output[..., place])
        result = Segmentation(self.card, frame, output)
        if self.card.least_evidence:
            output *= away_from_rim(frame.inside)[..., None]
            output[..., [frame.fov.diameter < target.smallest_fov for target in self.card.targets]] = 0
            if result.evidence() < self.card.least_evidence:
                output[:] = 0
        return result

    def classify(self, image: np.ndarray | Pyramid, fov: Fov, vessels: np.ndarray | None = None) -> dict[str, float]:
        """The probability of each class for an RGB photograph."""
        (probabilities,) = self.classify_prepared([prepare(image, self.card.preprocessing, fov, vessels)[0]])
        return dict(zip(self.card.classes, probabilities.tolist(), strict=True))

    def classify_prepared(self, images: Iterable[np.ndarray]) -> np.ndarray:
        """N arrays (H, W, 3) → probabilities (N, classes)."""
        width, height = self.card.preprocessing.size
        rest, batch = iter(images), max(_PIXELS_PER_BATCH // (width * height), 1)
        batches = iter(lambda: list(islice(rest, batch)), [])
        return np.concatenate([self.network(np.array(group, np.float32)) for group in batches])
