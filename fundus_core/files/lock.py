"""One process at a time in an output folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from fundus_core.errors import UserError


@contextmanager
def locked(folder: Path, name: str) -> Iterator[None]:
    """Hold the lock file `name` in `folder`. The operating system frees it with the process, however that ends."""
    is_new, lock = not folder.exists(), FileLock(folder / name, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"Another command is writing into {folder}. Wait for it, or choose another --out.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows deletes the file on release.
            (folder / name).unlink()
        lock.release()
        if is_new and not any(folder.iterdir()):
            folder.rmdir()
