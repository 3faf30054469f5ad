"""The evaluator's figures. Class and file names are drawn as text, never as TeX."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fundus_core.files.atomic import replacing
from fundus_core.metrics.confusion import confusion_scores
from fundus_core.metrics.ranking import counts_by_threshold


def curves(out: Path, title: str, histograms: Mapping[str, np.ndarray], points: Mapping[str, np.ndarray]) -> None:
    """roc.png and precision_recall.png: a line for each histogram, and a dot for each (TP, FP, FN, TN)."""
    lines = {name: confusion_scores(counts_by_threshold(h[h.any(axis=1)])) for name, h in histograms.items()}
    dots = {name: confusion_scores(counts) for name, counts in points.items()}
    roc, precision_recall = _axes(title), _axes(title)
    for name, scores in (lines | dots).items():
        style, origin = ("-", [0]) if name in lines else ("o", [])
        roc.plot(
            np.append(origin, 1 - scores["specificity"]),
            np.append(origin, scores["sensitivity"]),
            style,
            label=_plain(name),
        )
        precision_recall.plot(scores["sensitivity"], scores["precision"], style, label=_plain(name))
    roc.set(xlabel="1 - specificity", ylabel="sensitivity")
    precision_recall.set(xlabel="recall", ylabel="precision")
    for axes, name in ((roc, "roc.png"), (precision_recall, "precision_recall.png")):
        axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
        axes.grid(alpha=0.3)
        axes.legend(loc="lower center", fontsize="small")
        _save(axes, out / name)


def confusion_matrix(path: Path, title: str, matrix: np.ndarray, classes: Sequence[str]) -> None:
    axes, names = _axes(title), [_plain(name) for name in classes]
    axes.imshow(matrix, cmap="Blues", vmin=0)
    for (row, column), count in np.ndenumerate(matrix):
        axes.text(
            column, row, str(count), ha="center", va="center", color="white" if count > matrix.max() / 2 else "black"
        )
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="predicted", ylabel="true")
    _save(axes, path)


def tsne(path: Path, title: str, places: Mapping[str, Any]) -> None:
    axes = _axes(title)
    draw_tsne(axes, places)
    _save(axes, path)


def draw_tsne(axes: Axes, places: Mapping[str, Any]) -> None:
    """`places` has the columns `class`, `x` and `y`."""
    classes, x, y = (np.asarray(places[column]) for column in ("class", "x", "y"))
    names = np.unique(classes)
    dots = [axes.scatter(x[classes == name], y[classes == name], s=12) for name in names]
    axes.set(xlabel="t-SNE 1", ylabel="t-SNE 2")
    axes.legend(dots, [_plain(name) for name in names], title="true class", fontsize="small")


def heat_maps(path: Path, pictures: Sequence[np.ndarray], maps: Sequence[np.ndarray], captions: Sequence[str]) -> None:
    """Each picture above itself with its map, from 0 to 1, laid over it."""
    figure = Figure(figsize=(2.2 * len(pictures), 4.9), layout="constrained")
    for column, picture, heat, caption in zip(
        figure.subplots(2, len(pictures), squeeze=False).T, pictures, maps, captions, strict=True
    ):
        for axes in column:
            axes.imshow(picture, extent=(0, 1, 0, 1))
            axes.set_axis_off()
        column[0].set_title(_plain(caption), fontsize="small")
        column[1].imshow(heat, extent=(0, 1, 0, 1), cmap="turbo", alpha=0.45, vmin=0, vmax=1, interpolation="bicubic")
    _save(figure.axes[0], path)


def _axes(title: str) -> Axes:
    axes = Figure(figsize=(6, 5.6), layout="constrained").subplots()
    axes.set_title(_plain(title), fontsize="small", wrap=True)
    return axes


def _plain(text: str) -> str:
    return text.replace("$", r"\$")


def _save(axes: Axes, path: Path) -> None:
    assert isinstance(axes.figure, Figure)
    with replacing(path) as partial:
        axes.figure.savefig(partial, dpi=110)
