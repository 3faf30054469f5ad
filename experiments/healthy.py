"""`python -m experiments.healthy --data DIR --out DIR`: the healthy eyes that the shipped `lesions` learns from."""

import shutil
from pathlib import Path
from typing import Annotated

from typer import Option

from experiments.other_cameras import groups
from fundus_core.cli.command import run_command

FOLDERS = {"HRF, healthy": "hrf", "CHASE_DB1": "chase_db1", "ODIR, normal fundus": "odir"}


def main(
    data: Annotated[Path, Option(help="Holds HRF, STARE, CHASE_DB1 and ODIR.")] = Path("data"),
    out: Annotated[Path, Option(help="Gets one folder for each data set.")] = Path("healthy"),
) -> None:
    """Copy the healthy photographs of three data sets' training parts, for `--healthy`."""
    photographs = groups(data, "train")
    for group, name in FOLDERS.items():
        (out / name).mkdir(parents=True, exist_ok=True)
        for path in photographs[group]:
            shutil.copy(path, out / name)


if __name__ == "__main__":
    run_command(main, "python -m experiments.healthy")
