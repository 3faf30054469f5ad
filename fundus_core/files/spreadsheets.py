"""Keeping users' text as text in CSV files."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fundus_core.files.atomic import replacing


def as_text(name: str) -> str:
    """A file name with `./` in front if a spreadsheet would take it for a formula, a number or a date.

    It still names the same file.
    """
    return f"./{name}" if re.match(r" *[=+@\t\r\n-]|[\d .,:/%eE-]*\d[ %]*$", name) else name


def write_csv(path: Path, columns: Mapping[str, Any]) -> None:
    import pandas as pd

    with replacing(path) as partial:
        pd.DataFrame(columns).to_csv(partial, index=False)
