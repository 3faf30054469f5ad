"""Finding files below a folder."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from fundus_core.errors import UserError

IMAGE_SUFFIXES = frozenset(
    [
        ".jpg",
        ".jpeg",
        ".jpe",
        ".jfif",
        ".jp2",
        ".png",
        ".tif",
        ".tiff",
        ".bmp",
        ".gif",
        ".ppm",
        ".pgm",
        ".pbm",
        ".pnm",
        ".webp",
        ".dcm",
        ".dicom",
    ]
)


def walk(root: Path, skip: Callable[[Path], bool] = lambda folder: False) -> Iterator[Path]:
    """Every file below `root` in a fixed order, through links but never in circles. An unlistable folder raises."""
    if not root.is_dir():
        raise UserError(f"{root} is not a folder. Check the path.")

    def below(folder: Path, ancestors: frozenset[str]) -> Iterator[Path]:
        real = os.path.realpath(folder)
        if real in ancestors:
            return
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            path = folder / entry.name
            if not entry.is_dir():
                yield path
            elif not skip(path):
                yield from below(path, ancestors | {real})

    return below(root, frozenset())


def is_clutter(path: Path) -> bool:
    """Whether a system or program left this file or folder beside the user's own."""
    return path.name.startswith(("._", "~$", ".~lock")) or path.name in {"__MACOSX", ".ipynb_checkpoints", "@eaDir"}


def data_files(root: Path) -> list[Path]:
    """The files of a data set, without clutter and hidden folders."""
    return [
        path for path in walk(root, lambda folder: is_clutter(folder) or folder.name[0] == ".") if not is_clutter(path)
    ]


def is_dicom(head: bytes) -> bool:
    return head[128:132] == b"DICM"


def is_image(path: Path) -> bool:
    """By extension, or by signature for DICOM, whose files often have none."""
    if is_clutter(path) or path.name.upper() == "DICOMDIR":
        return False
    if Path(path.name.lower().removesuffix(".gz")).suffix in IMAGE_SUFFIXES:
        return True
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return is_dicom(file.read(132))
    except OSError:
        return True  # It may be one, so reading it should report the cause.


def image_stem(name: str) -> str:
    """A name in lower case without its image extension. Other dots stay: `1.2.840` and `a.b.png` keep theirs."""
    name = name.lower().removesuffix(".gz")
    stem, suffix = os.path.splitext(name)
    return stem if suffix in IMAGE_SUFFIXES else name
