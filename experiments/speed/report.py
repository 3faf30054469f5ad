"""`python -m experiments.speed.report`: how long a browser takes to open a large report."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from experiments.provenance import RESULTS, write_result
from experiments.speed.timing import timed
from fundus_core.analysis.model_set import ModelSet
from fundus_core.analysis.records import Record
from fundus_core.analysis.report import render_report
from fundus_core.cli.command import run_command
from fundus_core.measurements.declaration import TEXT


def filled_report(rows: int) -> bytes:
    """With a random value in every cell of the shipped models' columns."""
    models, rng = ModelSet.open(None), np.random.default_rng(0)
    numbers = [column.name for column in models.columns() if column.unit != TEXT]
    records = [
        Record(f"{i}.jpg", "", "", measurements={"eye": "left"} | dict(zip(numbers, values, strict=True)))
        for i, values in enumerate(rng.lognormal(2, 0.5, (rows, len(numbers))).tolist())
    ]
    return render_report(records, models.columns(), models, [], {"version": "0", "models": [], "options": {}})


def main(rows: int = 50_000) -> None:
    """Open a report of ROWS rows from a file in Chromium, until its table is drawn. Needs the extra [dev]."""
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as driver:
        megabytes = (path := Path(scratch, "report.html")).write_bytes(filled_report(rows)) / 1e6
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))

        def opened() -> None:
            page = browser.new_page()
            page.goto(path.as_uri())
            page.wait_for_selector("#results tbody .name button")
            page.evaluate("() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            page.close()

        content = {"rows": rows, "megabytes": megabytes, "seconds_to_open": timed(opened)[0]}
    write_result(RESULTS / "speed_report.json", f"python -m experiments.speed.report --rows {rows}", content)


if __name__ == "__main__":
    run_command(main, "python -m experiments.speed.report")
