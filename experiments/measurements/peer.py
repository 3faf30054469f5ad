"""Another tool's measurements of the same masks, and both tools' times."""

import pkgutil
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from experiments.measurements.agreement import agreement
from experiments.shipped.views import reduced
from fundus_core import analyze
from fundus_core.analysis.model_set import ModelSet
from fundus_core.datasets.samples import Sample
from fundus_core.imaging.fov_detection import detect_fov
from fundus_core.measurements.declaration import measure
from fundus_core.measurements.eye import Eye

SIDE = 1024
MODELS = ("vessels", "disc")


def against_peer(function: str, samples: Sequence[Sample]) -> dict[str, Any]:
    """One eye at a time, in turns. The first eye is measured twice, so that neither tool's start counts.

    `function` takes an Eye of 1024×1024 pixels, and returns its own `seconds` and its values by our column names.
    """
    peer, measurements = pkgutil.resolve_name(function), ModelSet.open(MODELS, None, False, True).measurements
    ours, theirs = [], []
    for sample in [samples[0], *samples]:
        pixels = reduced(sample.open(), SIDE - 8)[0]
        pixels = np.pad(pixels, [((SIDE - n) // 2, (SIDE - n + 1) // 2) for n in pixels.shape[:2]] + [(0, 0)])
        found = analyze(pixels, MODELS, fundus_check=False)
        eye = Eye(pixels, detect_fov(pixels), found.masks, found.points)
        if found.points["fovea"] and found.measurements["optic_disc_diameter_px"]:
            started = time.perf_counter()
            ours.append(measure(eye, measurements)[0] | {"seconds": time.perf_counter() - started})
            theirs.append(peer(eye))
    our, their = pd.DataFrame(ours[1:]), pd.DataFrame(theirs[1:], dtype=float)
    columns = {
        column: agreement(their[column], our[column], pd.Series("", our.index))
        | {"spearman": float(their[column].corr(our[column].astype(float), "spearman"))}
        for column in their.columns.drop("seconds")
    }
    seconds = {"ours": float(our["seconds"].mean()), "peer": float(their["seconds"].mean())}
    return {"eyes": len(our), "seconds": seconds, "speed_up": seconds["peer"] / seconds["ours"], "columns": columns}
