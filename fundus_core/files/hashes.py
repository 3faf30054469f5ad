"""Short fingerprints of files and pictures."""

import hashlib
from pathlib import Path

import numpy as np


def digest(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def pixel_hash(image: np.ndarray) -> str:
    """Identifies a decoded picture, whatever its file's name and lossless format."""
    return digest(np.ascontiguousarray(image).data)


def content_hash(source: Path | np.ndarray) -> str:
    """Identifies a file's bytes without decoding them, or an array."""
    return digest(source.read_bytes()) if isinstance(source, Path) else pixel_hash(source)
