"""Short fingerprints of files and pictures."""

import hashlib
from pathlib import Path

import numpy as np

from fundus_core.files.discovery import open_regular

LENGTH = 16


def digest(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:LENGTH]


def pixel_hash(image: np.ndarray) -> str:
    """Identifies a decoded picture, whatever its file's name and lossless format."""
    return digest(np.ascontiguousarray(image).data)


def content_hash(source: Path | np.ndarray) -> str:
    """Identifies a file's bytes without decoding them, or an array."""
    if isinstance(source, np.ndarray):
        return pixel_hash(source)
    with open_regular(source) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:LENGTH]
