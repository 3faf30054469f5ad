"""`fundus analyze`: files and folders in, a result folder out."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from fundus_core import __version__
from fundus_core.analysis.cluster import map_on_cluster
from fundus_core.analysis.given import own_masks, pixel_sizes
from fundus_core.analysis.inputs import find_inputs
from fundus_core.analysis.job import AnalyzeFile, Input
from fundus_core.analysis.model_set import Models, ModelSet
from fundus_core.analysis.records import RECORDS, Record
from fundus_core.analysis.report import render_report
from fundus_core.analysis.result_folder import (
    FORMAT_VERSION,
    OVERLAYS,
    PROBABILITIES,
    REPORT,
    RUN,
    VIEWER,
    ResultFolder,
)
from fundus_core.analysis.table import OWN_MASKS, TABLE, encode_table, read_results
from fundus_core.console import progress_bar, say
from fundus_core.files.atomic import encode_json, remove_partial_files
from fundus_core.files.hashes import digest
from fundus_core.measurements.declaration import Column
from fundus_core.parallel import WORKERS, map_ahead

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Summary:
    """`reused` counts the photographs that an earlier call had finished."""

    ok: int
    failed: int
    left_out: int
    reused: int
    ungradable: int
    out: Path

    @property
    def table(self) -> "pd.DataFrame":
        return read_results(self.out)


def analyze_files(
    inputs: str | Path | Sequence[str | Path],
    out: str | Path,
    models: Models = None,
    *,
    swap: Models = None,
    masks: str | Path | None = None,
    pixel_size: float | str | Path | None = None,
    all_columns: bool = False,
    tta: bool = False,
    probabilities: bool = False,
    fundus_check: bool = True,
    scheduler: str | None = None,
) -> Summary:
    """Write masks, results.csv and report.html into `out`, doing only what is not already there.

    Example:
        analyze_files("clinic", "results", pixel_size=6.5).table["crae_um"].describe()
    """
    out = Path(out)
    found = find_inputs([Path(path) for path in ([inputs] if isinstance(inputs, str | Path) else inputs)], out)
    names, chosen = list(found.photographs), ModelSet.open(models, swap, fundus_check, all_columns)
    given = own_masks(Path(masks).absolute(), names, chosen.targets) if masks else {}
    sizes = {} if pixel_size is None else pixel_sizes(pixel_size, names)
    chosen = chosen.with_masks_of(given)
    photographs = [
        Input(
            name, path, {structure: files[name] for structure, files in given.items() if name in files}, sizes.get(name)
        )
        for name, path in found.photographs.items()
    ]
    options = {"tta": tta, "probabilities": probabilities, "fundus_check": fundus_check, "all_columns": all_columns}
    contents = [[column.name for column in chosen.columns()], [model[1:] for model in chosen.chosen]]
    settings = digest(json.dumps([__version__, contents, options]).encode())
    told = {"masks": masks and Path(masks).name, "pixel_size": pixel_size and Path(str(pixel_size)).name}
    run = {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "models": chosen.describe(),
        "options": options | told,
    }
    workers = min(WORKERS, len(photographs))

    with ResultFolder.claim(out.resolve()) as folder:
        folder.begin(found.photographs, settings, encode_json(run))
        job = AnalyzeFile(folder.path, folder.earlier, chosen, settings, tta, probabilities, fundus_check, workers)
        outcomes = map_on_cluster(job, photographs, scheduler) if scheduler else map_ahead(job, photographs, workers)
        # The workers fill the cores, and threads of the matrix products would only spin beside them.
        with closing(outcomes), progress_bar() as bar, threadpool_limits(1, "blas"):
            finished = list(bar.track(outcomes, len(photographs), description="Analysing"))
        records = [record for record, _ in finished]
        statuses, columns = Counter(record.status for record in records), _columns(chosen, records)
        counts = {status: statuses[status] for status in ("ok", "ungradable", "failed")} | {
            "left_out": len(found.left_out)
        }

        remove_partial_files(out, [RECORDS, OVERLAYS, VIEWER, PROBABILITIES, *(t.name for t in chosen.targets)])
        folder.finish(
            {
                TABLE: encode_table(records, [column.name for column in columns]),
                RUN: encode_json(run | counts),
                REPORT: render_report(records, columns, chosen, found.left_out, run),
            }
        )
    summary = Summary(**counts, reused=sum(reused for _, reused in finished), out=out)
    say(
        f"{summary.ok} ok, {summary.ungradable} ungradable ({summary.reused} already done), {summary.failed} failed; "
        f"{summary.left_out} other files left out. See {out / REPORT}"
    )
    return summary


def _columns(models: ModelSet, records: Sequence[Record]) -> list[Column]:
    """Micrometres and the names of own masks are there only if some row has them."""
    filled = set().union(*(record.measurements for record in records))
    return [*models.columns("fov_diameter_um" in filled), *([OWN_MASKS] if OWN_MASKS.name in filled else [])]
