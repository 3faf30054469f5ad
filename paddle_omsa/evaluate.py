"""`python -m paddle_omsa.evaluate`, and the same from Python."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from fundus_core.cli import flags
from fundus_core.cli.command import as_command, run_command
from paddle_omsa.tuning import load_network

if TYPE_CHECKING:
    from fundus_core.evaluation.report import Evaluation


def evaluate(
    model: flags.Model,
    data: flags.Data = None,
    *,
    dataset: flags.EvaluatedDataset = None,
    split: flags.Split = None,
    part: flags.Part = "test",
    out: flags.EvaluationOut = None,
    submission: Annotated[
        flags.Location, Option(help="Also write PALM's submission file here. Needs no labels.")
    ] = None,
    vessel_masks: flags.VesselMasks = None,
    name_column: flags.NameColumn = None,
    label_column: flags.LabelColumn = None,
    patient_column: flags.PatientColumn = None,
) -> "Evaluation | None":
    """Score a classifier: print a table, and write metrics.json, the confusion matrix, ROC, t-SNE and Grad-CAM.

    The arguments are the command's flags. Returns None if it only wrote a submission, for images without labels.

    Example:
        print(evaluate("models/myopia", "data/PALM"))
    """
    from fundus_core.evaluation.classifier import evaluate_classifier
    from fundus_core.evaluation.setup import EvaluationSetup
    from fundus_core.models.folder import ModelFolder

    folder = ModelFolder.open(model, "paddle_omsa")
    columns = flags.named_columns(name=name_column, label=label_column, patient=patient_column)
    setup = EvaluationSetup.of(folder, data, dataset, split, part, out, columns=columns)
    paths = (Path(path) if path else None for path in (submission, vessel_masks))
    return evaluate_classifier(setup, load_network(folder.path), *paths)


if __name__ == "__main__":
    run_command(as_command(evaluate, printing=True), "python -m paddle_omsa.evaluate")
