"""`results.csv`."""

import csv
import io
from collections.abc import Sequence

from fundus_core.analysis.records import Record
from fundus_core.files.spreadsheets import as_text


def encode_table(records: Sequence[Record], columns: Sequence[str]) -> bytes:
    def cells(record: Record) -> list[str]:
        return ["" if (value := record.measurements.get(column)) is None else f"{value:.6g}" for column in columns]

    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["file", "status", "message", *map(as_text, columns)])
    writer.writerows([as_text(record.name), record.status, record.message, *cells(record)] for record in records)
    return text.getvalue().encode(errors="backslashreplace")


def names_in(table: bytes) -> set[str]:
    rows = csv.reader(io.StringIO(table.decode("utf-8-sig", "replace"), newline=""))
    return {row[0].removeprefix("./") for row in rows if row}
