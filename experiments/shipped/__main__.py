"""`python -m experiments.shipped MODEL --data DIR`: rebuild a shipped model."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fundus_core.cli.command import run_command
from fundus_core.console import say
from fundus_core.errors import check_choice

MODELS = ("vessels", "disc", "lesions", "quality", "myopia")


def main(
    model: Annotated[str, Argument(help=", ".join(MODELS))],
    data: Annotated[Path, Option(help="Holds the data sets that docs/models.md names.")] = Path("data"),
    out: Annotated[Path, Option(help="Each stage gets a folder below OUT/MODEL.")] = Path("runs/shipped"),
) -> None:
    """Train a shipped model, stage by stage. After a kill, the same command resumes."""
    check_choice("shipped model", model, MODELS)
    from experiments.shipped.stage import finished

    recipe = import_module(f"experiments.shipped.{model}")
    say(f"The model is {finished(recipe.build(data, out / model), out / model / model, **recipe.DESCRIPTION).path}.")


if __name__ == "__main__":
    run_command(main, "python -m experiments.shipped")
