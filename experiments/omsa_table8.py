"""`python -m experiments.omsa_table8`: OMSA-FENet's ablation, with Figs. 4 and 5, and Fig. 6's t-SNE plot."""

from collections.abc import Iterator
from functools import partial

from experiments.runner.declaration import Row, Rows
from experiments.runner.figures import bars, curves, tsne
from experiments.runner.findings import beats, noise, verdict
from experiments.runner.measures import scores, tsne_places
from experiments.runner.omsa import ABLATIONS, COLUMNS, OURS, SCORES, TWENTY_EPOCHS, ablation_rows
from experiments.runner.table import Table

BOTH = ABLATIONS["model3"]


def findings(rows: Rows, quoted: Rows) -> Iterator[str]:
    margin = noise(rows, OURS, "accuracy")
    yield beats("the whole model is best", rows, OURS, ABLATIONS.values(), "accuracy", margin)
    ours, theirs = (
        rows[OURS]["accuracy"]["value"] - rows[BOTH]["accuracy"]["value"],
        quoted[OURS]["accuracy"] - quoted[BOTH]["accuracy"],
    )
    # A collapse is taken to be at least half of the quoted drop.
    judged = verdict(ours - theirs / 2, margin)
    yield (
        f"The claim that two branches without attention collapse, by at least half of the quoted {theirs:.3f} in "
        f"accuracy, {judged}: they score {-ours:+.3f} against the whole model, with noise of {margin:.3f}."
    )


TABLE = Table(
    "omsa_table8",
    "Tables 7 and 8: the ablation of the two branches and of attention, on the test images.",
    [*ablation_rows(TWENTY_EPOCHS), *Row(OURS, TWENTY_EPOCHS, [scores, tsne_places]).with_other_seeds()],
    COLUMNS,
    findings,
    {
        "omsa_figure4": partial(
            curves, panels={name: (f"validation_{name}", [BOTH, OURS]) for name in ("loss", "accuracy", "auc")}
        ),
        "omsa_figure5": partial(bars, cells=SCORES),
        "omsa_figure6": partial(tsne, label=OURS),
    },
)

if __name__ == "__main__":
    TABLE.main()
