"""`python -m keras_lmbf.evaluate`, and the same from Python."""

from typing import TYPE_CHECKING

from fundus_core.cli import flags
from fundus_core.cli.command import as_command, run_command

if TYPE_CHECKING:
    from fundus_core.evaluation.report import Evaluation


def evaluate(
    model: flags.Model,
    data: flags.Data = None,
    *,
    dataset: flags.EvaluatedDataset = None,
    split: flags.Split = None,
    part: flags.Part = "test",
    tta: flags.Tta = False,
    out: flags.EvaluationOut = None,
    name_column: flags.NameColumn = None,
    patient_column: flags.PatientColumn = None,
) -> "Evaluation":
    """Score a segmentation model: print a table, and write metrics.json, curves and error overlays.

    The arguments are the command's flags.

    Example:
        print(evaluate("vessels", "data/DRIVE", dataset="drive"))
    """
    from fundus_core.evaluation.segmenter import evaluate_segmenter
    from fundus_core.evaluation.setup import EvaluationSetup
    from fundus_core.models.folder import ModelFolder

    folder, columns = (
        ModelFolder.open(model, "keras_lmbf"),
        flags.named_columns(name=name_column, patient=patient_column),
    )
    return evaluate_segmenter(EvaluationSetup.of(folder, data, dataset, split, part, out, "tta" * tta, columns), tta)


if __name__ == "__main__":
    run_command(as_command(evaluate, printing=True), "python -m keras_lmbf.evaluate")
