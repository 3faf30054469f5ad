"""Everything in lmbf-omsa that is no network. The names below load on first use, which keeps commands quick."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fundus_core.analysis.batch import analyze_files
    from fundus_core.analysis.photograph import analyze
    from fundus_core.analysis.table import read_results
    from fundus_core.datasets.download import download
    from fundus_core.datasets.registry import load_dataset
    from fundus_core.evaluation.predictions import score
    from fundus_core.files.images import read_image
    from fundus_core.files.masks import read_mask

__version__ = "0.12.0"
__all__ = ["analyze", "analyze_files", "download", "load_dataset", "read_image", "read_mask", "read_results", "score"]

_HOMES = {
    "analyze": "analysis.photograph",
    "analyze_files": "analysis.batch",
    "download": "datasets.download",
    "load_dataset": "datasets.registry",
    "read_image": "files.images",
    "read_mask": "files.masks",
    "read_results": "analysis.table",
    "score": "evaluation.predictions",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fundus_core' has no attribute '{name}'")
    return getattr(import_module(f"fundus_core.{_HOMES[name]}"), name)
