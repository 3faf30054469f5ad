"""`python -m experiments.omsa_table10`: the size and speed of OMSA-FENet's ablations."""

from functools import partial

from experiments.runner.declaration import Row
from experiments.runner.figures import bars
from experiments.runner.measures import omsa_cost
from experiments.runner.omsa import COSTS, FULL, OURS, ablation_rows
from experiments.runner.table import Table

TABLE = Table(
    "omsa_table10",
    "Table 10: trainable parameters, training time and inference time in Paddle of OMSA-FENet's ablations.",
    [*ablation_rows(FULL, [omsa_cost]), Row(OURS, FULL, [omsa_cost])],
    COSTS,
    figures={"omsa_cost_10": partial(bars, cells=("parameters", "step_seconds", "inference_ms"))},
    needs_data=False,
)

if __name__ == "__main__":
    TABLE.main()
