"""`fundus analyze`: files and folders in, a result folder out."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from fundus_core import __version__
from fundus_core.analysis.cluster import map_on_cluster
from fundus_core.analysis.inputs import find_inputs
from fundus_core.analysis.job import AnalyzeFile
from fundus_core.analysis.model_set import Models, ModelSet
from fundus_core.analysis.records import RECORDS
from fundus_core.analysis.report import render_report
from fundus_core.analysis.result_folder import FORMAT_VERSION, OVERLAYS, PROBABILITIES, REPORT, RUN, TABLE, ResultFolder
from fundus_core.analysis.table import encode_table
from fundus_core.console import progress_bar, say
from fundus_core.files.atomic import encode_json, remove_partial_files
from fundus_core.files.hashes import digest
from fundus_core.parallel import WORKERS, map_ahead


@dataclass(frozen=True)
class Summary:
    """`reused` counts those of `ok` that an earlier call had finished."""

    ok: int
    failed: int
    left_out: int
    reused: int


def analyze_files(
    inputs: str | Path | Sequence[str | Path],
    out: str | Path,
    models: Models = None,
    *,
    tta: bool = False,
    probabilities: bool = False,
    fundus_check: bool = True,
    scheduler: str | None = None,
) -> Summary:
    """Write masks, results.csv and report.html into `out`, doing only what is not already there.

    Example:
        analyze_files("clinic", "results").failed
    """
    out = Path(out)
    found = find_inputs([Path(path) for path in ([inputs] if isinstance(inputs, str | Path) else inputs)], out)
    chosen = ModelSet.open(models)
    options = {"tta": tta, "probabilities": probabilities, "fundus_check": fundus_check}
    columns, fingerprints = [column.name for column in chosen.columns], chosen.fingerprints
    settings = digest(json.dumps([__version__, columns, [model for _, model in fingerprints], options]).encode())
    workers = min(WORKERS, len(found.photographs))
    run = {"format_version": FORMAT_VERSION, "version": __version__, "models": chosen.describe(), "options": options}

    with ResultFolder.claim(out.resolve()) as folder:
        folder.begin(found.photographs, settings, encode_json(run))
        job = AnalyzeFile(
            folder.path, folder.earlier, fingerprints, settings, tta, probabilities, fundus_check, workers
        )
        photographs = found.photographs.items()
        outcomes = map_on_cluster(job, photographs, scheduler) if scheduler else map_ahead(job, photographs, workers)
        with closing(outcomes), progress_bar() as bar:
            finished = list(bar.track(outcomes, len(photographs), description="Analysing"))
        records = [record for record, _ in finished]
        failed = sum(record.status == "failed" for record in records)
        summary = Summary(len(records) - failed, failed, len(found.left_out), sum(reused for _, reused in finished))

        remove_partial_files(out, [RECORDS, OVERLAYS, PROBABILITIES, *(target.name for target in chosen.targets)])
        folder.finish(
            {
                TABLE: encode_table(records, columns),
                RUN: encode_json(run | {"ok": summary.ok, "failed": failed, "left_out": summary.left_out}),
                REPORT: render_report(records, chosen.columns, chosen.targets, found.left_out, run),
            }
        )
    say(
        f"{summary.ok} ok ({summary.reused} already done), {failed} failed; {summary.left_out} other files left out. "
        f"See {out / REPORT}"
    )
    return summary
