"""`python -m experiments.speed.analyze PHOTOGRAPHS`: how `fundus analyze` scales with the number of photographs."""

import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from experiments.provenance import RESULTS, write_result
from experiments.speed.timing import in_new_process, link_in_turn, peak_megabytes
from fundus_core import analyze_files
from fundus_core.analysis.model_set import ModelSet
from fundus_core.cli.command import run_command
from fundus_core.files.discovery import data_files, is_image
from fundus_core.parallel import WORKERS


def batch(photographs: Path, models: list[str] | None, count: int, dask: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        inputs = link_in_turn(filter(is_image, data_files(photographs)), Path(scratch, "in"), count)
        out, scheduler = Path(scratch, "out"), None
        if dask:
            from distributed import LocalCluster

            cluster = LocalCluster(n_workers=WORKERS, threads_per_worker=1, dashboard_address=None)
            scheduler = stack.enter_context(cluster).scheduler_address
        figures: dict[str, float] = {}
        for name in ("seconds", "seconds_with_nothing_to_do"):
            started = time.perf_counter()
            figures["ok"] = analyze_files(inputs, out, models, scheduler=scheduler).ok
            figures[name] = time.perf_counter() - started
        figures |= {"peak_mb": peak_megabytes(), "report_mb": (out / "report.html").stat().st_size / 1e6}
        if dask:
            with cluster.get_client() as client:
                figures["worker_peak_mb"] = max(client.run(peak_megabytes).values())
        return figures


def main(
    photographs: Path,
    model: Annotated[list[str] | None, Option(help="Repeatable. Default: those of `fundus analyze`.")] = None,
    count: int = 2000,
) -> None:
    """Analyse COUNT / 10 and COUNT photographs of the folder PHOTOGRAPHS, alone and on a local Dask cluster."""
    content = {
        "models": {folder.name: folder.fingerprint() for folder in ModelSet.open(model).folders},
        **{
            where: {str(n): in_new_process(batch, photographs, model, n, where == "dask") for n in (count // 10, count)}
            for where in ("alone", "dask")
        },
    }
    command = (
        f"python -m experiments.speed.analyze {photographs.name}{' --model MODEL' * len(model or [])} --count {count}"
    )
    write_result(RESULTS / "speed_analyze.json", command, content)


if __name__ == "__main__":
    run_command(main, "python -m experiments.speed.analyze")
