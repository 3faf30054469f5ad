"""The rest of every notebook's set-up cell, once the project is installed."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from experiments.provenance import gpus

DRIVE_HOME = Path("/content/drive/MyDrive/lmbf-omsa")
# Paddle publishes its GPU builds only here. They bring their own CUDA libraries.
PADDLE_GPU_BUILDS = "https://www.paddlepaddle.org.cn/packages/stable/cu126/"


def set_up(paddle: bool = False) -> Path:
    """The folder for data and runs: in Colab on the mounted Drive, which outlasts a disconnect, and else this one.

    With `paddle`, Colab gets the build of Paddle that suits its machine. Elsewhere nothing is installed.
    """
    if "google.colab" not in sys.modules:
        return Path()
    if paddle and not find_spec("paddle"):
        if gpus():
            _install("paddlepaddle-gpu>=3.3", "--index-url", PADDLE_GPU_BUILDS)
            _install("lmbf-omsa[paddle-export]")
        else:
            _install("lmbf-omsa[paddle]")
    return DRIVE_HOME


def _install(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "pip", "install", *arguments], check=True)
