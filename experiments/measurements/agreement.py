"""Agreement between two measurements of the same eyes."""

import numpy as np
import pandas as pd

FEWEST_PAIRS = 5


def icc(first: np.ndarray, second: np.ndarray) -> float:
    """ICC(2,1) of Shrout and Fleiss: absolute agreement of single measurements, so a bias lowers it.

    Example:
        >>> round(icc(np.array([1.0, 2, 3, 4]), np.array([2.0, 3, 4, 5])), 3)
        0.769
    """
    eyes, differences = len(first), first - second
    between, error, raters = (
        np.var(first + second, ddof=1) / 2,
        np.var(differences, ddof=1) / 2,
        eyes * differences.mean() ** 2 / 2,
    )
    total = between + error + 2 * (raters - error) / eyes
    return float((between - error) / total) if total else float("nan")


def agreement(
    first: pd.Series, second: pd.Series, cameras: pd.Series, centred: bool = False
) -> dict[str, float | None]:
    """Cameras differ in scale, which would flatter a pooled ICC. So both are first divided by the camera's mean.

    A figure that may be negative is `centred` on that mean instead, and has no bias in percent.
    """
    both = first.notna() & second.notna()
    first, second, cameras = first[both].astype(float), second[both].astype(float), cameras[both]
    means = ((first + second) / 2).groupby(cameras).transform("mean")
    first, second = ((values - means if centred else values / means).dropna() for values in (first, second))
    if len(first) < FEWEST_PAIRS:
        return {"pairs": len(first), "icc": None, "bias_percent": None}
    found = icc(first.to_numpy(), second.to_numpy())
    bias = None if centred else float(100 * (second.mean() / first.mean() - 1))
    return {"pairs": len(first), "icc": found if np.isfinite(found) else None, "bias_percent": bias}
