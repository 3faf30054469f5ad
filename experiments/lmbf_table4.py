"""`python -m experiments.lmbf_table4`: LMBF-Net on the four vessel sets, with Fig. 4."""

from experiments.runner.declaration import Row
from experiments.runner.figures import curves, overlays
from experiments.runner.findings import implied_scores
from experiments.runner.runs import Run
from experiments.runner.table import Table

CPU = {"steps": 6000}
AS_PUBLISHED = "DRIVE, the paper's recipe"

TABLE = Table(
    "lmbf_table4",
    "Table 4: vessels, one network for each data set. Test images, pooled inside the FOV at native size.",
    [
        Row("DRIVE", Run("keras_lmbf", "drive", cpu=CPU)),
        Row(AS_PUBLISHED, Run("keras_lmbf", "drive", cpu={"recipe": "paper", "steps": 150 * 250})),
        *(Row(name.upper(), Run("keras_lmbf", name, cpu=CPU)) for name in ("stare", "chase_db1", "hrf")),
    ],
    ("f1", "auc", "sensitivity", "specificity", "accuracy", "second_observer", "input", "steps"),
    implied_scores,
    {
        "lmbf_learning": lambda rows: curves(
            rows, {"Loss": ("training_loss", [AS_PUBLISHED]), "F1": ("validation_f1", [AS_PUBLISHED, "DRIVE"])}
        ),
        "lmbf_figure4": overlays,
    },
)

if __name__ == "__main__":
    TABLE.main()
