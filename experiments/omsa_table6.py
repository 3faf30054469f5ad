"""`python -m experiments.omsa_table6`: OMSA-FENet against nine baselines on both data sets, with Fig. 3."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from experiments.runner.declaration import Row, Rows
from experiments.runner.figures import bars
from experiments.runner.findings import beats, noise
from experiments.runner.omsa import COLUMNS, FULL, OURS, SCORES, baseline_rows
from experiments.runner.table import Table

# About one epoch, at CIFAR-10's own size.
RUNS = {"myopia": FULL, "CIFAR-10": replace(FULL, dataset="cifar10", cpu={"size": 32, "batch": 64, "steps": 750})}


def findings(rows: Rows, quoted: Rows) -> Iterator[str]:
    for data, run in RUNS.items():
        ours, others = (
            f"{data}: {OURS}",
            [row.label for row in baseline_rows(run, prefix=f"{data}: ") if row.label in rows],
        )
        yield beats(f"{OURS} leads on {data}", rows, ours, others, "accuracy", noise(rows, ours, "accuracy"))


TABLE = Table(
    "omsa_table6",
    "Table 6: OMSA-FENet and nine baselines, all trained from scratch, on the test images.",
    [
        row
        for data, run in RUNS.items()
        for row in (*baseline_rows(run, prefix=f"{data}: "), *Row(f"{data}: {OURS}", run).with_other_seeds())
    ],
    COLUMNS,
    findings,
    {"omsa_figure3": partial(bars, cells=SCORES)},
)

if __name__ == "__main__":
    TABLE.main()
