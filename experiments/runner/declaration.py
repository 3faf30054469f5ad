"""How a module declares a table of a paper: its rows, columns, findings and figures."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from experiments.runner.measures import Cells, Measure, scores
from experiments.runner.runs import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Rows = Mapping[str, Cells]
"""By label."""

SEEDS = (1, 2)  # Besides the trainer's default.


@dataclass(frozen=True)
class Row:
    """`repeats` names the row of which this is another seed. One that is not `affordable` is not run at `cpu` scale."""

    label: str
    run: Run
    measures: Sequence[Measure] = (scores,)
    repeats: str | None = None
    affordable: bool = True

    def with_other_seeds(self) -> list["Row"]:
        """This row and its repeats, which show how large the noise is."""
        others = [Row(f"{self.label}, seed {s}", self.run.varied(seed=s), repeats=self.label) for s in SEEDS]
        return [self, *others]


@dataclass(frozen=True)
class Declaration:
    """What a table shows.

    Attributes:
        name: Of its module, its notebook, its result file, and its part of quoted.toml.
        columns: The cells that are shown.
        findings: Sentences that follow from the measured and the quoted rows.
        figures: By file name. One that needs a row's model returns None where that is not at hand.
    """

    name: str
    title: str
    rows: Sequence[Row]
    columns: Sequence[str]
    findings: Callable[[Rows, Rows], Iterable[str]] | None = None
    figures: Mapping[str, Callable[[Rows], "Figure | None"]] = field(default_factory=dict)
    needs_data: bool = True
