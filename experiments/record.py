"""`python -m experiments.record`: keep a trained and evaluated model's figures in results/runs/."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import pandas as pd
from typer import Option

from experiments.provenance import RESULTS, write_result
from fundus_core.cli.command import run_command
from fundus_core.models.folder import ModelFolder


def write_record(path: Path, model: Path, command: str, commit: str | None = None) -> None:
    """The card, the history and every evaluation in the folder `model`."""
    card = asdict(ModelFolder.open(model).card)
    evaluations = {
        # Without the scores of single images, which are most of the file.
        file.parent.name: json.loads(file.read_text(), object_hook=lambda d: {k: d[k] for k in d if k != "per_image"})
        for file in sorted(model.glob("evaluation/*/metrics.json"))
    }
    content = {
        "card": card | {field: len(card[field]) for field in ("trained_on", "validated_on", "signatures")},
        "history": pd.read_csv(model / "history.csv").to_dict("list"),
        "evaluations": evaluations,
    }
    write_result(path, command, content, commit)


def main(
    name: str,
    model: Path,
    command: Annotated[str, Option(help="The command that trained the model.")],
    commit: Annotated[str | None, Option(help="The commit that it ran at. Default: the current one.")] = None,
) -> None:
    """Write results/runs/NAME.json from the folder MODEL."""
    write_record(RESULTS / "runs" / f"{name}.json", model, command, commit)


if __name__ == "__main__":
    run_command(main, "python -m experiments.record")
