"""The records that say which photographs of a result folder are finished, and which files are ours."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from fundus_core.files.atomic import write_json
from fundus_core.files.hashes import LENGTH, content_hash, digest

RECORDS = ".fundus-records"


@dataclass(frozen=True)
class Record:
    """One photograph's outcome. It is written before the photograph's files, so a kill leaves none unaccounted for.

    Attributes:
        source, content: The photograph's path, and the hash of its bytes.
        settings: The hash of the models and options that made the files.
        files: What we write, by path in the result folder: each file's hash or, in format version 1, its size.
        given: The hash of the user's own masks and pixel size for it, if there are any.
        date: When it was analysed.
        message: The cause of a failure, or what is doubtful about the figures.
    """

    name: str
    source: str
    content: str | None
    settings: str | None = None
    files: dict[str, str | int] = field(default_factory=dict)
    measurements: dict[str, float | str | None] = field(default_factory=dict)
    message: str = ""
    status: str = "ok"
    given: str | None = None
    date: str | None = None

    def own_files(self, out: Path) -> list[str]:
        """Those of `files` that are there as we wrote them. No other file may be replaced, moved or deleted."""

        def is_unchanged(path: Path, proof: str | int) -> bool:
            if os.path.islink(path) or not os.path.isfile(path):
                return False
            return proof == (path.stat().st_size if isinstance(proof, int) else content_hash(path))

        return [path for path, proof in self.files.items() if is_unchanged(out / path, proof)]

    def is_whole(self, out: Path) -> bool:
        return all(os.path.lexists(out / path) for path in self.files)

    def retire(self, out: Path, earlier: Path) -> None:
        """Move our files into the folder `earlier`, and forget the photograph."""
        for path in self.own_files(out):
            (earlier / path).parent.mkdir(parents=True, exist_ok=True)
            (out / path).rename(earlier / path)
        _path(out, self.name).unlink(missing_ok=True)

    def delete(self, out: Path) -> None:
        for path in self.own_files(out):
            (out / path).unlink()
        _path(out, self.name).unlink(missing_ok=True)

    def write(self, out: Path) -> None:
        write_json(_path(out, self.name), asdict(self))


def read_record(out: Path, name: str) -> Record | None:
    return _read(_path(out, name))


def all_records(out: Path) -> list[Record]:
    return [record for path in (out / RECORDS).glob(f"{'?' * LENGTH}.json") if (record := _read(path))]


def _read(path: Path) -> Record | None:
    """None if it cannot be used, which only costs doing the photograph again."""
    try:
        record = Record(**json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None
    return None if any(Path(file).is_absolute() or ".." in Path(file).parts for file in record.files) else record


def _path(out: Path, name: str) -> Path:
    return out / RECORDS / f"{digest(os.fsencode(name))}.json"
