"""The errors that commands report in one line instead of a traceback."""

from collections.abc import Collection, Iterable


class UserError(Exception):
    """A wrong call or a bad file. The message names the cause and the cure."""


class UnreadableFile(UserError):
    """A file that cannot be used. `cause` says why without naming the file."""

    def __init__(self, path: object, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"Cannot read {self.path}: {self.cause}."


class RunFailed(Exception):
    """The call was right, but the work did not succeed: training diverged, or an export disagreed."""


def listing(names: Iterable[object], most: int = 5) -> str:
    """The first few names, for a message that must stay one line."""
    every = [str(name) for name in names]
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if len(every) > most else "")


def check_choice(kind: str, name: str, choices: Collection[str]) -> None:
    if name not in choices:
        raise UserError(f"There is no {kind} '{name}'. Choose from: {', '.join(choices)}.")
