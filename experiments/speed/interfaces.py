"""Timing work as users start it: as a command, from Python, and in a notebook."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from experiments.speed.timing import in_new_process
from fundus_core.console import native_logs_hidden


def on_command_line(arguments: Sequence[str]) -> tuple[float, int]:
    """The seconds and the peak megabytes of `python` with these arguments."""
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert process.stderr
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(arguments)} failed: {messages.decode(errors='replace')}")
    return time.perf_counter() - started, usage.ru_maxrss // 1024


def in_python(cells: Sequence[str]) -> list[float]:
    """The seconds of each piece of code, run one after the other in a new interpreter."""
    return in_new_process(_execute, cells)


def _execute(cells: Sequence[str]) -> list[float]:
    names: dict[str, Any] = {}
    seconds = []
    with native_logs_hidden():
        for cell in cells:
            started = time.perf_counter()
            exec(cell, names)
            seconds.append(time.perf_counter() - started)
    return seconds


def in_notebook(cells: Sequence[str]) -> list[float]:
    """The same in a new Jupyter kernel, which also draws progress bars and shows each cell's result."""
    from nbclient import NotebookClient
    from nbformat import v4

    with native_logs_hidden():
        notebook = NotebookClient(v4.new_notebook(cells=list(map(v4.new_code_cell, cells)))).execute()
    times = [{event: datetime.fromisoformat(at) for event, at in c.metadata.execution.items()} for c in notebook.cells]
    return [(at["iopub.status.idle"] - at["iopub.status.busy"]).total_seconds() for at in times]
