"""`fundus analyze`: files and folders in, a result folder out."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from fundus_core import __version__
from fundus_core.analysis.cluster import map_on_cluster
from fundus_core.analysis.inputs import Inputs, find_inputs
from fundus_core.analysis.job import Job
from fundus_core.analysis.photograph import Models, ModelSet
from fundus_core.analysis.report import write_report
from fundus_core.analysis.results import OUTPUT_FOLDERS, RECORDS, Record, write_table
from fundus_core.console import progress_bar, say
from fundus_core.errors import UserError
from fundus_core.files.atomic import remove_partial_files, write_json
from fundus_core.files.hashes import content_hash, digest
from fundus_core.parallel import WORKERS, map_ahead

FORMAT_VERSION = 1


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
    _claim(out, found)
    options = {"tta": tta, "probabilities": probabilities, "fundus_check": fundus_check}
    described = [
        {"name": f.name, "hash": f.fingerprint(), "task": f.card.task, "thresholds": f.card.thresholds}
        for f in chosen.folders
    ]
    settings = digest(
        json.dumps([__version__, chosen.columns, [model for _, model in chosen.identity], options]).encode()
    )
    workers = min(WORKERS, len(found.photographs))
    job = Job(out.resolve(), chosen.identity, settings, tta, probabilities, fundus_check, workers)

    photographs = found.photographs.items()
    outcomes = map_on_cluster(job, photographs, scheduler) if scheduler else map_ahead(job, photographs, workers)
    with closing(outcomes), progress_bar() as bar:
        finished = list(bar.track(outcomes, len(photographs), description="Analysing"))
    records = [record for record, _ in finished]
    failed = sum(record.status == "failed" for record in records)
    summary = Summary(len(records) - failed, failed, len(found.left_out), sum(reused for _, reused in finished))

    remove_partial_files(out, OUTPUT_FOLDERS)
    if kept := write_table(out, records, chosen.columns):
        say(f"The earlier results.csv had other rows or columns, so it is kept as {kept}.")
    run = {"format_version": FORMAT_VERSION, "version": __version__, "models": described, "options": options}
    write_json(out / "run.json", run | {"ok": summary.ok, "failed": failed, "left_out": summary.left_out})
    write_report(out, records, chosen.columns, chosen.structures, found.left_out, run)
    say(
        f"{summary.ok} ok ({summary.reused} already done), {failed} failed; {summary.left_out} other files left out. "
        f"See {out / 'report.html'}"
    )
    return summary


def _claim(out: Path, inputs: Inputs) -> None:
    """Make `out` a result folder, unless that would overwrite someone else's files or another photograph's results."""
    if not (out / RECORDS).is_dir():
        if foreign := [name for name in ("report.html", "run.json") if (out / name).exists() and not _is_ours(out)]:
            raise UserError(f"{out} already holds a {foreign[0]} from something else. Choose another --out folder.")
        (out / RECORDS).mkdir(parents=True)
    for name, path in inputs.photographs.items():
        earlier = Record.read(out, name)
        # A path that is gone was moved or renamed, and the same bytes are the same photograph.
        if not earlier or earlier.source == str(path) or not Path(earlier.source).exists() or not path.is_file():
            continue
        if not path.samefile(earlier.source) and content_hash(path) != earlier.content:
            raise UserError(
                f"{out} holds the results of {earlier.source}, which {path} would replace. Choose another --out folder."
            )


def _is_ours(out: Path) -> bool:
    """A result folder that was copied without its hidden records."""
    return (out / "run.json").is_file() and b'"fundus_check"' in (out / "run.json").read_bytes()
