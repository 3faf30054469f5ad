"""Which photographs a call names, and what each is called in the results."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fundus_core.analysis.results import OUTPUT_FOLDERS, RECORDS
from fundus_core.errors import UserError
from fundus_core.files.discovery import is_clutter, is_image, walk


@dataclass(frozen=True)
class Inputs:
    """`photographs` is sorted by name. `left_out` names the files that are no images."""

    photographs: dict[str, Path]
    left_out: list[str]


def find_inputs(paths: Sequence[Path], out: Path) -> Inputs:
    """A name is the path below the input folder; with several folders, it starts with the folder's name."""
    paths = list(dict.fromkeys(Path(os.path.abspath(path)) for path in paths))
    several_folders = sum(path.is_dir() for path in paths) > 1
    real_out = out.resolve()

    def is_output(path: Path) -> bool:
        real = path.resolve()
        return real == real_out or any(real.is_relative_to(real_out / name) for name in OUTPUT_FOLDERS)

    def skip(folder: Path) -> bool:
        # Other calls' masks and overlays are no photographs either.
        return is_output(folder) or (folder.name in OUTPUT_FOLDERS and (folder.parent / RECORDS).is_dir())

    photographs: dict[str, Path] = {}
    left_out = []
    for path in paths:
        if not path.exists():
            raise UserError(f"{path} does not exist. Check the path.")
        if is_output(path):
            raise UserError(f"{path} is both input and output. Choose another --out folder, which may lie inside it.")
        base = path if path.is_dir() and not several_folders else path.parent
        for file in walk(path, skip) if path.is_dir() else [path]:
            below = file.relative_to(base)
            name = below.as_posix()
            # A file that is named alone and is no image gets a failed row. In a list it is clutter from `*`.
            if paths != [file] and (not is_image(file) or any(map(is_clutter, below.parents))):
                left_out.append(name)
            elif photographs.setdefault(name, file) != file:
                raise UserError(
                    f"{photographs[name]} and {file} would both be called {name}. Give a folder that holds both."
                )
    if not photographs:
        raise UserError(f"No photographs were found in {', '.join(map(str, paths))}. Check the path.")
    return Inputs(dict(sorted(photographs.items())), sorted(left_out))
