"""`python -m experiments.lmbf_table5`: LMBF-Net on IDRiD's lesions and optic disc, with Fig. 5."""

from experiments.runner.declaration import Row
from experiments.runner.figures import overlays
from experiments.runner.findings import implied_scores
from experiments.runner.runs import Flags, Run
from experiments.runner.table import Table

CPU: dict[str, Flags] = {
    "microaneurysms": {"minutes": 4},
    "haemorrhages": {"steps": 1200},
    "hard_exudates": {"minutes": 3},
    "soft_exudates": {"minutes": 4},
    "optic_disc": {"recipe": "robust", "minutes": 4},
}

TABLE = Table(
    "lmbf_table5",
    "Table 5: IDRiD, one network for each structure. All 27 test images, pooled inside the FOV at native size.",
    [Row(task.replace("_", " "), Run("keras_lmbf", "idrid", {"task": task}, cpu)) for task, cpu in CPU.items()],
    ("aupr", "f1", "iou", "sensitivity", "specificity", "accuracy", "input", "steps", "minutes"),
    implied_scores,
    {"lmbf_figure5": overlays},
)

if __name__ == "__main__":
    TABLE.main()
