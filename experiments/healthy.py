"""`python -m experiments.healthy --data DIR --out DIR`: the healthy eyes that the shipped `lesions` learns from."""

import shutil
from pathlib import Path
from typing import Annotated

from typer import Option

from fundus_core.cli.command import run_command

ODIR_IMAGES = 40


def healthy(data: Path) -> dict[str, list[Path]]:
    """By data set, from its training part."""
    import pandas as pd

    from fundus_core import load_dataset

    def photographs(name: str, folder: str, *structures: str) -> list[Path]:
        return [Path(str(sample.image)) for sample in load_dataset(name, data / folder, structures=structures).train]

    keywords = pd.read_csv(data / "ODIR/labels.csv", index_col="filename")["keywords"]
    return {
        "hrf": [path for path in photographs("hrf", "HRF", "vessels") if path.stem.endswith("_h")],
        "chase_db1": photographs("chase_db1", "CHASE_DB1", "vessels"),
        "odir": [path for path in photographs("folder", "ODIR") if keywords[path.name] == "normal fundus"][
            :ODIR_IMAGES
        ],
    }


def main(
    data: Annotated[Path, Option(help="Holds HRF, CHASE_DB1 and ODIR.")] = Path("data"),
    out: Annotated[Path, Option(help="Gets one folder for each data set.")] = Path("healthy"),
) -> None:
    """Copy the healthy photographs of three data sets' training parts, for `--healthy`."""
    for name, paths in healthy(data).items():
        (out / name).mkdir(parents=True, exist_ok=True)
        for path in paths:
            shutil.copy(path, out / name)


if __name__ == "__main__":
    run_command(main, "python -m experiments.healthy")
