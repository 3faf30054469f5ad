"""`python -m experiments.omsa_table9`: the size and speed of OMSA-FENet and its baselines."""

from functools import partial

from experiments.runner.declaration import Row
from experiments.runner.figures import bars
from experiments.runner.measures import omsa_cost
from experiments.runner.omsa import COSTS, FULL, OURS, baseline_rows
from experiments.runner.table import Table

TABLE = Table(
    "omsa_table9",
    "Table 9: trainable parameters, training time and inference time in Paddle of OMSA-FENet and its baselines.",
    [*baseline_rows(FULL, [omsa_cost]), Row(OURS, FULL, [omsa_cost])],
    COSTS,
    figures={"omsa_cost_9": partial(bars, cells=("parameters", "step_seconds", "inference_ms"))},
    needs_data=False,
)

if __name__ == "__main__":
    TABLE.main()
