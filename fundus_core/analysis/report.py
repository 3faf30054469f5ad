"""`report.html`: one page that needs nothing but the overlays beside it."""

import os
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader

from fundus_core.analysis.records import Record
from fundus_core.analysis.result_folder import overlay_path
from fundus_core.measurements.declaration import Column
from fundus_core.targets import Target


def render_report(
    records: Sequence[Record],
    glossary: Sequence[Column],
    targets: Sequence[Target],
    left_out: Sequence[str],
    run: Mapping[str, Any],
) -> bytes:
    good = [record for record in records if record.status == "ok"]
    columns, ranges = [column.name for column in glossary], {}
    for column in columns:
        if values := [value for record in good if (value := record.measurements[column]) is not None]:
            ranges[column] = median(values), min(values), max(values)
    rows = [
        {
            "name": record.name,
            "overlay": quote(os.fsencode(overlay_path(record.name))),
            "values": [value and float(f"{value:.4g}") for value in map(record.measurements.get, columns)],
        }
        for record in good
    ]
    page = Environment(loader=PackageLoader("fundus_core.analysis"), autoescape=True).get_template("report.html")
    html = page.render(
        rows=rows,
        columns=columns,
        ranges=ranges,
        failures=[record for record in records if record.status == "failed"],
        left_out=left_out,
        legend={target.name: target.colour for target in targets},
        glossary=glossary,
        run=run,
    )
    return html.encode(errors="backslashreplace")
