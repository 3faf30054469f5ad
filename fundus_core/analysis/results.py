"""A result folder's files: where they lie, and the records that say which are finished."""

import csv
import io
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path

from fundus_core.files.atomic import write_bytes, write_json
from fundus_core.files.hashes import digest
from fundus_core.files.spreadsheets import as_text
from fundus_core.tasks import STRUCTURES

RECORDS, OVERLAYS, PROBABILITIES = ".fundus-records", "overlays", "probabilities"
OUTPUT_FOLDERS = (*STRUCTURES, OVERLAYS, PROBABILITIES, RECORDS)


def mask_path(structure: str, name: str) -> str:
    return f"{structure}/{name}.png"


def probability_path(structure: str, name: str) -> str:
    return f"{PROBABILITIES}/{structure}/{name}.png"


def overlay_path(name: str) -> str:
    return f"{OVERLAYS}/{name}.jpg"


@dataclass(frozen=True)
class Record:
    """One photograph's outcome. It is written after the photograph's files, so it vouches for them.

    Attributes:
        source, content: The photograph's path, and the hash of its bytes.
        settings: The hash of the models and options that made the files. None until they are all written.
        files: Their sizes, by path in the result folder.
        message: The cause of a failure.
    """

    name: str
    source: str
    content: str | None
    settings: str | None = None
    files: dict[str, int] = field(default_factory=dict)
    measurements: dict[str, float | None] = field(default_factory=dict)
    message: str = ""

    @property
    def status(self) -> str:
        return "failed" if self.message else "ok"

    def is_whole(self, out: Path) -> bool:
        return all((out / path).is_file() and (out / path).stat().st_size == size for path, size in self.files.items())

    def write(self, out: Path) -> None:
        write_json(_record_path(out, self.name), asdict(self))

    @staticmethod
    def read(out: Path, name: str) -> "Record | None":
        """None if there is none that can be used, which only costs doing the photograph again."""
        try:
            return Record(**json.loads(_record_path(out, name).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None


def remove_outputs(out: Path, name: str) -> None:
    """Delete every file that was made from the photograph of this name."""
    paths = [make(structure, name) for structure in STRUCTURES for make in (mask_path, probability_path)]
    for path in (*paths, overlay_path(name)):
        if os.path.isfile(out / path):
            (out / path).unlink()


def write_table(out: Path, records: Sequence[Record], columns: Sequence[str]) -> Path | None:
    """Write results.csv. If the old one has rows or columns that the new one lacks, keep it and return its new name."""
    rows = [["file", "status", "message", *map(as_text, columns)]]
    rows += [[as_text(r.name), r.status, r.message, *_cells(r.measurements, columns)] for r in records]
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    content, path, kept = text.getvalue().encode(errors="backslashreplace"), out / "results.csv", None
    if path.exists():
        (old_columns, old_names), (new_columns, new_names) = _outline(path.read_bytes()), _outline(content)
        if old_columns - new_columns or old_names - new_names:
            kept = next(p for i in count(1) if not (p := out / f"results-earlier-{i}.csv").exists())
            if (out / "run.json").exists():
                write_bytes(kept.with_suffix(".json"), (out / "run.json").read_bytes())
            write_bytes(kept, path.read_bytes())
    write_bytes(path, content)
    return kept


def _cells(measurements: Mapping[str, float | None], columns: Sequence[str]) -> list[str]:
    return ["" if (value := measurements.get(column)) is None else f"{value:.6g}" for column in columns]


def _outline(table: bytes) -> tuple[set[str], set[str]]:
    """A table's headings, and the cells of its first column."""
    rows = [row for row in csv.reader(io.StringIO(table.decode("utf-8-sig", "replace"), newline="")) if row]
    return set(rows[0] if rows else ()), {row[0] for row in rows}


def _record_path(out: Path, name: str) -> Path:
    return out / RECORDS / f"{digest(os.fsencode(name))}.json"
