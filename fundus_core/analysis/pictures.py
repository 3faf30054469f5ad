"""What the report shows of one photograph: a small overlay, the unmarked FOV, and the marks as outlines."""

import json
from collections.abc import Sequence
from dataclasses import asdict

import cv2
import numpy as np

from fundus_core.analysis.result import Analysis
from fundus_core.imaging.preprocessing import frame_for
from fundus_core.imaging.settings import Preprocessing
from fundus_core.targets import Target

VIEWER_DIAMETER = 1280
MOST_BYTES, MOST_OVERLAY_BYTES, MOST_OUTLINE_BYTES = 400_000, 90_000, 130_000
# As shares of the FOV's diameter: a lesion that is too small to see gets a ring.
SMALL_RADIUS, RING_RADIUS, MOST_RINGS = 0.004, 0.011, 500


def report_pictures(analysis: Analysis) -> tuple[bytes, bytes, bytes]:
    """The overlay and the unmarked FOV as JPEG, and the marks as a script, which a page opened from a file may load."""
    eye = analysis.eye
    side = min(eye.fov.diameter, VIEWER_DIAMETER)
    unmarked = frame_for(eye.fov, Preprocessing("fov", (side, side), "unit")).cut(eye.pyramid)
    overlay, script = _jpeg(analysis.overlay(), MOST_OVERLAY_BYTES), _script(analysis)
    return overlay, _jpeg(unmarked, MOST_BYTES - len(overlay) - len(script)), script


def _jpeg(picture: np.ndarray, most_bytes: int) -> bytes:
    swapped = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    for quality in (85, 75, 60, 40, 20):
        if len(content := cv2.imencode(".jpg", swapped, (cv2.IMWRITE_JPEG_QUALITY, quality))[1]) <= most_bytes:
            break
    return bytes(content)


def _script(analysis: Analysis) -> bytes:
    """In the photograph's pixels, with (0, 0) in the middle of the first."""
    fov, masks = analysis.eye.fov, [target for target in analysis.targets if target.kind == "mask"]
    outlines = {target: analysis.eye.outlines(target.name) for target in masks}
    tolerance = max(fov.diameter / 2500, 0.7)
    while (
        sum(map(len, (paths := {t.name: _path(found, tolerance) for t, found in outlines.items()}).values()))
        > MOST_OUTLINE_BYTES
    ):
        # Noise can have more regions than any tolerance would fit, so the smallest go as it grows.
        tolerance *= 1.5
        outlines = {t: [line for line in found if len(line) > 2 * tolerance] for t, found in outlines.items()}
    marks = {
        "box": fov.box,
        "paths": paths,
        "rings": {t.name: _rings(t, found, fov.diameter) for t, found in outlines.items()},
        "points": analysis.points,
    } | asdict(analysis.drawing)
    rounded = json.loads(json.dumps(marks), parse_float=lambda text: round(float(text), 2))
    return f"document.currentScript.marks = {json.dumps(rounded, separators=(',', ':'))};\n".encode()


def _path(outlines: Sequence[np.ndarray], tolerance: float) -> str:
    """An SVG path through the middles of the border pixels."""

    def closed(outline: np.ndarray) -> str:
        corners = (cv2.approxPolyDP(outline, tolerance, True) if len(outline) > 8 else outline)[:, 0]
        (x, y), steps = corners[0].tolist(), (corners[1:] - corners[:-1]).ravel().tolist() or [0, 0]
        return f"M{x} {y}l{' '.join(map(str, steps))}z"

    return "".join(map(closed, outlines)).replace(" -", "-")


def _rings(target: Target, outlines: Sequence[np.ndarray], diameter: int) -> list[list[float]]:
    circles = map(cv2.minEnclosingCircle, outlines if target.shape == "spots" else [])
    small = [[*centre, RING_RADIUS * diameter] for centre, radius in circles if radius < SMALL_RADIUS * diameter]
    return small if len(small) <= MOST_RINGS else []
