"""Measuring a table of a paper, from Python and as a command."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NoReturn

from typer import Option

from experiments.provenance import RESULTS, write_result
from experiments.runner.declaration import Declaration, Row
from experiments.runner.measures import Bench, Cells, estimated_hours, scores
from experiments.runner.result import Result
from experiments.runner.runs import SCALES, Run
from experiments.runner.side_by_side import train_side_by_side
from fundus_core.cli.command import run_command
from fundus_core.console import say
from fundus_core.errors import UserError, check_choice


class Table(Declaration):
    def run(
        self, scale: str = "quick", data: str | Path | None = None, out: str | Path = "runs", publish: bool = False
    ) -> Result:
        """Measure every row, doing only what `out` does not hold yet. The arguments are the command's flags."""
        check_choice("scale", scale, SCALES)
        if publish and scale != "cpu":
            raise UserError("--publish keeps the `cpu` scale's results. Add --scale cpu.")
        if scale != "quick" and not data and self.needs_data:
            raise UserError(f"The scale '{scale}' needs --data, a folder with one subfolder per data set.")
        bench, root = Bench(scale, Path(out), publish), Path(data) if data and self.needs_data else None
        rows = self.rows_at(scale)
        runs = {row.label: row.run.at(scale, root) for row in rows}
        trained = [runs[row.label] for row in rows if scores in row.measures]
        if scale != "quick":
            _estimate(bench, trained)
        if scale == "cpu":
            train_side_by_side(bench, trained)

        measured: dict[str, Cells] = {}
        for number, row in enumerate(rows, 1):
            say(f"Row {number} of {len(rows)}: {row.label}")
            measured[row.label] = {"repeats": row.repeats} if row.repeats else {}
            for measure in row.measures:
                measured[row.label] |= measure(bench, runs[row.label])
        home = bench.out / f"{self.name}-{scale}"
        command = f"python -m experiments.{self.name} --scale {scale}{' --data DATA' if root else ''}"
        path = self.result_file if publish else home / "result.json"
        content = write_result(path, command, {"scale": scale, "rows": measured})
        for label, run in runs.items():
            measured[label]["model"] = bench.model(run)
        result = Result(self, content)
        result.write_figures(home)
        return result

    def rows_at(self, scale: str) -> list[Row]:
        return [row for row in self.rows if {"quick": not row.repeats, "cpu": row.affordable}.get(scale, True)]

    @property
    def result_file(self) -> Path:
        return RESULTS / f"{self.name}.json"

    def published(self) -> Result:
        """What the project measured at `cpu` scale."""
        return Result(self, json.loads(self.result_file.read_text()) if self.result_file.exists() else {"rows": {}})

    def main(self) -> NoReturn:
        def command(
            scale: Annotated[
                str, Option(help="quick, a trial; cpu, what we publish; or paper, the paper's settings, for a GPU.")
            ] = "quick",
            data: Annotated[
                Path | None, Option(help="A folder with one subfolder per data set. Default: generated pictures.")
            ] = None,
            out: Annotated[Path, Option(help="For models, results and figures. Tables share it, and resume.")] = Path(
                "runs"
            ),
            publish: Annotated[
                bool, Option("--publish", help="Write to experiments/results, and reuse the runs recorded there.")
            ] = False,
        ) -> None:
            print(self.run(scale, data, out, publish))

        command.__doc__ = self.title
        run_command(command, f"python -m experiments.{self.name}")


def _estimate(bench: Bench, runs: Sequence[Run]) -> None:
    if to_do := {run.name: run for run in runs if not bench.record(run).exists()}:
        say(f"Timing a few steps of each of the {len(to_do)} runs that are not finished.")
        say(f"From their start, they take about {sum(map(estimated_hours, to_do.values())):.1f} hours on this machine.")
