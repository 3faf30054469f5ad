"""Overlapping work on threads. NumPy, OpenCV, Pillow and the frameworks all release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import chain
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# A worker can hold a few hundred megabytes of a large photograph, so their number is capped.
WORKERS = min(CORES, 4)


def map_ahead(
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


def map_in_chunks(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map_ahead` for a list that may be long and its items quick, so that handing out each alone would be slow."""
    size = min(len(items) // 100 + 1, 16)
    chunks = (items[start : start + size] for start in range(0, len(items), size))
    return chain.from_iterable(map_ahead(lambda chunk: list(map(function, chunk)), chunks))
