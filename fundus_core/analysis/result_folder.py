"""A result folder: where its files lie, who may write to it, and how earlier results are kept."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from fundus_core.analysis.records import RECORDS, Record, all_records
from fundus_core.analysis.table import TABLE, names_in
from fundus_core.console import say
from fundus_core.errors import UserError
from fundus_core.files.atomic import write_bytes, write_json
from fundus_core.files.hashes import content_hash, digest
from fundus_core.files.lock import locked
from fundus_core.targets import TARGETS

FORMAT_VERSION = 2
RUN, REPORT = "run.json", "report.html"
SUMMARIES = TABLE, RUN, REPORT
OVERLAYS, VIEWER, PROBABILITIES = "overlays", "viewer", "probabilities"
_SUFFIXES = {OVERLAYS: [".jpg"], VIEWER: [".jpg", ".js"]}
_EARLIER = "results-earlier-"
_SUMMARY_HASHES = f"{RECORDS}/summaries.json"


def mask_path(structure: str, name: str) -> str:
    return f"{structure}/{name}.png"


def probability_path(structure: str, name: str) -> str:
    return f"{PROBABILITIES}/{structure}/{name}.png"


def overlay_path(name: str) -> str:
    return f"{OVERLAYS}/{name}.jpg"


def viewer_paths(name: str) -> tuple[str, str]:
    """The unmarked photograph and its marks, which the report loads."""
    return f"{VIEWER}/{name}.jpg", f"{VIEWER}/{name}.js"


def is_result_folder(folder: Path) -> bool:
    """Also one that was copied without its hidden records."""
    run = folder / RUN
    return os.path.isdir(folder / RECORDS) or (os.path.isfile(run) and b'"fundus_check"' in run.read_bytes())


def outputs_in(folder: Path) -> Callable[[str], bool]:
    """A test of whether a path below a result folder is a result, as opposed to a file of the user's beside them."""
    records = all_records(folder)
    names = {record.name for record in records}
    names |= names_in((folder / TABLE).read_bytes()) if (folder / TABLE).is_file() else set()
    subfolders = {OVERLAYS, VIEWER, *TARGETS, *(path.partition("/")[0] for record in records for path in record.files)}

    def is_output(path: str) -> bool:
        top, _, below = path.removeprefix(f"{PROBABILITIES}/").partition("/")
        if path in SUMMARIES or top == RECORDS or re.fullmatch(rf"{_EARLIER}\d+(\.csv|\.json)?", top):
            return True
        name, suffix = os.path.splitext(below)
        return top in subfolders and name in names and suffix in _SUFFIXES.get(top, [".png"])

    return is_output


class ResultFolder:
    """A result folder that this process has to itself.

    Attributes:
        earlier: The subfolder for results that this call replaces. Their table and run.json go beside it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        taken = {entry.stem for entry in path.glob(f"{_EARLIER}*")}
        self.earlier = path / next(name for i in count(1) if (name := f"{_EARLIER}{i}") not in taken)

    @classmethod
    @contextmanager
    def claim(cls, path: Path) -> Iterator["ResultFolder"]:
        if not is_result_folder(path) and (foreign := [name for name in SUMMARIES if os.path.lexists(path / name)]):
            raise UserError(f"{path} already holds a {foreign[0]} from something else. Choose another --out folder.")
        (path / RECORDS).mkdir(parents=True, exist_ok=True)
        with locked(path, f"{RECORDS}/lock"):
            yield cls(path)

    def begin(self, photographs: Mapping[str, Path], settings: str, run: bytes) -> None:
        """Leave only results of these `settings` in place, so that `run` describes all masks even after a kill."""
        records = all_records(self.path)
        for record in records:
            if record.name in photographs:
                self._refuse_namesake(record, photographs[record.name])
        if outdated := [record for record in records if record.settings not in (None, settings)]:
            self._keep_summaries(with_report=True)
            for record in outdated:
                record.retire(self.path, self.earlier)
            for emptied in {(self.path / file).parent for record in outdated for file in record.files}:
                with suppress(OSError):
                    os.removedirs(emptied)
            for name in SUMMARIES:
                (self.path / name).unlink(missing_ok=True)
            say(f"Results of other models, options or releases were moved to {self.earlier}.")
        if not (self.path / RUN).exists():
            self._write_summaries({RUN: run})

    def finish(self, summaries: Mapping[str, bytes]) -> None:
        """Write the table, run.json and the report. The old ones are kept if they say anything that the new do not."""
        old = {name: (self.path / name).read_bytes() for name in SUMMARIES if (self.path / name).is_file()}
        hashes = self._summary_hashes()
        edited = {name for name, content in old.items() if digest(content) != hashes.get(name)}
        rows_lost = set(old.get(TABLE, b"").splitlines()) - set(summaries[TABLE].splitlines())
        if rows_lost or edited or (TABLE in old and self.earlier.exists()):
            self._keep_summaries(with_report=REPORT in edited or self.earlier.exists())
            say(f"The earlier results differ, so they are kept as {self.earlier}.*")
        self._write_summaries(summaries)

    def _refuse_namesake(self, record: Record, path: Path) -> None:
        """A photograph that was moved has the same bytes, and one that was edited has the same path."""
        with suppress(OSError):  # Its row will say why it cannot be read.
            if record.source == str(path) or (os.path.exists(record.source) and path.samefile(record.source)):
                return
            if record.files and content_hash(path) != record.content:
                raise UserError(
                    f"{self.path} holds the results of {record.source}, which {path} would replace. "
                    "Choose another --out folder."
                )

    def _keep_summaries(self, with_report: bool) -> None:
        copies = {RUN: self.earlier.with_suffix(".json"), TABLE: self.earlier.with_suffix(".csv")}
        for name, copy in (copies | ({REPORT: self.earlier / REPORT} if with_report else {})).items():
            if (self.path / name).is_file() and not copy.exists():
                write_bytes(copy, (self.path / name).read_bytes())

    def _summary_hashes(self) -> dict[str, str]:
        with suppress(FileNotFoundError, ValueError):
            return dict(json.loads((self.path / _SUMMARY_HASHES).read_bytes()))
        return {}

    def _write_summaries(self, summaries: Mapping[str, bytes]) -> None:
        for name, content in summaries.items():
            write_bytes(self.path / name, content)
        hashes = {name: digest(content) for name, content in summaries.items()}
        write_json(self.path / _SUMMARY_HASHES, self._summary_hashes() | hashes)
