"""`python -m experiments.lmbf_table5`: LMBF-Net on IDRiD's lesions and optic disc, with Fig. 5."""

from experiments.lmbf_table4 import CPU
from experiments.runner.declaration import Row
from experiments.runner.figures import overlays
from experiments.runner.findings import implied_scores
from experiments.runner.runs import Run
from experiments.runner.table import Table

TASKS = ("microaneurysms", "haemorrhages", "hard_exudates", "soft_exudates", "optic_disc")

TABLE = Table(
    "lmbf_table5",
    "Table 5: IDRiD, one network for each structure. All 27 test images, pooled inside the FOV at native size.",
    [Row(task.replace("_", " "), Run("keras_lmbf", "idrid", {"task": task}, CPU)) for task in TASKS],
    ("aupr", "f1", "iou", "sensitivity", "specificity", "accuracy", "input", "steps"),
    implied_scores,
    {"lmbf_figure5": overlays},
)

if __name__ == "__main__":
    TABLE.main()
