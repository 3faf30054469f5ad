"""`results.csv`."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fundus_core.analysis.records import Record
from fundus_core.errors import UserError
from fundus_core.files.spreadsheets import as_text
from fundus_core.measurements.declaration import TEXT, Column

if TYPE_CHECKING:
    import pandas as pd

TABLE = "results.csv"
OWN_MASKS = Column("own_masks", TEXT, "The structures that were measured in your own masks, from --masks.")


def cell(value: float | str | None) -> str:
    return value if isinstance(value, str) else "" if value is None else f"{value:.6g}"


def encode_table(records: Sequence[Record], columns: Sequence[str]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["file", "status", "message", *map(as_text, columns)])
    for record in records:
        cells = map(cell, map(record.measurements.get, columns))
        writer.writerow([as_text(record.name), record.status, record.message, *cells])
    return text.getvalue().encode(errors="backslashreplace")


def names_in(table: bytes) -> set[str]:
    rows = csv.reader(io.StringIO(table.decode("utf-8-sig", "replace"), newline=""))
    return {row[0].removeprefix("./") for row in rows if row}


def read_results(folder: str | Path) -> "pd.DataFrame":
    """A result folder's table, indexed by file name. An empty cell is NaN, and an empty message is "".

    Example:
        read_results("results").query("status == 'ok'").groupby("eye")["avr"].median()
    """
    import pandas as pd

    if not (path := Path(folder, TABLE)).is_file():
        raise UserError(f"{folder} holds no {TABLE}. Name a folder that `fundus analyze` has written.")
    texts = {"file": lambda name: name.removeprefix("./")}
    table = pd.read_csv(path, converters=texts, dtype={"message": str}, keep_default_na=False, na_values=[""])
    return table.fillna({"message": ""}).set_index("file")
