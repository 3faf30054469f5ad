"""One graph for each kind of vessel, with a width at every point."""

from dataclasses import dataclass
from functools import cached_property, reduce

import cv2
import numpy as np

from fundus_core.imaging.preprocessing import Frame, frame_for, resize
from fundus_core.imaging.settings import Preprocessing
from fundus_core.measurements.centrelines import Segment, trace
from fundus_core.measurements.declaration import Unmeasurable
from fundus_core.measurements.eye import Eye
from fundus_core.measurements.profiles import POINTS_PER_PROFILE, Sections, cross_sections, fit_blur, fit_widths
from fundus_core.targets import ARTERIES, TARGETS, VEINS, VESSELS

# Vessels are measured on a copy whose FOV is this many pixels across, so that no figure depends on the resolution.
STANDARD_DIAMETER = 1024
SINGULAR = {VESSELS: "vessel", ARTERIES: "artery", VEINS: "vein"}
STRETCH = 12  # The length of vessel that one profile stands for.
_CUTS = np.linspace(-0.35 * STRETCH, 0.35 * STRETCH, POINTS_PER_PROFILE).round().astype(int)


@dataclass(frozen=True, eq=False)
class Tree:
    """At the standard scale. `widths` has a value for each point of each segment, or NaN where none could be fitted."""

    frame: Frame
    mask: np.ndarray
    segments: list[Segment]
    widths: list[np.ndarray]

    @cached_property
    def points(self) -> np.ndarray:
        return np.concatenate([np.empty((0, 2)), *(segment.points for segment in self.segments)])

    @cached_property
    def point_widths(self) -> np.ndarray:
        return np.concatenate([[], *self.widths])


def standard_frame(eye: Eye) -> Frame:
    return frame_for(eye.fov, Preprocessing("fov", (STANDARD_DIAMETER,) * 2, "unit"))


def tree_of(eye: Eye, name: str) -> Tree:
    if name != VESSELS and not eye.once("colour", lambda: np.ptp(eye.view.pixels[::8, ::8], axis=2).max() > 2):
        raise Unmeasurable("Without colour, arteries cannot be told from veins.")
    return eye.once(("tree", name), lambda: _tree(eye, name))


def _tree(eye: Eye, name: str) -> Tree:
    segments, middles, sections = _cuts(eye, name)
    widths = [np.full(len(segment.points), np.nan) for segment in segments]
    fitted = fit_widths(sections, _blur(eye))
    if (known := np.isfinite(fitted) & (sections.drawn > 0)).any():
        # Beside another vessel, the mask's width stands in, scaled as it is to the fitted widths elsewhere.
        widest = known & (sections.drawn >= np.median(sections.drawn[known]))
        scaled = sections.drawn * np.median(fitted[widest] / sections.drawn[widest])
        ends = np.cumsum([0, *map(len, middles)])
        for along, places, start, stop in zip(widths, middles, ends, ends[1:], strict=False):
            values = (fitted if known[start:stop].any() else scaled)[start:stop]
            if (usable := np.isfinite(values)).any():
                along[:] = np.interp(np.arange(len(along)), places[usable], _running_median(values[usable]))
    return Tree(standard_frame(eye), standard_masks(eye)[name], segments, widths)


def _blur(eye: Eye) -> float:
    """One for all kinds of vessel, so that it cancels in their ratio."""
    return eye.once("blur", lambda: fit_blur(_cuts(eye, next(iter(standard_masks(eye))))[2]))


def _cuts(eye: Eye, name: str) -> tuple[list[Segment], list[np.ndarray], Sections]:
    """The segments, the middles of each one's stretches, and a section across every stretch."""

    def make() -> tuple[list[Segment], list[np.ndarray], Sections]:
        frame, masks = standard_frame(eye), standard_masks(eye)
        segments = trace(masks[name])
        middles = [np.arange(STRETCH // 2, len(segment.points) - STRETCH // 2, STRETCH) for segment in segments]
        starts = np.cumsum([0, *(len(segment.points) for segment in segments)])
        places = np.concatenate([np.empty(0, int), *map(np.add, middles, starts)])[:, None] + _CUTS
        points = np.concatenate([np.empty((0, 2)), *(segment.points for segment in segments)])
        directions = points[places + 1] - points[places - 1]
        directions /= np.linalg.norm(directions, axis=-1, keepdims=True) + 1e-9
        grey = eye.once("standard grey", lambda: _standard_grey(eye, frame))
        background = eye.once("background", lambda: frame.inside & ~reduce(np.logical_or, masks.values()))
        return segments, middles, cross_sections(grey, masks[name], background, points[places], directions)

    return eye.once(("cuts", name), make)


def standard_masks(eye: Eye) -> dict[str, np.ndarray]:
    """Those of every kind of vessel, in the order of the table."""
    names = [name for name, target in TARGETS.items() if target.shape == "tree" and name in eye.masks]
    return eye.once("standard masks", lambda: {n: standard_frame(eye).coverage(eye.masks[n]) > 127 for n in names})


def _standard_grey(eye: Eye, frame: Frame) -> np.ndarray:
    """Brightness and not green, since JPEG blurs colour. As floats, since a vessel may be a few levels deep."""
    grey = cv2.cvtColor(eye.photograph[frame.box.slices], cv2.COLOR_RGB2GRAY)
    return resize(grey.astype(np.float32), frame.size, cv2.INTER_CUBIC)


def _running_median(values: np.ndarray) -> np.ndarray:
    """Over five stretches, so that a crossing or a reflex does not show as a bulge."""
    if len(values) < 3:
        return np.full_like(values, values.min())
    extended = np.concatenate([values[2:0:-1], values, values[-2:-4:-1]])
    return np.sort(np.lib.stride_tricks.sliding_window_view(extended, 5), axis=1)[:, 2]
