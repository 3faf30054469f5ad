"""`python -m experiments.speed.analyze PHOTOGRAPHS`: how `fundus analyze` scales with the number of photographs."""

import tempfile
import time
from pathlib import Path
from typing import Annotated

from typer import Option

from experiments.provenance import RESULTS, write_result
from experiments.speed.timing import in_new_process, link_in_turn, peak_megabytes
from fundus_core import analyze_files
from fundus_core.analysis.model_set import ModelSet
from fundus_core.cli.command import run_command
from fundus_core.files.discovery import data_files, is_image


def batch(photographs: Path, models: list[str] | None, count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        inputs = link_in_turn(filter(is_image, data_files(photographs)), Path(scratch, "in"), count)
        out = Path(scratch, "out")
        figures: dict[str, float] = {}
        for name in ("seconds", "seconds_with_nothing_to_do"):
            started = time.perf_counter()
            figures["ok"] = analyze_files(inputs, out, models).ok
            figures[name] = time.perf_counter() - started
        return figures | {"peak_mb": peak_megabytes(), "report_mb": (out / "report.html").stat().st_size / 1e6}


def main(
    photographs: Path,
    model: Annotated[list[str] | None, Option(help="Repeatable. Default: all shipped models.")] = None,
    count: int = 5000,
) -> None:
    """Analyse COUNT / 10 and COUNT photographs, taken in turn from the folder PHOTOGRAPHS."""
    cards = [folder.card for folder in ModelSet.open(model).folders]
    content = {
        "models": [{"task": c.task, "preset": c.preset["name"], "size": c.preprocessing.size[0]} for c in cards],
        "batches": {str(n): in_new_process(batch, photographs, model, n) for n in (count // 10, count)},
    }
    command = (
        f"python -m experiments.speed.analyze {photographs.name}{' --model MODEL' * len(model or [])} --count {count}"
    )
    write_result(RESULTS / "speed_analyze.json", command, content)


if __name__ == "__main__":
    run_command(main, "python -m experiments.speed.analyze")
