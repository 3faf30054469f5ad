"""`python -m keras_lmbf.evaluate`, and the same from Python."""

from pathlib import Path
from typing import TYPE_CHECKING

from fundus_core.cli import flags
from fundus_core.cli.command import run_command
from keras_lmbf.tuning import start_keras

if TYPE_CHECKING:
    from fundus_core.evaluation.report import Evaluation
    from fundus_core.imaging.tiling import Network


def evaluate(
    model: str | Path,
    data: str | Path | None = None,
    *,
    dataset: str | None = None,
    split: str | None = None,
    part: str = "test",
    tta: bool = False,
    out: str | Path | None = None,
) -> "Evaluation":
    """Score a segmentation model. The arguments are the command's flags.

    Example:
        print(evaluate("vessels", "data/DRIVE", dataset="drive"))
    """
    from fundus_core.evaluation.exam import Exam
    from fundus_core.evaluation.segmenter import evaluate_segmenter
    from fundus_core.models.folder import ModelFolder

    folder = ModelFolder.open(model, "keras_lmbf")

    def keras_network() -> "Network":
        start_keras()
        from keras_lmbf.learner import KerasNetwork, load_model

        return KerasNetwork(load_model(folder.path))

    return evaluate_segmenter(
        Exam.of(folder, data, dataset, split, part, out, "tta" if tta else ""), keras_network, tta
    )


def main(
    model: flags.Model,
    data: flags.Data = None,
    dataset: flags.EvaluatedDataset = None,
    split: flags.Split = None,
    part: flags.Part = "test",
    tta: flags.Tta = False,
    out: flags.EvaluationOut = None,
) -> None:
    """Score a segmentation model: print a table, and write metrics.json, curves and error overlays."""
    print(evaluate(**locals()))


if __name__ == "__main__":
    run_command(main, "python -m keras_lmbf.evaluate")
