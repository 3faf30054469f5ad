"""What an evaluation returns: its figures, and their table."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fundus_core.files.atomic import write_json
from fundus_core.metrics.bootstrap import Estimate


@dataclass(frozen=True)
class Evaluation:
    """`metrics` is the content of metrics.json, and `text` the table that the commands print."""

    metrics: dict[str, Any]
    text: str

    def __repr__(self) -> str:
        return self.text

    def write(self, out: Path) -> None:
        write_json(out / "metrics.json", self.metrics)


def estimate_rows(
    name: str, estimates: Mapping[str, Estimate], bounds: bool = False
) -> dict[str, dict[str, float | None]]:
    """One row of values and, with `bounds`, two more for the 95% interval."""
    fields = {name: "value"} | ({"  95% interval, from": "low", "  95% interval, to": "high"} if bounds else {})
    return {row: {score: estimate[field] for score, estimate in estimates.items()} for row, field in fields.items()}


def table(rows: Mapping[str, Mapping[str, float | None]], headings: Mapping[str, str]) -> str:
    """The scores that `headings` names, leaving out those that are undefined in every row."""
    frame = pd.DataFrame.from_dict(dict(rows), orient="index", dtype=float).reindex(
        index=list(rows), columns=list(headings)
    )
    return str(
        frame.dropna(axis=1, how="all").rename(columns=headings).to_string(float_format="{:.4f}".format, na_rep="-")
    )
