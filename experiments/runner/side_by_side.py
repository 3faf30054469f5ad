"""Several runs at once, each on cores of its own. Small networks, above all in Paddle, use a second core poorly."""

import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np

from experiments.provenance import gpus
from experiments.runner.measures import Bench, is_scored
from experiments.runner.runs import Run
from fundus_core.console import say
from fundus_core.parallel import WORKERS, map_ahead

MOST_RUNS = 4  # Each takes up to a few gigabytes.


def train_side_by_side(bench: Bench, runs: Sequence[Run]) -> None:
    """Train and score what can share the machine. A run that fails is left for its row, which reports the cause."""
    # A run with a budget in minutes would learn less on fewer cores.
    to_do = {run.name: run for run in runs if "steps" in run.flags and not bench.record(run).exists()}
    workers = min(WORKERS, MOST_RUNS, len(to_do))
    if workers < 2 or gpus() or not hasattr(os, "sched_setaffinity"):
        return
    shares = np.array_split(sorted(os.sched_getaffinity(0)), workers)

    def train_and_score(run: Run) -> str:
        model, threads = bench.model(run), {"OMP_NUM_THREADS": str(len(os.sched_getaffinity(0)))}

        def succeeds(arguments: list[str]) -> bool:
            command = [sys.executable, "-m", *arguments]
            return not subprocess.run(command, env=os.environ | threads, capture_output=True).returncode

        train = [*run.arguments(run.data), "--out", str(model), "--export" if bench.exports(run) else "--no-export"]
        evaluate = [f"{run.package}.evaluate", str(model), *(["--data", str(run.data)] if run.data else [])]
        done = succeeds(train) and (is_scored(model) or succeeds(evaluate))
        return f"{'Finished' if done else 'Could not finish'} {run.name}."

    say(f"Training {len(to_do)} runs, {workers} at a time, into {bench.out / 'models'}.")
    # On Linux this pins the calling thread, and so the processes that it starts.
    pool = ThreadPoolExecutor(workers, initializer=lambda: os.sched_setaffinity(0, shares.pop().tolist()))
    with closing(map_ahead(train_and_score, to_do.values(), len(to_do), pool)) as outcomes:
        for outcome in outcomes:
            say(outcome)
