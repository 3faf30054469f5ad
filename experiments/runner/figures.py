"""The kinds of figure that the papers have. Matplotlib loads only when one is drawn."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from experiments.runner.declaration import Rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PANELS_ACROSS = 4


def curves(rows: Rows, panels: Mapping[str, tuple[str, Sequence[str]]]) -> "Figure":
    """Each panel, by its title, shows one column of the history for some rows."""
    figure, grid = _panels(len(panels), 4.2, 3.4)
    for axes, (title, (column, labels)) in zip(grid, panels.items(), strict=False):
        for label in labels:
            history = rows[label]["history"]
            axes.plot(history["step"], history[column], marker=".", label=label)
        axes.set(title=title, xlabel="step", ylabel=column.replace("_", " "))
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    return figure


def bars(rows: Rows, cells: Sequence[str]) -> "Figure":
    """A panel for each cell, with a bar for each row and its 95% interval if it has one."""
    shown = {label: row for label, row in rows.items() if "repeats" not in row}
    figure, grid = _panels(len(cells), 3.4, 1 + 0.25 * len(shown))
    for axes, cell in zip(grid, cells, strict=False):
        for place, row in enumerate(shown.values()):
            estimate = row[cell] if isinstance(row[cell], dict) else {"value": row[cell]}
            axes.barh(place, estimate["value"] or 0, color="lightsteelblue")
            if estimate.get("low") is not None:
                axes.hlines(place, estimate["low"], estimate["high"], color="black")
        axes.set_yticks(range(len(shown)), list(shown) if axes is grid[0] else [])
        axes.set(xlabel=cell.replace("_", " "), ylim=(len(shown) - 0.5, -0.5))
    return figure


def tsne(rows: Rows, label: str) -> "Figure | None":
    from fundus_core.evaluation.plots import draw_tsne

    if not (places := rows[label]["tsne"]):
        return None
    figure, (axes,) = _panels(1, 4.6, 4.6)
    draw_tsne(axes, places)
    axes.set_title(f"{label}'s features of {len(places['x'])} test images", fontsize="small")
    return figure


def overlays(rows: Rows) -> "Figure | None":
    """The first test image of each row whose model is at hand."""
    from fundus_core.files.images import read_image

    found = {
        label: paths[0]
        for label, row in rows.items()
        if "model" in row and "repeats" not in row
        if (paths := sorted(row["model"].glob("evaluation/*-test/overlays/*/*.png")))
    }
    if not found:
        return None
    figure, grid = _panels(len(found), 4, 3.9)
    figure.suptitle("The first test image. Green: found. Magenta: false. Blue: missed.", fontsize="small")
    for axes in grid:
        axes.set_axis_off()
    for axes, (label, path) in zip(grid, found.items(), strict=False):
        axes.imshow(read_image(path))
        axes.set_title(label, fontsize="small")
    return figure


def _panels(count: int, width: float, height: float) -> tuple["Figure", list["Axes"]]:
    from matplotlib.figure import Figure

    across, down = min(count, PANELS_ACROSS), -(-count // PANELS_ACROSS)
    figure = Figure(figsize=(width * across + 1, height * down), layout="constrained")
    return figure, list(figure.subplots(down, across, squeeze=False).flat)
