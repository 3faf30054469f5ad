"""What a row can ask of its run. Each measure returns some of the row's cells."""

import json
import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from experiments.provenance import RESULTS
from experiments.runner.runs import Run
from fundus_core.files.atomic import write_json

if TYPE_CHECKING:
    from fundus_core.models.folder import ModelFolder

Cells = dict[str, Any]

LMBF_INPUT = 256  # Section 2.1.
TRIAL_STEPS = 4


@dataclass(frozen=True)
class Bench:
    """Where a table is measured. With `publish`, the runs' records are those in experiments/results."""

    scale: str
    out: Path
    publish: bool

    def model(self, run: Run) -> Path:
        return self.out / "models" / run.name

    def record(self, run: Run) -> Path:
        return (RESULTS if self.publish else self.out) / "runs" / f"{run.name}.json"

    def exports(self, run: Run) -> bool:
        """An export repays its seconds only on large photographs."""
        return run.package == "keras_lmbf" and self.scale != "quick"


Measure = Callable[[Bench, Run], Cells]


def is_scored(model: Path) -> bool:
    return any(model.glob("evaluation/*-test/metrics.json"))


def scores(bench: Bench, run: Run) -> Cells:
    """Train, and score the test part once. A segmenter's scores are pooled inside the FOV."""
    from experiments.record import write_record

    path, model = bench.record(run), bench.model(run)
    # Outside `publish` the trainer is always asked, since it notices when the data have changed.
    if not (bench.publish and path.exists()):
        run.train(model, bench.exports(run))
        scored = is_scored(model)
        if not scored:
            run.evaluate(model)
        if not (scored and path.exists()):
            write_record(path, model, run.command)
    record = json.loads(path.read_text())
    card, metrics = record["card"], next(m for name, m in record["evaluations"].items() if name.endswith("-test"))
    cells = {name: record[name] for name in ("command", "commit", "hardware", "history")}
    cells |= {name: card[name] for name in ("seed", "steps", "minutes")}
    cells |= {"data": run.dataset, "input": card["preprocessing"]["size"][0]}
    if shortfall := card.get("incomplete", {}).get(run.dataset):
        cells["incomplete"] = shortfall
    if "scores" in metrics:
        return cells | metrics["scores"]
    (result,) = metrics["structures"].values()
    shares = {
        f"share_{region}": (counts["tp"] + counts["fn"]) / sum(counts.values())
        for region, counts in ((region, scored["counts"]) for region, scored in result["model"].items())
    }
    observer = (
        {"second_observer": result["second_observer"]["fov"]["pooled"]["f1"]} if "second_observer" in result else {}
    )
    return cells | result["model"]["fov"]["pooled"] | shares | observer


def tsne_places(bench: Bench, run: Run) -> Cells:
    """Where t-SNE puts the test images. It follows `scores`, and adds to its record, which outlives the model."""
    import pandas as pd

    record = json.loads(bench.record(run).read_text())
    for file in bench.model(run).glob("evaluation/*-test/tsne.csv"):
        record["tsne"] = pd.read_csv(file, converters={"class": str}).drop(columns="file").round(2).to_dict("list")
        write_json(bench.record(run), record)
    return {"tsne": record.get("tsne")}


def lmbf_size(bench: Bench, run: Run) -> Cells:
    return {"parameters": _millions(_keras_model(run).trainable_weights)}


def lmbf_cost(bench: Bench, run: Run) -> Cells:
    """In Keras, on a batch of two images. The weights do not change the time, so they are untrained."""
    import numpy as np

    from experiments.speed.timing import timed

    model, side = _keras_model(run), 64 if bench.scale == "quick" else LMBF_INPUT
    images = np.random.default_rng(0).random((2, side, side, 3), np.float32)
    seconds, _ = timed(lambda: model.predict_on_batch(images))
    return {"parameters": _millions(model.trainable_weights), "input": side, "inference_ms": 500 * seconds}


def omsa_cost(bench: Bench, run: Run) -> Cells:
    """A few of the trainer's steps on generated pictures, and then inference in Paddle on one batch."""
    import numpy as np

    from experiments.speed.timing import timed
    from paddle_omsa.recipes import SIZES

    run = replace(run, flags={"size": SIZES["paper"], **run.flags})
    with _trial(run, 2 if bench.scale == "quick" else TRIAL_STEPS) as (folder, step_seconds):
        from paddle_omsa.network import PaddleNetwork, load_model

        layer = load_model(folder.path)
    side, batch = folder.card.preprocessing.size[0], folder.card.recipe["batch"]
    images = np.random.default_rng(0).random((batch, side, side, 3), np.float32)
    seconds, _ = timed(lambda: PaddleNetwork(layer)(images), repeats=2)
    return {
        "parameters": _millions([weight for weight in layer.parameters() if not weight.stop_gradient]),
        "input": side,
        "batch": batch,
        "step_seconds": step_seconds,
        "inference_ms": 1000 * seconds / batch,
    }


def omsa_epoch(bench: Bench, run: Run) -> Cells:
    """One pass over the training images, from a few steps. The run's own time may be that of a share of the cores."""
    if bench.scale == "quick":
        return {}
    with _trial(run, TRIAL_STEPS) as (folder, step_seconds):
        return {"epoch_seconds": step_seconds * math.ceil(len(folder.card.trained_on) / folder.card.recipe["batch"])}


def estimated_hours(run: Run) -> float:
    """A run's steps and validations on this machine, from a few steps and one validation."""
    if "minutes" in run.flags:
        return float(run.flags["minutes"]) / 60
    with _trial(run, TRIAL_STEPS) as (folder, step_seconds):
        recipe = folder.card.recipe
        validation_seconds = max(60 * folder.card.minutes - (TRIAL_STEPS - 1) * step_seconds, 0)
        steps = float(run.flags.get("steps", recipe["steps"]))
        return float(steps * step_seconds + recipe["validations"] * validation_seconds) / 3600


@contextmanager
def _trial(run: Run, steps: int) -> Iterator[tuple["ModelFolder", float]]:
    """A model of a few steps, and the seconds of each but the first, which compiles."""
    import pandas as pd

    from fundus_core.console import silenced

    with tempfile.TemporaryDirectory() as out:
        with silenced():
            folder = run.varied(steps=steps).train(Path(out))
        yield folder, 60 * pd.read_csv(folder.path / "history.csv")["minutes"].item() / (steps - 1)


def _keras_model(run: Run) -> Any:
    from keras_lmbf.presets import PRESETS
    from keras_lmbf.tuning import start_keras

    start_keras()
    from keras_lmbf.model import build

    return build(PRESETS[str(run.flags["preset"])])


def _millions(weights: Any) -> float:
    return sum(math.prod(weight.shape) for weight in weights) / 1e6
