"""Prepared images in memory and, beyond a budget, in a temporary file."""

import mmap
import tempfile
import threading
import weakref
from collections.abc import Callable
from typing import IO

import numpy as np

MEMORY_BUDGET = 1_200_000_000

Stored = Callable[[], np.ndarray]
"""Gives the array back, read-only."""


class Store:
    """Any number of threads may put arrays in and get them back."""

    def __init__(self) -> None:
        self._free, self._lock = MEMORY_BUDGET, threading.Lock()
        self._file: IO[bytes] | None = None

    def put(self, array: np.ndarray) -> Stored:
        with self._lock:
            if array.nbytes <= self._free:
                self._free -= array.nbytes
                return lambda: array
            if not self._file:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            start = self._file.seek(-self._file.tell() % mmap.ALLOCATIONGRANULARITY, 1)
            self._file.write(np.ascontiguousarray(array).data)
            self._file.flush()
        size, kind, shape = array.nbytes, array.dtype, array.shape
        return lambda: np.frombuffer(self._mapped(start, size), kind).reshape(shape)

    def _mapped(self, start: int, size: int) -> mmap.mmap:
        """Anew for each use, since the pages of a lasting map would count as this process's memory."""
        assert self._file
        return mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=start)
