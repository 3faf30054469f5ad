"""`python -m experiments.speed.peer`: a vessel model's speed beside Little W-Net's (Galdran et al.), in one run."""

import pkgutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Annotated

import numpy as np
from typer import Argument, Option

from experiments.provenance import RESULTS, write_result
from experiments.speed.timing import in_new_process, link_in_turn, timed
from fundus_core.cli.command import run_command
from fundus_core.datasets.registry import load_dataset
from fundus_core.files.images import read_image
from fundus_core.imaging.preprocessing import prepare
from fundus_core.imaging.settings import Preprocessing
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Predictor

PEER_INPUT = Preprocessing("fov_box", (512, 512), "unit")
TIMED_IMAGES, ANALYSED_IMAGES, ROUNDS = 5, 80, 3


def peer_network(peer: str, photographs: list[Path]) -> dict[str, float]:
    network = pkgutil.resolve_name(peer)()
    inputs = [prepare(read_image(path), PEER_INPUT)[0].transpose(2, 0, 1)[None] for path in photographs]

    def seconds(*flips: tuple[int, ...]) -> float:
        views = [np.ascontiguousarray(np.flip(image, axes)) for image in inputs for axes in flips]
        return timed(lambda: [network(view) for view in views])[0] / len(inputs)

    return {"peer_one_pass": seconds(()), "peer_four_flips": seconds((), (2,), (3,), (2, 3))}


def our_network(model: str, photographs: list[Path]) -> dict[str, float]:
    """One photograph at a time, with tiling and blending."""
    predictor = Predictor.open(ModelFolder.open(model))
    inputs = [prepare(read_image(path), predictor.card.preprocessing) for path in photographs]

    def seconds(tta: bool) -> float:
        return timed(lambda: [predictor.segment_prepared(*prepared, tta) for prepared in inputs])[0] / len(inputs)

    return {"our_one_pass": seconds(False), "our_four_flips": seconds(True)}


def our_command(model: str, photographs: list[Path]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        inputs = link_in_turn(photographs, Path(scratch, "in"), ANALYSED_IMAGES)
        command = ["-m", "fundus_core", "analyze", str(inputs), "--model", model, "--out", f"{scratch}/out"]
        started = time.perf_counter()
        subprocess.run([sys.executable, *command], check=True, capture_output=True)
        return {"our_whole_command": (time.perf_counter() - started) / ANALYSED_IMAGES}


def main(
    peer: Annotated[
        str, Argument(help="MODULE:FUNCTION, which returns the peer as a function of a float32 (1, 3, 512, 512) array.")
    ],
    data: Annotated[Path, Option(help="DRIVE.")] = Path("data/DRIVE"),
    model: str = "vessels",
) -> None:
    """Time both networks, and the whole of `fundus analyze` over 80 photographs. Each figure is per photograph."""
    photographs = [Path(str(sample.image)) for sample in load_dataset("drive", data, structures=["vessels"]).train]
    few = photographs[:TIMED_IMAGES]
    # In turns, so that a drift in the machine's speed reaches all alike.
    rounds = [
        in_new_process(peer_network, peer, few)
        | in_new_process(our_network, model, few)
        | our_command(model, photographs)
        for _ in range(ROUNDS)
    ]
    seconds = {name: median(times[name] for times in rounds) for name in rounds[0]}
    speed_ups = {
        "one_pass": seconds["peer_one_pass"] / seconds["our_one_pass"],
        "four_flips": seconds["peer_four_flips"] / seconds["our_four_flips"],
        "whole_command_over_peer_four_flips": seconds["peer_four_flips"] / seconds["our_whole_command"],
    }
    content = {"model": ModelFolder.open(model).fingerprint(), "seconds": seconds, "speed_ups": speed_ups}
    write_result(RESULTS / "speed_peer.json", "python -m experiments.speed.peer MODULE:FUNCTION --data DRIVE", content)


if __name__ == "__main__":
    run_command(main, "python -m experiments.speed.peer")
