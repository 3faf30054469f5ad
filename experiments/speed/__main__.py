"""`python -m experiments.speed --data DIR`: every feature through every interface, beside its floor."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from experiments.markdown import markdown_row, markdown_table
from experiments.provenance import RESULTS, write_result
from experiments.runner.runs import FOLDERS
from experiments.speed.features import OUT, Feature, features
from experiments.speed.floors import decoding_seconds, matrix_product_rate
from experiments.speed.inputs import Inputs
from experiments.speed.interfaces import in_notebook, in_python, on_command_line
from experiments.speed.metrics import against_scikit_learn
from experiments.speed.timing import in_new_process
from fundus_core.cli.command import run_command

INTERFACES = ("command", "python", "notebook")


def time_feature(feature: Feature, rate: float, scratch: Path) -> Iterator[dict[str, Any]]:
    """A row of seconds for each size. Python and the notebook first do the small size once, to load and compile."""

    def with_new_out(text: object) -> str:
        return str(text).replace(OUT, Path(tempfile.mkdtemp(dir=scratch)).as_posix()) if OUT in str(text) else str(text)

    works = [feature.work(size) for size in feature.sizes]
    cells = [feature.set_up, *(work.code for work in [*works[:-1], *works])]
    python, notebook = (run(list(map(with_new_out, cells)))[-len(works) :] for run in (in_python, in_notebook))
    for i, (size, work) in enumerate(zip(feature.sizes, works, strict=True)):
        # In a process of its own, since a command's peak memory is never reported below that of its parent.
        row = {"feature": feature.name, "size": size, "floor": in_new_process(work.floor.seconds, rate)}
        if work.command:
            row["command"], row["command_peak_mb"] = on_command_line(["-m", *map(with_new_out, work.command)])
        yield row | {"python": python[i], "notebook": notebook[i]}


def as_markdown(row: dict[str, Any]) -> str:
    times = (f"{row[name]:.2f} ({row[name] / row['floor']:.1f}×)" if name in row else "" for name in INTERFACES)
    cells = [row["feature"], row["size"] or "", f"{row['floor']:.3f}", *times, row.get("command_peak_mb", "")]
    return markdown_row(cells)


def main(
    data: Annotated[Path, Option(help="Holds CHASE_DB1, HRF and IDRiD, and any other data set.")] = Path("data"),
    only: Annotated[str, Option(help="Time the features whose names hold this, and write no result file.")] = "",
) -> None:
    """Print each feature's seconds, and how many times its floor that is. Needs the extras [paddle] and [dev]."""
    rate, rows = in_new_process(matrix_product_rate), []
    print(markdown_table(["feature", "size", "floor", *INTERFACES, "command's peak MB"], []))
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs(data.resolve(), Path(scratch))
        for feature in features(inputs):
            for row in time_feature(feature, rate, Path(scratch)) if only in feature.name else ():
                print(as_markdown(row), flush=True)
                rows.append(row)
        if only:
            return
        decoding = in_new_process(decoding_seconds, sorted(inputs.large_photographs(5).iterdir()))
    print(f"\nOne thread decodes a 12-megapixel photograph in {decoding:.3f} s.")
    metrics = in_new_process(against_scikit_learn, data / FOLDERS["hrf"])
    print("\nMetrics: {speed_up:.0f} times as fast as scikit-learn, within {largest_difference:.0e}.".format(**metrics))
    content = {
        "matrix_product_gflops": rate / 1e9,
        "seconds": rows,
        "decoding_seconds": decoding,
        "metrics": metrics,
    }
    write_result(RESULTS / "speed.json", "python -m experiments.speed --data DATA", content)


if __name__ == "__main__":
    run_command(main, "python -m experiments.speed")
