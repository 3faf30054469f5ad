"""`python -m experiments.omsa_table5`: OMSA-FENet's heads and depth, with Fig. 2."""

from collections.abc import Iterator
from functools import partial

from experiments.runner.declaration import Row, Rows
from experiments.runner.figures import curves
from experiments.runner.findings import beats, noise
from experiments.runner.omsa import COLUMNS, FULL
from experiments.runner.table import Table

GRID = {heads: {depth: f"{heads} heads, depth {depth}" for depth in (10, 14, 16)} for heads in (10, 12, 14)}
BEST = GRID[12][16]
OTHERS = [
    Row(label, FULL.varied(heads=heads, depth=depth))
    for heads, labels in GRID.items()
    for depth, label in labels.items()
    if label != BEST
]


def findings(rows: Rows, quoted: Rows) -> Iterator[str]:
    others, margin = [row.label for row in OTHERS], noise(rows, BEST, "accuracy")
    yield beats("12 heads with depth 16 is best", rows, BEST, others, "accuracy", margin)


TABLE = Table(
    "omsa_table5",
    "Table 5: the Transformer's heads and the network's depth, on the test images.",
    [*OTHERS, *Row(BEST, FULL).with_other_seeds()],
    COLUMNS,
    findings,
    {
        "omsa_figure2": partial(
            curves,
            panels={f"{heads} heads": ("validation_loss", list(labels.values())) for heads, labels in GRID.items()},
        )
    },
)

if __name__ == "__main__":
    TABLE.main()
