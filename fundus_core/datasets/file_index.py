"""Finding a published data set's files by name, at whatever depth they were unpacked."""

import re
from collections.abc import Iterable
from pathlib import Path

from fundus_core.errors import UserError
from fundus_core.files.discovery import data_files, image_stem
from fundus_core.files.hashes import content_hash


class FileIndex:
    """The image files below a folder."""

    def __init__(self, root: Path, files: Iterable[Path] | None = None) -> None:
        self.root = root
        files = data_files(root) if files is None else files
        self._stems = [(stem, path) for path in files if (stem := image_stem(path.name)) != path.name.lower()]

    def only(self, *suffixes: str) -> "FileIndex":
        return FileIndex(self.root, (path for _, path in self._stems if path.suffix.lower() in suffixes))

    def find(self, pattern: str) -> dict[str, Path]:
        """Files whose lower-case name without extension matches, by the pattern's first group. Copies count once."""
        found: dict[str, Path] = {}
        for stem, path in self._stems:
            if match := re.fullmatch(pattern, stem):
                first = found.setdefault(match[1], path)
                if first != path and not _same_file(first, path):
                    raise UserError(f"{first} and {path} differ but stand for the same image. Keep one of them.")
        return dict(sorted(found.items()))

    def require(self, pattern: str, title: str, example: str) -> dict[str, Path]:
        found = self.find(pattern)
        if not found:
            raise UserError(
                f"{self.root} holds no {title} images, such as {example}. Point --data at the unpacked data set."
            )
        return found


def _same_file(a: Path, b: Path) -> bool:
    return f"{a.name}.gz" == b.name or content_hash(a) == content_hash(b)
