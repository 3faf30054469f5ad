"""Running a command: exit statuses, and one line instead of a traceback."""

import inspect
import sys
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, NoReturn, get_type_hints

import typer

from fundus_core.errors import RunFailed, UserError

SOME_FAILED, WRONG_CALL, INTERRUPTED = 1, 2, 130
UsageError: Any = typer.BadParameter.__base__  # The Typer that Colab has does not export it.


def new_app(*commands: Callable[..., None], summary: str | None = None) -> typer.Typer:
    app = typer.Typer(help=summary, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    for command in commands:
        app.command()(command)
    return app


def exit_status(app: typer.Typer, name: str, arguments: Sequence[str] | None = None) -> int:
    try:
        return int(app(arguments, prog_name=name, standalone_mode=False) or 0)
    except typer.Abort:
        return INTERRUPTED
    except UsageError as error:
        message, status = f"{error.format_message()} See {name} --help.", WRONG_CALL
    except UserError as error:
        message, status = str(error), WRONG_CALL
    except RunFailed as error:
        message, status = str(error), SOME_FAILED
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        message, status = (
            f"{error.strerror or error}{where}. Put that right and run the same command again.",
            WRONG_CALL,
        )
    print("Error:", " ".join(message.splitlines()), file=sys.stderr)
    return status


def run_command(command: Callable[..., None], name: str) -> NoReturn:
    sys.exit(exit_status(new_app(command), name))


def taking[**Flags, Arguments, Result](
    arguments: Callable[Flags, Arguments],
) -> Callable[[Callable[[Arguments], Result]], Callable[Flags, Result]]:
    """Give a function of one dataclass the dataclass's fields as its own parameters, for Python and for Typer."""

    def decorate(function: Callable[[Arguments], Result]) -> Callable[Flags, Result]:
        @wraps(function)
        def call(*values: Flags.args, **named: Flags.kwargs) -> Result:
            return function(arguments(*values, **named))

        call.__signature__ = inspect.signature(arguments)  # type: ignore[attr-defined]
        call.__annotations__ = get_type_hints(arguments.__init__, include_extras=True)
        return call

    return decorate


def as_command(function: Callable[..., object], printing: bool = False) -> Callable[..., None]:
    """A function of the Python interface as a command, whose help is the first line of its docstring."""

    @wraps(function)
    def command(**flags: object) -> None:
        if (result := function(**flags)) is not None and printing:
            print(result)

    # Without the return type, whose import would slow down --help.
    command.__signature__ = inspect.signature(function).replace(return_annotation=None)  # type: ignore[attr-defined]
    command.__annotations__ = {name: kind for name, kind in function.__annotations__.items() if name != "return"}
    command.__doc__ = (function.__doc__ or "").partition("\n")[0]
    return command
