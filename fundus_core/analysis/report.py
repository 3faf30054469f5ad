"""`report.html`: one page with its script and styles inside, which needs nothing but the pictures beside it."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader

from fundus_core.analysis.model_set import ModelSet
from fundus_core.analysis.records import Record
from fundus_core.analysis.result_folder import overlay_path, viewer_paths
from fundus_core.analysis.table import cell
from fundus_core.files.spreadsheets import as_text
from fundus_core.measurements.declaration import QUALITY_GROUP, Column


def render_report(
    records: Sequence[Record],
    columns: Sequence[Column],
    models: ModelSet,
    left_out: Sequence[str],
    run: Mapping[str, Any],
) -> bytes:
    groups = {column.name: found.group for found in models.measurements for column in found.columns_with(True)}
    faults: dict[str, dict[str, str]] = {}
    for measurement in models.measurements:
        # A measurement that only takes its zone from a model is not where that model's faults belong.
        for folder in models.behind(measurement)[:1]:
            if folder.card.known_faults:
                faults.setdefault(measurement.group, {})[folder.name] = folder.card.known_faults
    names = [column.name for column in columns]
    data = {
        "columns": [
            asdict(column) | {"group": groups.get(column.name, QUALITY_GROUP), "heading": as_text(column.name)}
            for column in columns
        ],
        "faults": faults,
        "structures": [{"name": target.name, "colour": target.colour} for target in models.targets],
        "paths": [overlay_path("*"), *viewer_paths("*")],
        "rows": [_row(record, names) for record in records],
    }
    dates = sorted({record.date for record in records if record.date})
    page = Environment(loader=PackageLoader("fundus_core.analysis"), autoescape=True).get_template("report.html")
    # Without "<", no name can end the script element that holds the data.
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    html = page.render(data=text, left_out=left_out, run=run, dates=list(dict.fromkeys(dates[:1] + dates[-1:])))
    return html.encode(errors="backslashreplace")


def _row(record: Record, columns: Sequence[str]) -> list[str]:
    """The cells are as in results.csv, and in one string, which a browser reads much faster than a list."""
    cells = "\t".join(map(cell, map(record.measurements.get, columns)))
    return [record.name, as_text(record.name), quote(os.fsencode(record.name)), record.status, record.message, cells]
