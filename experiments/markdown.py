"""Tables for the manual."""

from collections.abc import Iterable, Sequence


def markdown_row(cells: Iterable[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def markdown_table(headings: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    return "\n".join(map(markdown_row, [headings, ["---"] * len(headings), *rows]))
