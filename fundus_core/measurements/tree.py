"""One graph for each kind of vessel, with a width at every point."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from fundus_core.imaging.preprocessing import Frame, frame_for, resize
from fundus_core.imaging.settings import Preprocessing
from fundus_core.measurements.centrelines import trace
from fundus_core.measurements.declaration import Unmeasurable
from fundus_core.measurements.eye import Eye
from fundus_core.measurements.lines import Lines, Runs
from fundus_core.measurements.profiles import POINTS_PER_PROFILE, Sections, cross_sections, fit_blur, fit_widths
from fundus_core.targets import ARTERIES, TARGETS, VEINS, VESSELS

# Vessels are measured on a copy whose FOV is this many pixels across, so that no figure depends on the resolution.
STANDARD_DIAMETER = 1024
SINGULAR = {VESSELS: "vessel", ARTERIES: "artery", VEINS: "vein"}
VOTE_SIGMA = 4
STRETCH = 12  # The length of vessel that one profile stands for.
_CUTS = np.linspace(-0.35 * STRETCH, 0.35 * STRETCH, POINTS_PER_PROFILE).round().astype(int)


@dataclass(frozen=True, eq=False)
class Tree:
    """At the standard scale.

    Attributes:
        ends: The junctions at the ends of each line.
        widths: At each point of the lines. NaN along a line on which none could be fitted.
    """

    frame: Frame
    lines: Lines
    ends: list[tuple[int, int]]
    widths: np.ndarray


class _Cuts(NamedTuple):
    """A section across each stretch of the lines. `middles` are the stretches' places among the points."""

    lines: Lines
    ends: list[tuple[int, int]]
    middles: np.ndarray
    sections: Sections


def standard_frame(eye: Eye) -> Frame:
    return frame_for(eye.fov, Preprocessing("fov", (STANDARD_DIAMETER,) * 2, "unit"))


def tree_of(eye: Eye, name: str) -> Tree:
    if name != VESSELS and not eye.once("colour", lambda: np.ptp(eye.view.pixels[::8, ::8], axis=2).max() > 2):
        raise Unmeasurable("Without colour, arteries cannot be told from veins.")
    return eye.once(("tree", name), lambda: _tree(eye, name))


def _tree(eye: Eye, name: str) -> Tree:
    lines, ends, middles, sections = _cuts(eye, name)
    fitted, widths = fit_widths(sections, _blur(eye)), np.full(len(lines.points), np.nan)
    if (known := np.isfinite(fitted) & (sections.drawn > 0)).any():
        # Beside another vessel, the mask's width stands in, scaled as it is to the fitted widths elsewhere.
        widest = known & (sections.drawn >= np.median(sections.drawn[known]))
        scaled = sections.drawn * np.median(fitted[widest] / sections.drawn[widest])
        owners = lines.runs.owners[middles]
        usable = known | ~np.isin(owners, owners[known])
        stretches = Runs(np.bincount(owners[usable], minlength=len(ends)))
        values, middles = _running_median(np.where(known, fitted, scaled)[usable], stretches), middles[usable]
        points = np.flatnonzero(stretches.counts[lines.runs.owners])
        first, last = (middles[end[lines.runs.owners[points]]] for end in (stretches.starts, stretches.lasts))
        widths[points] = np.interp(points.clip(first, last), middles, values)
    return Tree(standard_frame(eye), lines, ends, widths)


def _blur(eye: Eye) -> float:
    """One for all kinds of vessel, so that it cancels in their ratio."""
    return eye.once("blur", lambda: fit_blur(_cuts(eye, next(iter(standard_masks(eye)))).sections))


def _cuts(eye: Eye, name: str) -> _Cuts:
    def make() -> _Cuts:
        frame, masks = standard_frame(eye), standard_masks(eye)
        lines, ends = trace(masks[name])
        runs, half = lines.runs, STRETCH // 2
        middles = np.flatnonzero((runs.ranks % STRETCH == half) & (runs.ranks < runs.counts[runs.owners] - half))
        places = middles[:, None] + _CUTS
        directions = lines.points[places + 1] - lines.points[places - 1]
        grey = eye.once("standard grey", lambda: _standard_grey(eye, frame))
        background = eye.once("background", lambda: frame.inside & ~reduce(np.logical_or, masks.values()))
        normals = 1j * directions / (np.abs(directions) + 1e-9)
        return _Cuts(lines, ends, middles, cross_sections(grey, masks[name], background, lines.points[places], normals))

    return eye.once(("cuts", name), make)


def standard_masks(eye: Eye) -> dict[str, np.ndarray]:
    """Those of every kind of vessel, in the order of the table."""
    names = [name for name, target in TARGETS.items() if target.shape == "tree" and name in eye.masks]

    def make() -> dict[str, np.ndarray]:
        masks = {name: standard_frame(eye).coverage(eye.masks[name]) > 127 for name in names}
        return masks | _voted(masks[ARTERIES], masks[VEINS]) if ARTERIES in masks and VEINS in masks else masks

    return eye.once("standard masks", make)


def _voted(arteries: np.ndarray, veins: np.ndarray) -> dict[str, np.ndarray]:
    """Each pixel takes the kind of most of its neighbours, or a vessel that is split lengthwise would count twice."""
    lead = cv2.GaussianBlur(np.subtract(arteries, veins, dtype=np.float32), (0, 0), VOTE_SIGMA)
    return {ARTERIES: (arteries | veins) & (lead > 0), VEINS: (arteries | veins) & (lead <= 0)}


def _standard_grey(eye: Eye, frame: Frame) -> np.ndarray:
    """Brightness and not green, since JPEG blurs colour. A small photograph is enlarged as floats."""
    grey = cv2.cvtColor(eye.photograph[frame.box.slices], cv2.COLOR_RGB2GRAY)
    return np.asarray(
        resize(grey if frame.scale < 0.5 else grey.astype(np.float32), frame.size, cv2.INTER_CUBIC), np.float32
    )


def _running_median(values: np.ndarray, runs: Runs) -> np.ndarray:
    """Over five stretches of a line, so that a crossing or a reflex does not show as a bulge."""
    windows = np.sort(values[runs.mirrored(runs.owners[:, None], runs.ranks[:, None] + np.arange(-2, 3))], axis=1)
    return np.where(runs.counts[runs.owners] < 3, windows[:, 0], windows[:, 2])
