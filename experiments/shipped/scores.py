"""`python -m experiments.shipped.scores MODEL --data DIR`: a shipped model's scores on every set that can test it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from typer import Argument, Option

from experiments.markdown import markdown_table
from experiments.measurements.repeatability import changed
from experiments.provenance import RESULTS, write_result
from experiments.shipped import disc, quality, sets
from fundus_core import load_dataset
from fundus_core.analysis.model_set import ModelSet
from fundus_core.analysis.photograph import loaded
from fundus_core.cli import flags
from fundus_core.cli.command import run_command
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.errors import check_choice
from fundus_core.evaluation.score_masks import score_structures
from fundus_core.evaluation.setup import EvaluationSetup
from fundus_core.measurements.quality import LEAST_SCORE
from fundus_core.measurements.zones import CUT_BY_RIM
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Predictor
from fundus_core.parallel import WORKERS, map_ahead
from fundus_core.targets import ARTERIES, FOVEA, LESIONS, OPTIC_DISC, VEINS, VESSELS

MOST_IMAGES = 300


class Score(NamedTuple):
    data: str
    images: int
    measure: str
    value: float


@dataclass(frozen=True)
class Scoring:
    folder: ModelFolder
    data: Path
    part: str

    @property
    def unseen(self) -> Sequence[Sample]:
        """LES-AV is all for testing, so there is none of it to validate on."""
        return list(getattr(sets.les_av(self.data), self.part))

    def public(self, name: str, folder: str) -> DataSet:
        return load_dataset(name, self.data / folder, structures=self.folder.card.classes)

    def overlaps(self, title: str, dataset: DataSet, names: Sequence[str], how: str = "pooled") -> Iterator[Score]:
        """Dice inside the FOV at native size, as `evaluate` gives it."""
        if not (samples := getattr(dataset, self.part)):
            return
        identities = list(map_ahead(lambda sample: dataset.identity_of(sample.open()), samples))
        EvaluationSetup(self.folder, dataset, self.part, Path()).refuse_seen(samples, identities)
        predictor, thresholds = Predictor.open(self.folder, WORKERS), {n: self.folder.card.thresholds[n] for n in names}
        found = score_structures(dataset, self.part, thresholds, lambda p: predictor.segment(p.pixels, p.fov), {}, None)
        for name in names:
            value = found.metrics["structures"][name]["model"]["fov"][how]["f1"]["value"]
            yield Score(
                title, len(samples), f"{'Dice' if how == 'pooled' else 'mean Dice'}, {name.replace('_', ' ')}", value
            )

    def table(self, samples: Iterable[Sample], change: str | None = None, model: str | None = None) -> Any:
        """The measurements and the message of each photograph, with no check of its quality."""
        models = ModelSet.open(model or self.folder.path, fundus_check=False)
        analyser = loaded(models, WORKERS)

        def measured(sample: Sample) -> object:
            pixels = changed(sample.open(), change)[0] if change else sample.open().pixels
            result = analyser(pixels, False, False, {}, None)
            return {**result.measurements, "message": result.message}

        columns = [*(column.name for column in models.columns()), "message"]
        return pd.DataFrame(list(map_ahead(measured, samples)), columns=columns)

    def gradable(self, rows: Any) -> Any:
        """Some rows of a table of `sets` that are in this part, less those that `quality` turns away."""
        rows = some(rows[rows["part"] == self.part])
        return rows[(self.table(rows["sample"], model="quality")["quality_score"] >= LEAST_SCORE).to_numpy()]


def some(rows: Any) -> Any:
    return rows.sample(min(len(rows), MOST_IMAGES), random_state=0)


def share(title: str, measure: str, found: Any) -> Score:
    return Score(title, len(found), measure, float(np.mean(found)) if len(found) else 0)


def of_vessels(scoring: Scoring) -> Iterator[Score]:
    for name, title in {"drive": "DRIVE", "stare": "STARE", "chase_db1": "CHASE_DB1", "hrf": "HRF"}.items():
        yield from scoring.overlaps(title, scoring.public(name, title), [VESSELS])
    yield from scoring.overlaps("RITE", scoring.public("rite", "RITE"), [ARTERIES, VEINS])
    yield from scoring.overlaps("HRF", scoring.public("hrf_av", "HRF_AV_GT"), [ARTERIES, VEINS])
    yield from scoring.overlaps("LES-AV, a camera left out", sets.les_av(scoring.data), [VESSELS, ARTERIES, VEINS])


def of_disc(scoring: Scoring) -> Iterator[Score]:
    data, idrid = scoring.data, scoring.public("idrid", "IDRiD")
    for title, dataset in (("IDRiD", idrid), ("ORDS", sets.ords(data))):
        yield from scoring.overlaps(title, dataset, [OPTIC_DISC], "per_image_mean")

    def within(table: Any, prefix: str, points: Sequence[Any], diameters: float) -> Any:
        misses = table[[f"{prefix}_x_px", f"{prefix}_y_px"]].to_numpy(float) - [(point.x, point.y) for point in points]
        return np.hypot(*misses.T) <= diameters * table["optic_disc_diameter_px"].to_numpy(float)

    samples = sets.fovea(data).part(scoring.part)
    near = within(scoring.table(samples), FOVEA, [sample.labels[FOVEA] for sample in samples], 0.25)
    yield share("FOVEA", "fovea within a quarter of a disc diameter", near)
    samples, centres = sets.hei_med(data).part(scoring.part), sets.hei_med_discs(data)
    hit = within(scoring.table(samples), "optic_disc_centre", [centres[sample.name] for sample in samples], 0.5)
    yield share("HEI-MED", "disc measured, and over the labelled centre", hit)
    rows = scoring.gradable(sets.odir(data))
    table = scoring.table(rows["sample"])
    yield share("ODIR, gradable", "disc measured", measured := table["optic_disc_diameter_px"].notna())
    yield share(
        "ODIR, gradable", "disc measured, or cut by the rim", measured | table["message"].str.contains(CUT_BY_RIM)
    )
    yield share("ODIR, gradable", "`eye` given", given := table["eye"].notna().to_numpy())
    yield share("ODIR, gradable", "`eye` right where given", table["eye"].to_numpy()[given] == rows["eye"][given])
    # Many of EyePACS' photographs are stored inverted, so they cannot test `eye`.
    table = scoring.table(scoring.gradable(sets.eyeq(data))["sample"])
    yield share("EyeQ, gradable, cameras left out", "disc measured", table["optic_disc_diameter_px"].notna())
    yield share("EyeQ, gradable, cameras left out", "fovea found", table["fovea_x_px"].notna())
    drawn = [*idrid.part(scoring.part), *sets.ords(data).part(scoring.part)]
    views = list(map_ahead(disc.at_other_angle, enumerate(drawn * 2)))
    for title, chosen in (
        ("made-up wide views, disc 4% to 11%", views[1::2]),
        ("narrow cuts, disc 22% to 36%", views[::2]),
    ):
        areas = np.array([sample.labels[OPTIC_DISC].truth(sample.open()).mask.sum() for sample in chosen])
        ratios = scoring.table(chosen)["optic_disc_diameter_px"].to_numpy(float) / (2 * np.sqrt(areas / np.pi))
        yield share(f"IDRiD and ORDS, {title}", "diameter within 15%", abs(ratios - 1) <= 0.15)


def of_quality(scoring: Scoring) -> Iterator[Score]:
    def turned_away(samples: Iterable[Sample]) -> Any:
        return scoring.table(samples)["quality_score"].to_numpy() < LEAST_SCORE

    rows = sets.eyeq(scoring.data).dropna(subset="quality").query("part == @scoring.part")
    scores, grades = scoring.table(rows["sample"])["quality_score"].to_numpy(), rows["quality"].to_numpy()
    yield Score("EyeQ", len(rows), "AUC for rejects", float(roc_auc_score(grades == "reject", -scores)))
    for grade in ("reject", "usable", "good"):
        yield share(f"EyeQ, {grade}", "ungradable", scores[grades == grade] < LEAST_SCORE)
    cameras, odir = (
        sets.of_other_cameras(scoring.data, scoring.part),
        sets.odir(scoring.data).query("part == @scoring.part"),
    )
    yield share("DRIVE and IDRiD", "ungradable", turned_away([*cameras.pop("drive"), *cameras.pop("idrid")]))
    yield share("six other research sets", "ungradable", turned_away(s for found in cameras.values() for s in found))
    yield share("LES-AV, a camera left out", "ungradable", turned_away(scoring.unseen))
    for title, words in (
        ("normal", sets.NORMAL),
        ("myopic", "pathological myopia"),
        ("hazy media", quality.HAZY_MEDIA),
    ):
        yield share(
            f"ODIR, {title}",
            "ungradable",
            turned_away(some(odir["sample"][odir["keywords"].str.contains(words)])),
        )


def of_lesions(scoring: Scoring) -> Iterator[Score]:
    def marked(samples: Iterable[Sample], change: str | None = None, kinds: str = "_count") -> Any:
        return scoring.table(samples, change).filter(like=kinds).sum(axis=1) > 0

    data = scoring.data
    yield from scoring.overlaps("IDRiD", scoring.public("idrid", "IDRiD"), LESIONS)
    yield from scoring.overlaps("HEI-MED", sets.hei_med(data), ["hard_exudates"])
    odir, eyeq, cameras = sets.odir(data), sets.eyeq(data), sets.of_other_cameras(data, scoring.part)
    sharp = [*(sample for sample in cameras["hrf"] if "_h" in sample.name), *cameras["chase_db1"]]
    healthy = {
        "ODIR, normal": scoring.gradable(odir[odir["keywords"] == sets.NORMAL])["sample"][:150],
        "EyeQ, grade 0, cameras left out": scoring.gradable(eyeq[eyeq["retinopathy_grade"] == 0])["sample"],
        "LES-AV, a camera left out": scoring.unseen,
        "HRF and CHASE_DB1, healthy": sharp,
    }
    for title, samples in healthy.items():
        yield share(title, "no lesion", ~marked(samples))
    for change in ("blurred", "JPEG 70"):
        yield share(f"HRF and CHASE_DB1, healthy, {change}", "no lesion", ~marked(sharp, change))
    diseased = {
        "ODIR, moderate or worse": odir[odir["keywords"].str.contains(sets.MODERATE_OR_WORSE)],
        "EyeQ, grade 2 or more, cameras left out": eyeq[eyeq["retinopathy_grade"] >= 2],
    }
    for title, rows in diseased.items():
        yield share(title, "some lesion", marked(scoring.gradable(rows)["sample"]))
    myopic = scoring.gradable(odir[odir["keywords"] == "pathological myopia"])["sample"]
    yield share("ODIR, myopic", "no exudate", ~marked(myopic, kinds="exudates_count"))


def of_myopia(scoring: Scoring) -> Iterator[Score]:
    def risks(samples: Iterable[Sample]) -> Any:
        return scoring.table(samples).filter(like="_probability").to_numpy()[:, 0]

    samples = load_dataset("folder", scoring.data / "ODIR").part(scoring.part)
    found, myopic = risks(samples), np.array([sample.class_index for sample in samples], bool)
    yield Score("ODIR", len(samples), "AUC", float(roc_auc_score(myopic, found)))
    yield share("ODIR, myopic", "probability ≥ 0.5", found[myopic] >= 0.5)
    yield share("ODIR, others", "probability < 0.5", found[~myopic] < 0.5)
    cameras = sets.of_other_cameras(scoring.data, scoring.part)
    healthy = [*(sample for sample in cameras["hrf"] if "_h" in sample.name), *cameras["chase_db1"]]
    yield share("HRF and CHASE_DB1, healthy", "probability < 0.5", risks(healthy) < 0.5)
    yield share("LES-AV, a camera left out", "probability < 0.5", risks(scoring.unseen) < 0.5)


STUDIES: dict[str, Callable[[Scoring], Iterator[Score]]] = {
    "vessels": of_vessels,
    "disc": of_disc,
    "quality": of_quality,
    "lesions": of_lesions,
    "myopia": of_myopia,
}


def as_table(scores: Iterable[Sequence[Any]]) -> str:
    return markdown_table(["data", "images", "measure", "value"], ([*score[:3], f"{score[3]:.3f}"] for score in scores))


def main(
    name: Annotated[str, Argument(help=", ".join(STUDIES))],
    data: Annotated[Path, Option(help="Holds the data sets that docs/models.md names.")] = Path("data"),
    part: flags.Part = "test",
    model: Annotated[Path | None, Option(help="Score this folder in the shipped model's place.")] = None,
) -> None:
    """Print the scores. Those of a shipped model on the test parts also go into experiments/results."""
    check_choice("shipped model", name, STUDIES)
    folder = ModelFolder.open(model or name)
    scores = [score for score in STUDIES[name](Scoring(folder, data, part)) if score.images]
    print(as_table(scores))
    if part == "test" and not model:
        command = f"python -m experiments.shipped.scores {name} --data DATA"
        write_result(RESULTS / f"shipped_{name}.json", command, {"weights": folder.weights_hash(), "scores": scores})


if __name__ == "__main__":
    run_command(main, "python -m experiments.shipped.scores")
