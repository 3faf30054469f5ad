"""`python -m experiments.other_cameras --data DIR`: what models find where there are no labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from experiments.provenance import RESULTS, write_result
from fundus_core.cli.command import run_command

if TYPE_CHECKING:
    from fundus_core.models.folder import ModelFolder

MODELS = ("disc", "lesions", "myopia")
MOST_IMAGES = 40
DISC_DIAMETERS = (9, 30)  # In percent of the FOV's: from a small disc at 50° to a large one at 30°.


def groups(data: Path, *parts: str) -> dict[str, list[Path]]:
    """The photographs in those parts of each data set."""
    import pandas as pd

    from fundus_core import load_dataset

    def photographs(name: str, folder: str, *structures: str) -> list[Path]:
        dataset = load_dataset(name, data / folder, structures=structures)
        return [Path(str(sample.image)) for part in parts for sample in dataset.part(part)]

    hrf, odir = photographs("hrf", "HRF", "vessels"), photographs("folder", "ODIR")
    keywords = pd.read_csv(data / "ODIR/labels.csv", index_col="filename")["keywords"]
    return {
        "HRF, healthy": [path for path in hrf if path.stem.endswith("_h")],
        "HRF, diabetic retinopathy": [path for path in hrf if path.stem.endswith("_dr")],
        "STARE": photographs("stare", "STARE", "vessels"),
        "CHASE_DB1": photographs("chase_db1", "CHASE_DB1", "vessels"),
        **{
            f"ODIR, {words}": [path for path in odir if keywords[path.name] == words][:MOST_IMAGES]
            for words in ("normal fundus", "moderate non proliferative retinopathy", "pathological myopia")
        },
    }


def findings(folder: "ModelFolder", paths: Sequence[Path]) -> dict[str, float]:
    """What a model finds in those of the photographs that it has not learned from."""
    import pandas as pd

    from fundus_core import analyze, read_image
    from fundus_core.files.hashes import pixel_hash

    unseen = (image for image in map(read_image, paths) if pixel_hash(image) not in folder.card.trained_on)
    table = pd.DataFrame(
        [analyze(image, folder.path, fundus_check=False).measurements for image in unseen], dtype=float
    )
    diameters = table.filter(like="optic_disc_diameter")
    plausible = diameters.apply(lambda column: column.between(*DISC_DIAMETERS))
    return {
        "images": len(table),
        **table.filter(regex="_count$|_area_").median().to_dict(),
        **(table.filter(like="_probability") >= 0.5).sum().add_suffix("_from_half").to_dict(),
        **plausible.sum().rename(lambda column: "discs").to_dict(),
    }


def main(
    data: Annotated[Path, Option(help="Holds HRF, STARE, CHASE_DB1 and ODIR.")] = Path("data"),
    model: Annotated[list[str] | None, Option(help=f"Repeatable. Default: {', '.join(MODELS)}.")] = None,
) -> None:
    """For each group of photographs: the discs of a plausible size, the positives, and the median lesions.

    Only training and validation photographs count, so that these figures cost no test set. A model's columns leave
    out those that it learned from.
    """
    import pandas as pd

    from fundus_core.models.folder import ModelFolder

    photographs, content = groups(data, "validation", "train"), {}
    for folder in map(ModelFolder.open, model or MODELS):
        found = {name: findings(folder, paths) for name, paths in photographs.items()}
        print(f"{folder.name}\n{pd.DataFrame(found).to_string()}\n")
        content[folder.name] = {"fingerprint": folder.fingerprint(), "groups": found}
    command = f"python -m experiments.other_cameras --data DATA{' --model MODEL' * len(model or [])}"
    write_result(RESULTS / "other_cameras.json", command, {"models": content})


if __name__ == "__main__":
    run_command(main, "python -m experiments.other_cameras")
