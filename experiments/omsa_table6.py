"""`python -m experiments.omsa_table6`: OMSA-FENet against nine baselines on both data sets, with Fig. 3."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from experiments.runner.declaration import Row, Rows
from experiments.runner.figures import bars
from experiments.runner.findings import beats, noise
from experiments.runner.measures import omsa_epoch, scores
from experiments.runner.omsa import COLUMNS, FULL, OURS, SCORES, TWENTY_EPOCHS, baseline_rows
from experiments.runner.table import Table

# About one epoch, at CIFAR-10's own size.
ONE_EPOCH = replace(FULL, dataset="cifar10", cpu={"size": 32, "batch": 64, "steps": 750})
RUNS = {"myopia": TWENTY_EPOCHS, "CIFAR-10": ONE_EPOCH}
# The paper times its epochs on the myopia data alone.
MEASURES = {"myopia": (scores, omsa_epoch), "CIFAR-10": (scores,)}
# For the rows that learn too little at the recipe's own rate. docs/omsa-fenet.md says how they were chosen.
RATES = {"myopia: resnet101": 0.0005, "myopia: mobilenet_v2": 0.008, "myopia: shufflenet_v2": 0.008}


def rows_on(data: str) -> Iterator[Row]:
    run, measures = RUNS[data], MEASURES[data]
    for row in baseline_rows(run, measures, f"{data}: "):
        rate = {"learning_rate": RATES[row.label]} if row.label in RATES else {}
        yield replace(row, run=replace(row.run, cpu={**rate, **run.cpu}))
    yield from Row(f"{data}: {OURS}", run, measures).with_other_seeds()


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
    [row for data in RUNS for row in rows_on(data)],
    (*COLUMNS, "epoch_seconds"),
    findings,
    {"omsa_figure3": partial(bars, cells=SCORES)},
)

if __name__ == "__main__":
    TABLE.main()
