"""Tables as people save them: CSV with any usual separator, or xlsx, perhaps with a title above the heading."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fundus_core.errors import UnreadableFile, UserError
from fundus_core.files.discovery import image_stem

Patterns = Sequence[str]
"""For a heading in lower case and without spaces or punctuation, the likeliest first."""

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_MISSING = re.compile(r"nan?|n/a|null|[-?]|#(n/a|[a-z/0]+[!?])", re.IGNORECASE)  # The last are spreadsheet errors.
_HEADING_ROWS = 30


@dataclass(frozen=True)
class Table:
    """`rows` maps where each row stands, for messages, to one cell per heading. A missing value is an empty cell."""

    path: Path
    headings: Sequence[str]
    rows: Mapping[str, Sequence[str]]

    def column(self, patterns: Patterns, cure: str = "Keep one of them.") -> int | None:
        for pattern in patterns:
            found = _matching(self.headings, pattern)
            if len(found) > 1:
                first, second = (self.headings[i] for i in found[:2])
                raise UserError(f"{self.path} has both the columns '{first}' and '{second}'. {cure}")
            if found:
                return found[0]
        return None

    def cells(self, column: int) -> list[str]:
        return [cells[column] for cells in self.rows.values()]


def read_table(path: Path, needed: Mapping[str, Patterns], cure: str = "Add one.") -> Table:
    """The rows below the first row that has a heading for each of the `needed` columns.

    Two columns need no heading if the first holds image names. They then get the names in `needed`.
    """
    grids = list(_grids(path))
    for grid in grids:
        for line, cells in enumerate(grid[:_HEADING_ROWS], 1):
            if all(any(_matching(cells, pattern) for pattern in patterns) for patterns in needed.values()):
                return _table(path, cells, grid, line)
    for grid in grids:
        for line, cells in enumerate(grid[:_HEADING_ROWS]):
            if len(cells) > 1 and image_stem(cells[0]) != cells[0].lower() and not any(any(row[2:]) for row in grid):
                return _table(path, list(needed), grid, line)
    names = " and ".join(f"'{name}'" for name in needed)
    raise UserError(f"{path} has no heading row with the columns {names}. {cure}")


def find_table(folder: Path, stem: str) -> Path | None:
    tables = [p for p in sorted(folder.glob("*")) if p.stem.lower() == stem and p.suffix.lower() in TABLE_SUFFIXES]
    if len(tables) > 1:
        raise UserError(f"{folder} holds both {tables[0].name} and {tables[1].name}. Keep one of them.")
    return tables[0] if tables else None


def plain_heading(heading: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).lower())


def canonical(text: str) -> str:
    """One spelling for labels and ids that differ only in case, or as 1, 01 and 1.0 do."""
    text = unicodedata.normalize("NFKC", " ".join(text.split())).casefold()
    number = re.fullmatch(r"\+?0*(\d+)(?:[.,]0+)?(?:e[+-]?0+)?", text)
    return number[1] if number else text


def number(text: str) -> float:
    """With a decimal point or comma, or as a percentage. NaN if it is no number."""
    text = unicodedata.normalize("NFKC", text)
    try:
        return float(text.replace(",", ".").removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return float("nan")


def _matching(headings: Sequence[str], pattern: str) -> list[int]:
    return [i for i, heading in enumerate(headings) if re.fullmatch(pattern, plain_heading(heading))]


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


def _table(path: Path, headings: list[str], grid: list[list[str]], start: int) -> Table:
    rows = {}
    for line, cells in enumerate(grid[start:], start + 1):
        if not any(cells) or cells == headings:  # Joined files repeat their heading.
            continue
        where = f"{path}, line {line}"
        if any(cells[len(headings) :]):
            raise UserError(
                f"{where} has more cells than the heading. Put quotes around a value that holds the separator."
            )
        rows[where] = ["" if _MISSING.fullmatch(text) else text for text in cells] + [""] * len(headings)
    return Table(path, headings, rows)
