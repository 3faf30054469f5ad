"""`python -m experiments.lmbf_table6`: the size and inference time of LMBF-Net and its baselines."""

from collections.abc import Iterator
from functools import partial

from experiments.runner.declaration import Row, Rows
from experiments.runner.figures import bars
from experiments.runner.measures import lmbf_cost
from experiments.runner.runs import Run
from experiments.runner.table import Table

PRESETS = {
    "M2U-Net": "m2u_net",
    "Attention U-Net": "attention_unet",
    "UNet++": "unet_plus_plus",
    "BiO-Net": "bio_net",
    "CE-Net": "ce_net",
    "LMBF-Net": "paper",
}


def findings(rows: Rows, quoted: Rows) -> Iterator[str]:
    order = sorted(rows, key=lambda label: rows[label]["inference_ms"])
    yield f"From the quickest on: {', '.join(order)}. The quoted times, from a GPU, put LMBF-Net first."


TABLE = Table(
    "lmbf_table6",
    "Table 6: trainable parameters, and inference time in Keras on a batch of two images.",
    [Row(label, Run("keras_lmbf", "drive", {"preset": preset}), [lmbf_cost]) for label, preset in PRESETS.items()],
    ("parameters", "inference_ms", "input"),
    findings,
    {"lmbf_cost": partial(bars, cells=("parameters", "inference_ms"))},
    needs_data=False,
)

if __name__ == "__main__":
    TABLE.main()
