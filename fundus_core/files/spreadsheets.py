"""Keeping users' text as text in CSV files."""


def as_text(name: str) -> str:
    """A file name with `./` in front if a spreadsheet would take it for a formula. It still names the same file."""
    return f"./{name}" if name.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r", "\n")) else name
