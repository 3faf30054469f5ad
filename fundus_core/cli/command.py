"""Running a command: exit statuses, and one line instead of a traceback."""

import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

import typer

from fundus_core.errors import RunFailed, UserError

SOME_FAILED, WRONG_CALL, INTERRUPTED = 1, 2, 130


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
    except typer.TyperException as error:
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
