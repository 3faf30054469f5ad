"""`python -m experiments.shipped.camera_left_out --data DIR`: a vessel network that never sees CHASE_DB1."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from experiments.runner.runs import FOLDERS
from experiments.shipped import sets
from experiments.shipped.stage import train_stage, with_context
from experiments.shipped.vessels import FIRST, THIRD
from fundus_core import load_dataset
from fundus_core.cli.command import run_command
from fundus_core.console import say
from fundus_core.targets import VESSELS
from fundus_core.training.sources import Source
from fundus_core.training.teacher import taught_labels
from keras_lmbf.presets import PRESETS

LABELLED, UNLABELLED = ("drive", "stare", "hrf"), ("ords", "fovea", "idrid", "hei_med")
SELF_TRAINED = replace(THIRD, steps=7000, validations=4, bfloat16=False)


def main(
    data: Annotated[Path, Option(help="Holds the data sets that docs/models.md names.")] = Path("data"),
    out: Annotated[Path, Option(help="Each stage gets a folder below it.")] = Path("runs/camera_left_out"),
) -> None:
    """Train on DRIVE, STARE and HRF, and then also on other cameras. After a kill, the same command resumes."""
    plain = [Source(load_dataset(name, data / FOLDERS[name], structures=[VESSELS])) for name in LABELLED]
    first = train_stage(out / "plain", plain, (VESSELS,), PRESETS["deep"], FIRST)
    cameras, labels = sets.of_other_cameras(data, "train"), taught_labels(first, [VESSELS], classifies=False)
    taught = sets.with_missing(labels, (sample for name in UNLABELLED for sample in cameras[name]))
    sources = [*plain, Source(sets.training_only("other cameras", taught, (VESSELS,)), 1.5)]
    start = with_context(first, out / "deepened")
    second = train_stage(out / "self-trained", sources, (VESSELS,), PRESETS["deeper"], SELF_TRAINED, start, first)
    say(f"The model is {second.path}.")


if __name__ == "__main__":
    run_command(main, "python -m experiments.shipped.camera_left_out")
