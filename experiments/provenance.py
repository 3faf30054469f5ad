"""What every result file says about where it came from."""

import os
import platform
import re
import subprocess
from pathlib import Path
from typing import Any

from fundus_core.console import say
from fundus_core.files.atomic import write_json
from fundus_core.parallel import CORES

RESULTS = Path(__file__).parent / "results"


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text() if os.path.exists("/proc/cpuinfo") else ""
    name = re.search(r"model name\s*: (.*)", cpuinfo)
    return f"{CORES} cores of {name[1] if name else platform.processor()}{', AVX-512' if 'avx512f' in cpuinfo else ''}"


def current_commit() -> str | None:
    git = subprocess.run(["git", "describe", "--always", "--dirty"], cwd=RESULTS.parent, capture_output=True, text=True)
    return git.stdout.strip() or None


def write_result(path: Path, command: str, content: dict[str, Any], commit: str | None = None) -> None:
    write_json(path, {"command": command, "commit": commit or current_commit(), "hardware": hardware()} | content)
    say(f"Wrote {path}.")
