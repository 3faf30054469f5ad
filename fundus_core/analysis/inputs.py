"""Which photographs a call names, and what each is called in the results."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fundus_core.analysis.records import RECORDS
from fundus_core.analysis.result_folder import is_result_folder, outputs_in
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
    several_folders = sum(map(os.path.isdir, paths)) > 1
    out, real_out = Path(os.path.abspath(out)), os.path.realpath(out)
    tests = cache(lambda folder: outputs_in(folder) if is_result_folder(folder) else None)

    def is_output(file: Path, root: Path) -> bool:
        """Whether it is a result of this or of another call, in a result folder at or below `root`."""
        folders = file.parents[: len(file.parts) - len(root.parts)]
        return any((test := tests(folder)) and test(file.relative_to(folder).as_posix()) for folder in folders)

    photographs: dict[str, Path] = {}
    left_out = []
    for path in paths:
        if not os.path.lexists(path):
            raise UserError(f"{path} does not exist. Check the path.")
        if os.path.realpath(path) == real_out:
            raise UserError(f"{path} is both input and output. Choose another --out folder, which may lie inside it.")
        is_folder = os.path.isdir(path)
        base = path if is_folder and not several_folders else path.parent
        # An input inside the result folder may be its results, as `*` gives them on a second call.
        root = out if path.is_relative_to(out) else path
        for file in walk(path, lambda folder: folder.name == RECORDS) if is_folder else [path]:
            if is_output(file, root):
                continue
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
