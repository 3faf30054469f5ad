"""Writes that leave either the old file or the whole new one."""

import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = ".partial-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same extension, and move it onto `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield partial
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def encode_json(content: object) -> bytes:
    return json.dumps(content, indent=1, allow_nan=False).encode() + b"\n"


def write_json(path: Path, content: object) -> None:
    write_bytes(path, encode_json(content))


def remove_partial_files(folder: Path, subfolders: Iterable[str] = ()) -> None:
    """Clear what a killed process was writing in `folder`, and anywhere below the named subfolders."""
    ours = f"{PARTIAL}{'[0-9a-f]' * 12}*"
    for pattern in (ours, *(f"{name}/**/{ours}" for name in subfolders)):
        for path in folder.glob(pattern):
            path.unlink(missing_ok=True)
