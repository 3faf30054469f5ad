"""`python -m experiments.lmbf_table4`: LMBF-Net on the four vessel sets, with Fig. 4."""

from experiments.runner.declaration import Row
from experiments.runner.figures import overlays
from experiments.runner.findings import implied_scores
from experiments.runner.runs import Run
from experiments.runner.table import Table

TABLE = Table(
    "lmbf_table4",
    "Table 4: vessels, one network for each data set. Test images, pooled inside the FOV at native size.",
    [
        Row("DRIVE", Run("keras_lmbf", "drive", cpu={"steps": 6000})),
        Row("STARE", Run("keras_lmbf", "stare", cpu={"steps": 6000})),
        Row("CHASE_DB1", Run("keras_lmbf", "chase_db1", cpu={"minutes": 6})),
        Row("HRF", Run("keras_lmbf", "hrf", cpu={"minutes": 4})),
    ],
    ("f1", "auc", "sensitivity", "specificity", "accuracy", "second_observer", "input", "steps"),
    implied_scores,
    {"lmbf_figure4": overlays},
)

if __name__ == "__main__":
    TABLE.main()
