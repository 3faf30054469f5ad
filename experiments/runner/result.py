"""A measured table beside the paper's figures: as Markdown for terminals and docs, and as HTML for notebooks."""

import base64
import html
import io
import tomllib
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from experiments.markdown import markdown_table
from experiments.runner.declaration import Declaration, Rows
from experiments.runner.runs import FOLDERS
from fundus_core.files.atomic import write_bytes

QUOTED = tomllib.loads(files("experiments").joinpath("quoted.toml").read_text("utf-8"))
# Each cell's heading and format. Others are text.
COLUMNS = {
    "sensitivity": ("Sn", ".3f"),
    "specificity": ("Sp", ".4f"),
    "accuracy": ("accuracy", ".3f"),
    "f1": ("F1", ".3f"),
    "second_observer": ("second observer's F1", ".3f"),
    "auc": ("AUC", ".3f"),
    "aupr": ("AUPR", ".3f"),
    "iou": ("Jaccard", ".3f"),
    "weighted_precision": ("precision", ".3f"),
    "weighted_recall": ("recall", ".3f"),
    "weighted_f1": ("F1", ".3f"),
    "parameters": ("parameters (M)", ".3f"),
    "inference_ms": ("ms an image", ".1f"),
    "step_seconds": ("s a step", ".2f"),
    "epoch_seconds": ("s an epoch", ".1f"),
    "minutes": ("minutes", ".1f"),
}
# For these alone, or the tables would not fit a page. The result files have every interval.
WITH_INTERVAL = {"f1", "auc", "aupr", "iou", "weighted_f1", "accuracy"}


@dataclass(frozen=True)
class Result:
    """`content` is that of the result file."""

    table: Declaration
    content: dict[str, Any]

    @property
    def rows(self) -> Rows:
        return dict(self.content["rows"])

    @property
    def frame(self) -> pd.DataFrame:
        """The table as text. The paper's figures for a row stand in the line below it."""
        rows, quoted, columns = self.rows, QUOTED.get(self.table.name, {}), self.table.columns
        lines = []
        declared = (row.label for row in self.table.rows if row.label in rows or not row.repeats)
        for label in dict.fromkeys([*declared, *quoted]):
            cells = [_text(name, rows.get(label, {}).get(name)) for name in columns]
            title = f"{label} ({shortfall})" if (shortfall := rows.get(label, {}).get("incomplete")) else label
            lines.append([title, *(cells if label in rows else ["not run", *cells[1:]])])
            if label in quoted:
                lines.append(["↳ quoted", *(f"{quoted[label][c]:,}" if c in quoted[label] else "" for c in columns)])
        return pd.DataFrame(lines, columns=["", *(COLUMNS.get(name, [name.replace("_", " ")])[0] for name in columns)])

    @property
    def notes(self) -> list[str]:
        if not self.rows:
            return ["We have not measured this table."]
        data = dict.fromkeys(
            FOLDERS.get(row["data"], "generated pictures") for row in self.rows.values() if "data" in row
        )
        notes = ["`{command}` on {hardware}.".format(**self.content) + (f" Data: {', '.join(data)}." if data else "")]
        if self.content["scale"] == "quick":
            return [*notes, "The `quick` scale only shows that the code runs. Its figures mean nothing."]
        return [*notes, *(self.table.findings(self.rows, QUOTED[self.table.name]) if self.table.findings else ())]

    @cached_property
    def figures(self) -> dict[str, bytes]:
        """PNG files by name."""
        drawn = {}
        for name, draw in self.table.figures.items():
            if self.rows and (figure := draw(self.rows)):
                figure.savefig(buffer := io.BytesIO(), format="png", dpi=90)
                drawn[f"{name}.png"] = buffer.getvalue()
        return drawn

    def write_figures(self, folder: Path) -> None:
        for name, content in self.figures.items():
            write_bytes(folder / name, content)

    def __repr__(self) -> str:
        frame = self.frame
        grid = markdown_table(list(frame.columns), frame.to_numpy().tolist())
        return "\n\n".join([self.table.title, grid, "\n".join(f"- {note}" for note in self.notes)])

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{html.escape(note.replace('`', ''))}</li>" for note in self.notes)
        images = "".join(
            f'<p><img alt="{name}" src="data:image/png;base64,{base64.b64encode(content).decode()}"></p>'
            for name, content in self.figures.items()
        )
        return f"<p>{html.escape(self.table.title)}</p>{self.frame.to_html(index=False)}<ul>{notes}</ul>{images}"


def _text(name: str, cell: Any) -> str:
    style = COLUMNS[name][1] if name in COLUMNS else "," if isinstance(cell, int) else ""
    estimate = cell if isinstance(cell, dict) else {"value": cell}
    if estimate["value"] is None:
        return ""
    text = format(estimate["value"], style)
    if name in WITH_INTERVAL and estimate.get("low") is not None:
        text += f" [{estimate['low']:{style}}, {estimate['high']:{style}}]"
    return text
