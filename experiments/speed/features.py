"""What `python -m experiments.speed` times: each feature as a command and as Python code, with its floor."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from experiments.runner.runs import FOLDERS
from experiments.speed.floors import Floor
from experiments.speed.inputs import TRAINED_FOR, Inputs, training_files
from experiments.speed.interfaces import on_command_line
from fundus_core.analysis.model_set import ModelSet
from fundus_core.models.folder import shipped_models
from fundus_core.targets import ARTERIES, OPTIC_DISC, VEINS, VESSELS

OUT = "<out>"  # Stands for a new folder.
WHOLE = "0_0_100"  # The split that makes all of a folder the test part.
FEW = 4


@dataclass(frozen=True)
class Work:
    """`command` is what follows `python -m`. It or `code` is empty where a feature lacks that interface."""

    floor: Floor
    command: Sequence[object] = ()
    code: str = ""


@dataclass(frozen=True)
class Feature:
    """`work` takes a size: `small` and then ten times that, or only 0 if there is no `small`. `set_up` is not timed."""

    name: str
    work: Callable[[int], Work]
    small: int = 0
    set_up: str = "import fundus_core"

    @property
    def sizes(self) -> tuple[int, ...]:
        return (self.small, 10 * self.small) if self.small else (0,)


def features(inputs: Inputs) -> Iterator[Feature]:
    for name, module in {"fundus": "fundus_core", "Keras": "keras_lmbf.train", "Paddle": "paddle_omsa.train"}.items():
        yield Feature(f"start-up: {name}", partial(_start, module), set_up="pass")
    for name in TRAINED_FOR:
        if (inputs.data / FOLDERS[name]).is_dir():
            yield Feature(f"load {FOLDERS[name]}", partial(_load, inputs, name), set_up=_HELPERS)
    for package, model, steps in (("keras_lmbf", "vessels", 20), ("paddle_omsa", "myopia", 10)):
        imports = f"from {package}.train import train; from {package}.evaluate import evaluate"
        yield Feature(f"train {model} (steps)", partial(_train, inputs, package, model), steps, imports)
        yield Feature(f"evaluate {model}", partial(_evaluate, inputs, package, model), FEW, imports)
    yield Feature("score masks", partial(_score, inputs), FEW)
    for model in shipped_models():
        yield Feature(f"analyze: {model}", partial(_analyze, inputs.photographs, [model]), FEW)
    defaults = [folder.name for folder in ModelSet.open(None).folders]
    yield Feature("analyze: the default models", partial(_analyze, inputs.photographs, defaults), FEW)
    yield Feature("analyze: the same, 12 megapixels", partial(_analyze, inputs.large_photographs, defaults), 2)
    yield Feature("analyze: own masks, calibres", partial(_own_masks, inputs), FEW)
    yield Feature("measure vessels", partial(_measure, inputs), FEW, _HELPERS)
    yield Feature("table and report", partial(_report, inputs), FEW)


_HELPERS = "from experiments.speed.inputs import load_for_training, measure_vessels"


def _files(*folders: Path) -> list[Path]:
    return [path for folder in folders for path in sorted(folder.iterdir())]


def _start(module: str, size: int) -> Work:
    return Work(Floor(imports="typer"), [module, "--help"], f"import {module}")


def _load(inputs: Inputs, name: str, size: int) -> Work:
    data = inputs.data / FOLDERS[name]
    return Work(Floor(training_files(name, data)), code=f"load_for_training({name!r}, {str(data)!r})")


def _train(inputs: Inputs, package: str, model: str, steps: int) -> Work:
    data = inputs.labelled(4 * FEW)
    flags = ["--dataset", "folder", "--data", data, "--out", OUT, "--init", model, "--steps", steps, "--no-export"]
    code = f"train('folder', {str(data)!r}, {OUT!r}, init={model!r}, steps={steps}, export=False)"
    return Work(Floor(_files(data / "images"), [model], steps=steps), [f"{package}.train", *flags], code)


def _evaluate(inputs: Inputs, package: str, model: str, images: int) -> Work:
    data = inputs.labelled(images)
    photographs, masks = _files(data / "images"), _files(data / "labels") if package == "keras_lmbf" else []
    command = [f"{package}.evaluate", model, "--dataset", "folder", "--data", data, "--split", WHOLE, "--out", OUT]
    code = f"evaluate({model!r}, {str(data)!r}, dataset='folder', split={WHOLE!r}, out={OUT!r})"
    return Work(Floor([*photographs, *masks], [model], photographs), command, code)


def _score(inputs: Inputs, images: int) -> Work:
    data = inputs.labelled(images)
    masks = data / "labels"
    command = ["fundus_core", "score", masks, "--dataset", "folder", "--data", data, "--split", WHOLE]
    code = f"fundus_core.score({str(masks)!r}, 'folder', {str(data)!r}, split={WHOLE!r})"
    return Work(Floor(_files(data / "images", masks, masks)), command, code)


def _analyze(folder_of: Callable[[int], Path], models: list[str], images: int, out: str = OUT) -> Work:
    folder = folder_of(images)
    command = ["fundus_core", "analyze", folder, "--out", out, *(f"--model={model}" for model in models)]
    code = f"fundus_core.analyze_files({str(folder)!r}, {out!r}, {models})"
    return Work(Floor(_files(folder), models, _files(folder)), command, code)


def _own_masks(inputs: Inputs, images: int) -> Work:
    """An earlier result's masks stand in for the user's, so no network runs and the measurements take the time."""
    folder, masks, models = inputs.photographs(images), str(inputs.scratch / f"masks-{images}"), ["vessels", "disc"]
    on_command_line(["-m", *map(str, _analyze(inputs.photographs, models, images, masks).command)])
    command = [*_analyze(inputs.photographs, ["vessels"], images).command, "--masks", masks, "--no-fundus-check"]
    code = f"fundus_core.analyze_files({str(folder)!r}, {OUT!r}, 'vessels', masks={masks!r}, fundus_check=False)"
    drawn = [Path(masks, name) for name in (VESSELS, ARTERIES, VEINS, OPTIC_DISC)]
    return Work(Floor(_files(folder, *drawn)), command, code)


def _measure(inputs: Inputs, images: int) -> Work:
    masks = inputs.labelled(images) / "labels"
    return Work(Floor(_files(masks)), code=f"measure_vessels({str(masks)!r})")


def _report(inputs: Inputs, images: int) -> Work:
    """On a finished result folder, `analyze` only checks the files and writes these two."""
    work = _analyze(inputs.photographs, ["disc"], images, str(inputs.scratch / f"finished-{images}"))
    on_command_line(["-m", *map(str, work.command)])
    return Work(Floor(work.floor.files), work.command, work.code)
