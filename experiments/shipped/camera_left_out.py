"""`python -m experiments.shipped.camera_left_out --data DIR`: a vessel network that never sees CHASE_DB1."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from experiments.runner.runs import FOLDERS
from experiments.shipped.stage import train_stage
from experiments.shipped.vessels import FIRST
from fundus_core import load_dataset
from fundus_core.cli.command import run_command
from fundus_core.console import say
from fundus_core.targets import VESSELS
from fundus_core.training.sources import Source
from keras_lmbf.presets import PRESETS

# HRF's labels are the finest. With its photographs spoiled, they teach that a blurred vessel is no wider for that.
SHARES = {"drive": 0.3, "stare": 0.05, "hrf": 0.65}
SECOND = replace(
    FIRST,
    augmentation=replace(FIRST.augmentation, zoom=0.6, blur=2.5, shrinking=2.5, jpeg=0.25),
    learning_rate=0.002,
    weight_decay=0.1,
    steps=7000,
    validations=4,
)


def main(
    data: Annotated[Path, Option(help="Holds DRIVE, STARE and HRF.")] = Path("data"),
    out: Annotated[Path, Option(help="Each stage gets a folder below it.")] = Path("runs/camera_left_out"),
) -> None:
    """Train on DRIVE, STARE and HRF, stage by stage. After a kill, the same command resumes."""
    plain = [Source(load_dataset(name, data / FOLDERS[name], structures=[VESSELS])) for name in SHARES]
    first = train_stage(out / "plain", plain, (VESSELS,), PRESETS["deep"], FIRST)
    weighted = [replace(source, weight=SHARES[source.dataset.name]) for source in plain]
    second = train_stage(out / "thin", weighted, (VESSELS,), PRESETS["deep"], SECOND, first)
    say(f"The model is {second.path}.")


if __name__ == "__main__":
    run_command(main, "python -m experiments.shipped.camera_left_out")
