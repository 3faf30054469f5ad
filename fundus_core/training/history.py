"""`history.csv` and `history.png`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from fundus_core.files.atomic import replacing


def write_history(folder: Path, rows: Sequence[Mapping[str, float]]) -> None:
    history = pd.DataFrame(rows)
    with replacing(folder / "history.csv") as partial:
        history.to_csv(partial, index=False, float_format="%.6g")


def plot_history(folder: Path, rows: Sequence[Mapping[str, float]]) -> None:
    history = pd.DataFrame(rows)
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    for axes, pattern in zip(figure.subplots(1, 2), ("loss$", "^validation_(?!loss)"), strict=True):
        for column in history.filter(regex=pattern):
            axes.plot(history["step"], history[column], marker=".", label=str(column).replace("_", " "))
        axes.set_xlabel("step")
        axes.grid(alpha=0.3)
        axes.legend()
    with replacing(folder / "history.png") as partial:
        figure.savefig(partial, dpi=110)
