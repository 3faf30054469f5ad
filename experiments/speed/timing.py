"""Timing one variant in a process of its own, since frameworks read their settings once."""

import resource
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path
from statistics import median

from fundus_core.training.checkpoint import RunState
from fundus_core.training.interfaces import Learner
from fundus_core.training.loading import load
from fundus_core.training.loop import fit
from fundus_core.training.plan import Plan

UNUSED_FOLDER = "timed-run"  # A plan names its folder, but one that is only timed writes nothing.


def in_new_process[Result](function: Callable[..., Result], *arguments: object) -> Result:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_megabytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def link_in_turn(photographs: Iterable[Path], folder: Path, count: int) -> Path:
    """Make `folder`, with `count` links to the photographs."""
    folder.mkdir()
    for i, path in zip(range(count), cycle(photographs)):
        (folder / f"{i:05}{path.suffix}").symlink_to(path.resolve())
    return folder


def timed[Result](work: Callable[[], Result], repeats: int = 3) -> tuple[float, Result]:
    """The median seconds after one call to warm up, and the result."""
    result, seconds = work(), []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return median(seconds), result


def time_training(plan: Plan, learner: Learner) -> dict[str, float]:
    """The trainers' own loop on real batches, without validation. The first step is not timed."""
    state = RunState()
    fit(
        learner,
        load(plan.sources, plan.card, plan.recipe).batches,
        None,
        plan.recipe,
        plan.card.budget,
        state,
        plan.out,
    )
    return {
        "seconds_per_step": state.seconds / (state.step - 1),
        "waiting_share": state.waiting_seconds / state.seconds,
        "peak_mb": peak_megabytes(),
    }
