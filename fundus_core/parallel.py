"""Overlapping work on threads. NumPy, OpenCV, Pillow and the frameworks all release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import psutil

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# A worker holds a few hundred megabytes of a large photograph, and the rest is left to other programs.
BYTES_PER_WORKER = 10**9
CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def workers_for(cores: int, memory: int, limit_files: Iterable[Path]) -> int:
    """One for each core, as far as the machine's memory and a container's limit allow."""
    limits = [
        int(text) for path in limit_files if os.access(path, os.R_OK) and (text := path.read_text().strip()).isdigit()
    ]
    return max(min(cores, min([memory, *limits]) // BYTES_PER_WORKER), 1)


WORKERS = workers_for(CORES, psutil.virtual_memory().total, CONTAINER_LIMITS)


def map_ahead[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], workers: int = WORKERS, pool: Executor | None = None
) -> Generator[Result, None, None]:
    """`map` in order, working only a few items ahead of the consumer so that memory stays flat."""
    pending: deque[Future[Result]] = deque()
    pool = pool or ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
        pool.shutdown()


def map_in_chunks[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map_ahead` for a list that may be long and its items quick, so that handing out each alone would be slow."""
    size = min(len(items) // 100 + 1, 16)
    chunks = (items[start : start + size] for start in range(0, len(items), size))
    return chain.from_iterable(map_ahead(lambda chunk: list(map(function, chunk)), chunks))
