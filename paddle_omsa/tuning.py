"""Starting Paddle quietly and at its best speed."""

import importlib.util
import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from fundus_core.console import native_logs_hidden
from fundus_core.errors import UserError
from fundus_core.parallel import CORES

if TYPE_CHECKING:
    from paddle_omsa.network import PaddleNetwork


def start_paddle() -> None:
    """Call this before anything imports Paddle. Variables that the user has set are left alone."""
    if not importlib.util.find_spec("paddle"):
        raise UserError(
            'Paddle is not installed. In the project\'s folder, with Python 3.12 or 3.13, run: pip install ".[paddle]"'
        )
    # Paddle's default is a single thread.
    os.environ.setdefault("OMP_NUM_THREADS", str(max(CORES // int(os.environ.get("PADDLE_LOCAL_SIZE", 1)), 1)))
    if code_path := _mkl_code_path():
        os.environ.setdefault("MKL_DEBUG_CPU_TYPE", code_path)
    # Otherwise a transposed tensor is a view, which every later operation copies again, slowly.
    os.environ.setdefault("FLAGS_use_stride_kernel", "0")
    os.environ.setdefault("FLAGS_cudnn_deterministic", "1")  # Section 4.1. A GPU build uses its GPU by itself.
    os.environ.setdefault("GLOG_minloglevel", "2")
    warnings.filterwarnings("ignore", module=r"paddle(2onnx)?\.")
    with native_logs_hidden():
        importlib.import_module("paddle")


def _mkl_code_path() -> str | None:
    """Paddle's MKL takes a slow path on AMD. Forcing one that the processor lacks would crash it."""
    cpuinfo = Path("/proc/cpuinfo")
    words = set(cpuinfo.read_text().split()) if cpuinfo.exists() else set()
    if not {"AuthenticAMD", "avx2", "fma"} <= words:
        return None
    return "7" if {"avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512cd"} <= words else "5"


def load_network(model: Path) -> "PaddleNetwork":
    """A model folder's network in Paddle. The core calls this by name for a folder that has no export."""
    start_paddle()
    from paddle_omsa.network import PaddleNetwork, load_model

    return PaddleNetwork(load_model(model))
