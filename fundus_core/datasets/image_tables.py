"""Tables with one row per image: its class, risk or points, and its patient."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fundus_core.errors import UserError
from fundus_core.files.names import NameIndex
from fundus_core.files.tables import Patterns, Table, canonical, plain_heading, read_table

Columns = Mapping[str, str]
"""The headings that the user named with --name-column, --label-column and --patient-column, by that first word."""

NO_PATIENTS = "none"
_ID = "id|no|nr|num|number|code|key|uid|identifier"
_PERSON = "patient|subject|participant|person|individual"
PATTERNS: dict[str, Patterns] = {
    "name": (r"(file|im(a?ge?))?name", r"file|im(a?ge?)(file|id)?|(file|image)?path", "id"),
    "label": ("label", "class|target|diagnosis|category"),
    "risk": (r"(pm)?risk", r".*probability", "prob|score|prediction"),
    "patient": (f"({_PERSON})({_ID})?|({_ID})({_PERSON})", f"pid|mrn|(pat|pt|subj|case)({_ID})"),
    "pixel_size": (r"pixel(size|spacing)([uμ]m|microns?|micromet(re|er)s?)?", r"([uμ]m|microns?)per(pixel|px)"),
    "point": (r".+x(px)?",),
}


@dataclass(frozen=True)
class Row:
    """`where` names the file and line, for messages. `patient` is None if the table has no such column."""

    name: str
    values: tuple[str, ...]
    patient: str | None
    where: str

    def __str__(self) -> str:
        return f"'{self.name}' ({self.where})"


def read_rows(path: Path, value: str, columns: Columns, patients: bool = True) -> list[Row]:
    """The rows of a table, each with the one cell of the column `value`: label, risk, patient or pixel_size."""
    table = open_table(path, value, columns)
    return rows_of(table, [_column(table, value, columns)], columns, patients)


def open_table(path: Path, value: str, columns: Columns) -> Table:
    needed = {columns.get(role, role): _patterns(role, columns) for role in ("name", value)}
    flags = "--name-column" + (f" and --{value}-column" if value in ("label", "patient") else "")
    # `analyze`, which reads pixel sizes, has no flags for columns.
    return read_table(path, needed, "Add one." if value == "pixel_size" else f"Add one, or name your own with {flags}.")


def rows_of(table: Table, values: Sequence[int | None], columns: Columns, patients: bool = True) -> list[Row]:
    name = _column(table, "name", columns)
    if name is None or None in values:
        raise UserError(f"{table.path} has no heading row. Add one.")
    patient = _patient_column(table, name, values, columns) if patients else None
    return [
        Row(
            cells[name],
            tuple(cells[i] for i in values if i is not None),
            None if patient is None else cells[patient],
            where,
        )
        for where, cells in table.rows.items()
    ]


def match_rows(rows: Iterable[Row], names: Iterable[str]) -> tuple[dict[str, Row], list[Row]]:
    """Each image's row, and the rows that name no image."""
    index, unmatched = NameIndex(names), []
    matched: dict[str, Row] = {}

    def content(row: Row) -> list[str]:
        return [canonical(cell) for cell in (*row.values, row.patient or "")]

    for row in rows:
        if (name := index.find(row.name, row)) is None:
            unmatched.append(row)
        elif content(first := matched.setdefault(name, row)) != content(row):
            raise UserError(f"{first.where} and {row.where} disagree about {name}. Keep one of them.")
    return matched, unmatched


def _patterns(role: str, columns: Columns) -> Patterns:
    return [re.escape(plain_heading(columns[role]))] if role in columns else PATTERNS[role]


def _column(table: Table, role: str, columns: Columns) -> int | None:
    cure = f"Name one with --{role}-column." if role in ("name", "label", "patient") else "Keep one of them."
    return table.column(_patterns(role, columns), cure)


def _patient_column(table: Table, name: int, values: Sequence[int | None], columns: Columns) -> int | None:
    """Ignoring patient ids would put one eye into training and its fellow into the test, so ask when in doubt."""
    if columns.get("patient", "").lower() == NO_PATIENTS:
        return None
    if (found := _column(table, "patient", columns)) is not None:
        return found
    if "patient" in columns:
        raise UserError(f"{table.path} has no column '{columns['patient']}'. Check --patient-column.")
    for column, heading in enumerate(table.headings):
        if column not in (name, *values) and _may_hold_patients(heading, table.cells(column), table.cells(name)):
            raise UserError(
                f"In {table.path}, the column '{heading}' may hold patient ids. "
                f"If so, add --patient-column '{heading}', and if not, --patient-column {NO_PATIENTS}."
            )
    return None


def _may_hold_patients(heading: str, cells: Sequence[str], names: Sequence[str]) -> bool:
    """Whether its values make small groups, and either its heading or the file names speak of ids."""
    groups = Counter(filter(None, cells))
    if not 1 < len(groups) < len(set(names)) or sum(groups.values()) > 12 * len(groups) or max(groups.values()) < 2:
        return False
    if re.search(f"({_ID})$|^(id|pa[ctz]|subj|case|study|record|participa|person)", plain_heading(heading)):
        return True
    in_names = all(cell.lower() in name.lower() for cell, name in zip(cells, names, strict=True))
    return in_names and any(map(str.isdigit, "".join(groups)))
