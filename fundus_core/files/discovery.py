"""Finding files below a folder."""

import errno
import io
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from fundus_core.errors import UserError

# These are photographs too, so they are refused by name and not passed over.
UNSUPPORTED_SUFFIXES = {
    ".heic",
    ".heif",
    ".avif",
    ".jxl",
    ".cr2",
    ".cr3",
    ".nef",
    ".arw",
    ".dng",
    ".raf",
    ".orf",
    ".rw2",
}
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".j2k", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp"}
IMAGE_SUFFIXES |= {".ppm", ".pgm", ".pbm", ".pnm", ".dcm", ".dicom", *UNSUPPORTED_SUFFIXES}
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", *TIFF_SIGNATURES)


def walk(root: Path, skip: Callable[[Path], bool] = lambda folder: False) -> Iterator[Path]:
    """Every file below `root` in a fixed order, through links but never in circles.

    A subfolder that cannot be listed stands in for its files, so that trying to read it reports the cause.
    """
    if not root.is_dir():
        raise UserError(f"{root} is not a folder. Check the path.")

    def below(folder: Path, ancestors: frozenset[str]) -> Iterator[Path]:
        real = os.path.realpath(folder)
        if real in ancestors:
            return
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            if folder == root:
                raise
            yield folder
            return
        for entry in entries:
            path = folder / entry.name
            if not os.path.isdir(path):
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


def open_regular(path: Path) -> io.BufferedReader:
    """Open a file for reading. A named pipe or a device is refused, as reading it might never end."""
    mode = path.stat().st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise OSError(errno.EINVAL, "It is a pipe or a device, not a file", str(path))
    return path.open("rb")


def is_dicom(head: bytes) -> bool:
    return head[128:132] == b"DICM"


def is_image(path: Path) -> bool:
    """By extension or else by signature, since DICOM files often have no extension."""
    if is_clutter(path) or path.name.upper() == "DICOMDIR":
        return False
    if Path(path.name.lower().removesuffix(".gz")).suffix in IMAGE_SUFFIXES:
        return True
    try:
        if not path.is_file():
            return path.is_dir()  # One that could not be listed.
        with path.open("rb") as file:
            head = file.read(132)
        return is_dicom(head) or head.startswith(_SIGNATURES)
    except OSError:
        return True  # It may be one, so reading it should report the cause.


def image_stem(name: str) -> str:
    """A name in lower case without its image extension. Other dots stay: `1.2.840` and `a.b.png` keep theirs."""
    name = name.lower().removesuffix(".gz")
    stem, suffix = os.path.splitext(name)
    return stem if suffix in IMAGE_SUFFIXES else name
