"""`python -m experiments.speed.peer`: a vessel model's speed and accuracy beside Little W-Net's (Galdran et al.)."""

import pkgutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Annotated

import cv2
import numpy as np
from typer import Argument, Option

from experiments.provenance import RESULTS, write_result
from experiments.runner.runs import FOLDERS
from experiments.speed.timing import in_new_process, link_in_turn, timed
from fundus_core.cli.command import run_command
from fundus_core.datasets.labels import Photograph
from fundus_core.datasets.registry import load_dataset
from fundus_core.evaluation.score_masks import Prediction, score_structures
from fundus_core.files.images import read_image
from fundus_core.imaging.preprocessing import Frame, prepare
from fundus_core.imaging.settings import Preprocessing
from fundus_core.imaging.tiling import Network
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Predictor
from fundus_core.targets import ARTERIES, VEINS, VESSELS

# The peer's own input, flips and threshold.
PEER_INPUT, PEER_THRESHOLD = Preprocessing("fov_box", (512, 512), "unit"), 0.4196
FLIPS = ((), (2,), (3,), (2, 3))
TIMED_IMAGES, ANALYSED_IMAGES, ROUNDS = 5, 80, 3


@dataclass(frozen=True)
class PeerMasks:
    frame: Frame
    output: np.ndarray

    def probabilities(self, structure: str) -> np.ndarray:
        """As a mask. A pixel is artery, vein or background, whichever is the most probable."""
        vessels, arteries, veins = self.output
        if structure == VESSELS:
            return self.frame.restore(vessels, PEER_THRESHOLD)
        own, other = (arteries, veins) if structure == ARTERIES else (veins, arteries)
        return self.frame.restore(own - cv2.max(other, 1 - own - other), 1e-9)

    def point(self, structure: str) -> None:
        return None


def _with_flips(network: Network, pixels: np.ndarray) -> np.ndarray:
    image = pixels.transpose(2, 0, 1)[None]
    return np.asarray(np.mean([np.flip(network(np.flip(image, axes).copy()), axes)[0] for axes in FLIPS], axis=0))


def _dice(data: Path, predict: Callable[[Photograph], Prediction], thresholds: dict[str, float]) -> dict[str, float]:
    """On DRIVE's test images, pooled inside the FOV at native size."""
    found: dict[str, float] = {}
    for name, folder, names in (("drive", FOLDERS["drive"], [VESSELS]), ("rite", "RITE", [ARTERIES, VEINS])):
        dataset, wanted = load_dataset(name, data / folder, structures=names), {n: thresholds[n] for n in names}
        structures = score_structures(dataset, "test", wanted, predict, {}, None).metrics["structures"]
        found |= {n: structures[n]["model"]["fov"]["pooled"]["f1"]["value"] for n in names}
    return found


def peer_dice(peer: str, data: Path) -> dict[str, float]:
    network = pkgutil.resolve_name(peer)()

    def predict(photograph: Photograph) -> PeerMasks:
        pixels, frame = prepare(photograph.pixels, PEER_INPUT, photograph.fov)
        return PeerMasks(frame, _with_flips(network, pixels))

    return _dice(data, predict, dict.fromkeys((VESSELS, ARTERIES, VEINS), 0.5))


def our_dice(model: str, data: Path) -> dict[str, float]:
    predictor = Predictor.open(ModelFolder.open(model))
    return _dice(data, lambda found: predictor.segment(found.pixels, found.fov), predictor.card.thresholds)


def peer_seconds(peer: str, photographs: list[Path]) -> float:
    network, inputs = pkgutil.resolve_name(peer)(), [prepare(read_image(path), PEER_INPUT)[0] for path in photographs]
    return timed(lambda: [_with_flips(network, pixels) for pixels in inputs], repeats=1)[0] / len(inputs)


def our_seconds(model: str, photographs: list[Path]) -> float:
    """One photograph at a time."""
    predictor = Predictor.open(ModelFolder.open(model))
    inputs = [prepare(read_image(path), predictor.card.preprocessing) for path in photographs]
    return timed(lambda: [predictor.segment_prepared(*prepared) for prepared in inputs])[0] / len(inputs)


def command_seconds(model: str, photographs: list[Path]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        inputs = link_in_turn(photographs, Path(scratch, "in"), ANALYSED_IMAGES)
        command = ["-m", "fundus_core", "analyze", str(inputs), "--model", model, "--out", f"{scratch}/out"]
        started = time.perf_counter()
        subprocess.run([sys.executable, *command], check=True, capture_output=True)
        return (time.perf_counter() - started) / ANALYSED_IMAGES


def main(
    peer: Annotated[
        str,
        Argument(
            help="MODULE:FUNCTION, which returns the peer's two networks as one function. That maps a float32 "
            "(1, 3, 512, 512) image to the probabilities of vessels, arteries and veins, in the same shape."
        ),
    ],
    data: Annotated[Path, Option(help="Holds DRIVE, with its test labels, and RITE.")] = Path("data"),
    model: str = "vessels",
) -> None:
    """Score both, and time their networks and the whole of `fundus analyze`. Each time is per photograph."""
    dice = {"peer": in_new_process(peer_dice, peer, data), "ours": in_new_process(our_dice, model, data)}
    drive = load_dataset("drive", data / FOLDERS["drive"], structures=[VESSELS])
    photographs = [Path(str(sample.image)) for sample in drive.train]
    # In turns, so that a drift in the machine's speed reaches all alike.
    rounds = [
        {
            "peer_networks": in_new_process(peer_seconds, peer, photographs[:TIMED_IMAGES]),
            "our_network": in_new_process(our_seconds, model, photographs[:TIMED_IMAGES]),
            "our_command": command_seconds(model, photographs),
        }
        for _ in range(ROUNDS)
    ]
    seconds = {name: median(times[name] for times in rounds) for name in rounds[0]}
    speed_ups = {name: seconds["peer_networks"] / seconds[name] for name in ("our_network", "our_command")}
    content = {"model": ModelFolder.open(model).fingerprint(), "dice": dice, "seconds": seconds, "speed_ups": speed_ups}
    write_result(RESULTS / "speed_peer.json", "python -m experiments.speed.peer MODULE:FUNCTION --data DATA", content)


if __name__ == "__main__":
    run_command(main, "python -m experiments.speed.peer")
