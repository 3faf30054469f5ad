"""`python -m experiments.lmbf_table2`: LMBF-Net's data sets and patches."""

from experiments.runner.declaration import Row
from experiments.runner.measures import Bench, Cells
from experiments.runner.runs import FOLDERS, Run
from experiments.runner.table import Table
from fundus_core.targets import LESIONS, target


def patches(bench: Bench, run: Run) -> Cells:
    """Counted over the paper's training images, which include those that our trainer holds out for validation."""
    from fundus_core import load_dataset, read_mask
    from fundus_core.datasets.labels import Mask
    from fundus_core.files.decoding import Source, shape_of
    from fundus_core.imaging.patches import grid_centres, resize_labels
    from fundus_core.parallel import map_ahead
    from keras_lmbf.recipes import recipe_for

    task = str(run.flags.get("task", "vessels"))
    dataset, recipe = (
        load_dataset(run.dataset, run.data, structures=[task]),
        recipe_for("paper", [target(task)], run.dataset),
    )
    samples, size = [*dataset.labelled("train", [task]), *dataset.validation], recipe.preprocessing.size
    masks = [label.source for sample in samples if isinstance(label := sample.labels[task], Mask)]
    cells = {
        "training_images": len(masks),
        "test_images": len(dataset.test),
        "original": "{1}×{0}".format(*shape_of(samples[0].image)),
        "resized": "{}×{}".format(*size),
    }
    if dataset.shortfall:
        cells["incomplete"] = dataset.shortfall
    if recipe.sampling == "whole":
        return cells

    def counts(mask: Source) -> list[int]:
        labels = resize_labels(read_mask(mask), size)
        return [len(grid_centres(labels, recipe.patch, select)) for select in (False, recipe.sampling != "grid")]

    every, selected = map(sum, zip(*map_ahead(counts, masks), strict=True))
    return cells | {"patch": recipe.patch, "patches": every, "selected": selected}


TABLE = Table(
    "lmbf_table2",
    "Tables 1 and 2: the data sets, and the patches that the paper's recipe cuts and keeps.",
    [
        *(Row(FOLDERS[name], Run("keras_lmbf", name), [patches]) for name in ("drive", "stare", "chase_db1", "hrf")),
        *(
            Row(f"IDRiD, {task.replace('_', ' ')}", Run("keras_lmbf", "idrid", {"task": task}), [patches])
            for task in (*LESIONS, "optic_disc")
        ),
    ],
    ("training_images", "test_images", "original", "resized", "patch", "patches", "selected"),
)

if __name__ == "__main__":
    TABLE.main()
