"""`python -m experiments.lmbf_table3`: LMBF-Net's ablation on DRIVE, and its convergence against BiO-Net."""

import math
from collections.abc import Iterator

from experiments.runner.declaration import Row, Rows
from experiments.runner.figures import curves, overlays
from experiments.runner.findings import beats, noise, seeds_of
from experiments.runner.measures import LMBF_INPUT, Cells, lmbf_size, scores
from experiments.runner.runs import Flags, Run
from experiments.runner.table import Table

STEPS, PIXELS_PER_STEP = 400, 2 * LMBF_INPUT**2
CLAIMED_SPEED_UP = 2.7
BASELINE, WHOLE, FULL = "BiO-Net", "MRB 1, 3, 5", "LMBF-Net, with FMAB"
PATCHES_64, PATCHES_128 = f"{WHOLE}; 64-pixel patches", f"{WHOLE}; 128-pixel patches"


def row(label: str, preset: str, patch: int = LMBF_INPUT) -> Row:
    """Without a patch size, the network sees whole images at the paper's input size."""
    flags: Flags = {"preset": preset, "patch": patch, **({"size": patch} if patch == LMBF_INPUT else {})}
    cpu = {"batch": PIXELS_PER_STEP // patch**2, "steps": STEPS}
    return Row(label, Run("keras_lmbf", "drive", flags, cpu), [lmbf_size, scores])


def steps_to_reach(row: Cells, f1: float) -> float:
    history = zip(row["history"]["step"], row["history"]["validation_f1"], strict=True)
    return float(next((step for step, reached in history if reached >= f1), "inf"))


def findings(rows: Rows, quoted: Rows) -> Iterator[str]:
    margin = noise(rows, FULL, "f1")
    yield beats("FMAB helps", rows, FULL, [PATCHES_128], "f1", margin)
    yield beats("128-pixel patches help", rows, PATCHES_128, [WHOLE, PATCHES_64], "f1", margin)
    goal = max(rows[BASELINE]["history"]["validation_f1"])
    baseline, *steps = (steps_to_reach(row, goal) for row in (rows[BASELINE], *seeds_of(rows, FULL)))
    reached = [baseline / step >= CLAIMED_SPEED_UP for step in steps]
    yield (
        f"The claim that LMBF-Net converges {CLAIMED_SPEED_UP} times as fast as BiO-Net "
        f"{'held' if all(reached) else 'is within noise' if any(reached) else 'failed'}. BiO-Net reaches its best "
        f"validation F1, {goal:.3f}, at step {baseline:.0f}. LMBF-Net's seeds reach that F1 "
        f"{', '.join('never' if math.isinf(step) else f'at step {step:.0f}' for step in steps)}."
    )


TABLE = Table(
    "lmbf_table3",
    "Table 3: the ablation on DRIVE's test images, pooled inside the FOV at native size.",
    [
        row(BASELINE, "bio_net"),
        row("BiO-Net++", "bio_net_1400k"),
        row("reduced BiO-Net", "bio_net_92k"),
        row("plain convolutions for the MRBs", "no_mrb"),
        row("MRB 1, 3", "mrb_1_3"),
        row(WHOLE, "no_fmab"),
        row(PATCHES_64, "no_fmab", 64),
        row(PATCHES_128, "no_fmab", 128),
        *row(FULL, "paper", 128).with_other_seeds(),
    ],
    ("f1", "auc", "sensitivity", "specificity", "accuracy", "parameters", "input", "steps"),
    findings,
    {
        "lmbf_convergence": lambda rows: curves(rows, {"Convergence": ("validation_f1", [BASELINE, FULL])}),
        "lmbf_figure3": overlays,
    },
)

if __name__ == "__main__":
    TABLE.main()
