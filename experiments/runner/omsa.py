"""What OMSA-FENet's tables have in common. Rows with the same flags share one run."""

from collections.abc import Sequence

from experiments.runner.declaration import Row
from experiments.runner.measures import Measure, scores
from experiments.runner.runs import Run
from paddle_omsa.presets import BASELINES

# The paper's batch, on the smallest input that leaves 4×4 tokens.
CPU = {"size": 64, "batch": 16, "steps": 200}
FULL = Run("paddle_omsa", "palm", cpu=CPU)
# The paper's 20 epochs of ODIR's training images. At this size, the attention windows of two stages overlap.
TWENTY_EPOCHS = Run("paddle_omsa", "palm", cpu={"size": 128, "batch": 16, "steps": 440})
TOO_SLOW = ("resnext29",)  # To train at `cpu` scale: a step takes ten times as long as any other's.
OURS = "OMSA-FENet"
SCORES = ("accuracy", "weighted_precision", "weighted_recall", "weighted_f1")
COLUMNS = (*SCORES, "auc", "input", "steps")
COSTS = ("parameters", "step_seconds", "inference_ms", "input", "batch")

ABLATIONS = {
    "model1": "1: CNN",
    "model2": "2: Transformer",
    "model3": "3: both",
    "model4": "4: CNN with attention",
    "model5": "5: Transformer with attention",
}


def baseline_rows(run: Run, measures: Sequence[Measure] = (scores,), prefix: str = "") -> list[Row]:
    untrained = TOO_SLOW if scores in measures else ()
    return [
        Row(prefix + name, run.varied(preset=name), measures, affordable=name not in untrained) for name in BASELINES
    ]


def ablation_rows(run: Run, measures: Sequence[Measure] = (scores,)) -> list[Row]:
    return [Row(label, run.varied(ablation=name), measures) for name, label in ABLATIONS.items()]
