"""The `fundus` command. Each subcommand imports its work when it runs, which keeps `--help` quick."""

import sys
from importlib.resources import files
from pathlib import Path
from typing import Annotated, NoReturn

from typer import Argument, Exit, Option

import fundus_core
from fundus_core.cli import flags
from fundus_core.cli.command import SOME_FAILED, exit_status, new_app


def analyze(
    out: Annotated[Path, Option(help="The result folder. Work that it already holds is not done again.")],
    inputs: Annotated[list[Path] | None, Argument(help="Files or folders. Default: a built-in photograph.")] = None,
    model: Annotated[
        list[str] | None, Option(help="A model folder or a shipped model. Repeatable. Default: all shipped.")
    ] = None,
    swap: Annotated[
        list[str] | None, Option(help="A model that takes over its structures, while the others stay. Repeatable.")
    ] = None,
    masks: Annotated[Path | None, Option(help="Measure your own or corrected masks, laid out as in --out.")] = None,
    pixel_size: Annotated[
        str | None, Option(help="Micrometres a pixel, or a table of them by file. Default: a DICOM file's own.")
    ] = None,
    all_columns: Annotated[bool, Option("--all-columns", help="Add the measurements that repeat poorly.")] = False,
    tta: flags.Tta = False,
    probabilities: Annotated[bool, Option("--probabilities", help="Also write 16-bit probability maps.")] = False,
    fundus_check: Annotated[
        bool, Option(help="Do not measure poor photographs, other pictures, or the disc and lesions of myopic eyes.")
    ] = True,
    scheduler: Annotated[str | None, Option(help="Run on the Dask cluster at this address.")] = None,
) -> None:
    """Segment and measure photographs: write masks, results.csv and report.html."""
    from fundus_core.analysis.batch import analyze_files

    photographs = inputs or [Path(str(files("skimage") / "data" / "retina.jpg"))]  # skimage.data.retina()
    summary = analyze_files(
        photographs,
        out,
        model,
        swap=swap,
        masks=masks,
        pixel_size=pixel_size,
        all_columns=all_columns,
        tta=tta,
        probabilities=probabilities,
        fundus_check=fundus_check,
        scheduler=scheduler,
    )
    raise Exit(SOME_FAILED if summary.failed else 0)


def score(
    predictions: Annotated[Path, Argument(help="A folder of masks or probability maps, or a table of risks.")],
    dataset: Annotated[str, Option(help="drive, stare, chase_db1, hrf, idrid, palm or folder.")],
    data: flags.Data = None,
    task: Annotated[
        list[str] | None, Option(help="What the masks show. Repeatable. Default: their folder's name, or vessels.")
    ] = None,
    split: flags.Split = None,
    part: flags.Part = "test",
    threshold: Annotated[float, Option(min=0, max=1, help="For probability maps and risks.")] = 0.5,
    out: Annotated[Path | None, Option(help="Also write metrics.json and figures into this folder.")] = None,
    positive: flags.Positive = None,
    name_column: flags.NameColumn = None,
    label_column: flags.LabelColumn = None,
    patient_column: flags.PatientColumn = None,
) -> None:
    """Score any tool's masks, points or risks against a data set."""
    print(fundus_core.score(**locals()))


def download(
    name: Annotated[str, Argument(help="stare, hrf, palm or cifar10. For drive, chase_db1 and idrid it says how.")],
    data: Annotated[Path, Option(help="The data set goes into a subfolder of this.")],
) -> None:
    """Download a public data set from its publisher."""
    from fundus_core.datasets import download as downloading

    downloading.download(name, data)


app = new_app(
    analyze, score, download, summary="Retinal photographs to masks and measurements. For research, not diagnosis."
)


def main() -> NoReturn:
    sys.exit(exit_status(app, "fundus"))
