"""Tables of labels or risks by image name, as people save them: CSV with any usual separator, or xlsx."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fundus_core.errors import UnreadableFile, UserError
from fundus_core.files.discovery import image_stem

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
# Patterns for a column's heading in lower case and without spaces or punctuation, the likeliest first.
NAME = (r"(file|im(a?ge?))?name", r"file|im(a?ge?)(file|id)?|(file|image)?path", "id")
LABEL = ("label", "class|target|diagnosis|category")
RISK = (r"(pm)?risk", r".*probability", "prob|score|prediction")
PATIENT = (r"(patient|subject|participant|person)(id|no|number|code)?", "pid|patid|mrn")
_MISSING = re.compile(r"nan?|n/a|null|[-?]|#(n/a|[a-z/0]+[!?])", re.IGNORECASE)  # The last are spreadsheet errors.
_HEADING_ROWS = 30


@dataclass(frozen=True)
class Row:
    """`where` names the file and line, for messages. `patient` is None if the table has no such column."""

    name: str
    value: str
    patient: str | None
    where: str


def read_table(path: Path, value: Sequence[str], what: str) -> list[Row]:
    """The rows below the heading. `value` matches the heading of the column to read, which messages call `what`."""
    grids = list(_grids(path))
    for grid in grids:
        for line, cells in enumerate(grid[:_HEADING_ROWS], 1):
            name_at, value_at = _column(path, cells, NAME), _column(path, cells, value)
            if name_at is not None and value_at is not None:
                return _rows(path, grid, line, name_at, value_at, _column(path, cells, PATIENT))
    # With just two columns, of which the first holds image names, no heading is needed.
    for grid in grids:
        for line, cells in enumerate(grid[:_HEADING_ROWS]):
            if len(cells) > 1 and image_stem(cells[0]) != cells[0].lower() and not any(any(row[2:]) for row in grid):
                return _rows(path, grid, line, 0, 1, None)
    raise UserError(f"{path} has no heading row with the columns 'name' and '{what}'. Add one.")


def canonical(text: str) -> str:
    """One spelling for labels and ids that differ only in case, or as 1, 01 and 1.0 do."""
    text = unicodedata.normalize("NFKC", " ".join(text.split())).casefold()
    number = re.fullmatch(r"\+?0*(\d+)(?:[.,]0+)?(?:e[+-]?0+)?", text)
    return number[1] if number else text


def probability(row: Row) -> float:
    """A number from 0 to 1, with a decimal point or comma, or as a percentage."""
    try:
        number = float(row.value.replace(",", ".").removesuffix("%")) / (100 if row.value.endswith("%") else 1)
    except ValueError:
        number = -1
    if not 0 <= number <= 1:
        raise UserError(f"{row.where}: '{row.value}' is no probability. Give a number from 0 to 1.")
    return number


def match_rows(rows: Sequence[Row], names: Sequence[str]) -> tuple[dict[str, Row], list[Row]]:
    """Each image's row, and the rows that name no image. Case, the extension and leading folders may differ."""
    index: dict[str, list[str]] = {}
    for name in names:
        for key in _keys(name):
            index.setdefault(key, []).append(name)
    matched: dict[str, Row] = {}
    unmatched = []
    for row in rows:
        found = next((index[key] for key in _keys(row.name) if key in index), [])
        if len(found) > 1:
            raise UserError(
                f"{row.where}: '{row.name}' could be {found[0]} or {found[1]}. Give its folder and extension."
            )
        if not found:
            unmatched.append(row)
            continue
        first = matched.setdefault(found[0], row)
        if (canonical(first.value), canonical(first.patient or "")) != (
            canonical(row.value),
            canonical(row.patient or ""),
        ):
            raise UserError(f"{first.where} and {row.where} disagree about {found[0]}. Keep one of them.")
    return matched, unmatched


def _keys(name: str) -> list[str]:
    """From the most to the least exact: the path and each of its tails, with and without the extension."""
    parts = unicodedata.normalize("NFC", name).lower().replace("\\", "/").split("/")
    tails = ["/".join(parts[start:]) for start in range(len(parts))]
    return list(dict.fromkeys(key for tail in tails for key in (tail, image_stem(tail))))


def _grids(path: Path) -> Iterator[list[list[str]]]:
    """Each way to see the file as cells: one per sheet, or one per separator."""
    try:
        if path.suffix.lower() == ".xlsx":
            import pandas as pd

            sheets = pd.read_excel(path, None, header=None, dtype=str, keep_default_na=False, engine="openpyxl")
            grids = [sheet.fillna("").to_numpy().tolist() for sheet in sheets.values()]
        else:
            text = path.read_text(encoding="utf-8-sig")
            grids = [list(csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)) for mark in ",;\t|"]
    except UnicodeDecodeError:
        raise UnreadableFile(path, "it is not UTF-8 text; save it as 'CSV UTF-8' or as xlsx") from None
    except Exception as error:  # A damaged workbook raises nearly anything.
        raise UnreadableFile(path, getattr(error, "strerror", None) or f"it is no readable table ({error})") from error
    return ([[cell.strip() for cell in row] for row in grid] for grid in grids)


def _column(path: Path, cells: Sequence[str], patterns: Sequence[str]) -> int | None:
    headings = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    for pattern in patterns:
        found = [i for i, heading in enumerate(headings) if re.fullmatch(pattern, heading)]
        if len(found) > 1:
            raise UserError(
                f"{path} has both the columns '{cells[found[0]]}' and '{cells[found[1]]}'. Keep one of them."
            )
        if found:
            return found[0]
    return None


def _rows(
    path: Path, grid: list[list[str]], start: int, name_at: int, value_at: int, patient_at: int | None
) -> list[Row]:
    rows = []
    width = max(len(grid[max(start - 1, 0)]), 2)
    for line, cells in enumerate(grid[start:], start + 1):
        if not any(cells) or (start and cells == grid[start - 1]):  # Joined files repeat their heading.
            continue
        where, cell = (
            f"{path}, line {line}",
            {i: "" if _MISSING.fullmatch(text) else text for i, text in enumerate(cells)},
        )
        if any(cells[width:]):
            raise UserError(
                f"{where} has more cells than the heading. Put quotes around a value that holds the separator."
            )
        patient = None if patient_at is None else cell.get(patient_at, "")
        rows.append(Row(cell.get(name_at, ""), cell.get(value_at, ""), patient, where))
    return rows
