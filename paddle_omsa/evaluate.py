"""`python -m paddle_omsa.evaluate`, and the same from Python."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from fundus_core.cli import flags
from fundus_core.cli.command import run_command
from paddle_omsa.tuning import start_paddle

if TYPE_CHECKING:
    from fundus_core.evaluation.report import Evaluation


def evaluate(
    model: str | Path,
    data: str | Path | None = None,
    *,
    dataset: str | None = None,
    split: str | None = None,
    part: str = "test",
    out: str | Path | None = None,
    submission: str | Path | None = None,
    vessel_masks: str | Path | None = None,
) -> "Evaluation | None":
    """Score and explain a classifier. The arguments are the command's flags.

    Returns None if it only wrote a submission, for images without labels.

    Example:
        print(evaluate("models/myopia", "data/PALM"))
    """
    from fundus_core.evaluation.classifier import evaluate_classifier
    from fundus_core.evaluation.exam import Exam
    from fundus_core.models.folder import ModelFolder

    start_paddle()
    from paddle_omsa.network import PaddleNetwork, load_model

    exam = Exam.of(ModelFolder.open(model, "paddle_omsa"), data, dataset, split, part, out)
    paths = (Path(path) if path else None for path in (submission, vessel_masks))
    return evaluate_classifier(exam, PaddleNetwork(load_model(model)), *paths)


def main(
    model: flags.Model,
    data: flags.Data = None,
    dataset: flags.EvaluatedDataset = None,
    split: flags.Split = None,
    part: flags.Part = "test",
    out: flags.EvaluationOut = None,
    submission: Annotated[Path | None, Option(help="Also write PALM's submission file here. Needs no labels.")] = None,
    vessel_masks: flags.VesselMasks = None,
) -> None:
    """Score a classifier: print a table, and write metrics.json, the confusion matrix, ROC, t-SNE and Grad-CAM."""
    if evaluation := evaluate(**locals()):
        print(evaluation)


if __name__ == "__main__":
    run_command(main, "python -m paddle_omsa.evaluate")
