"""One call of a trainer, as a table declares it and as each scale carries it out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

from fundus_core.datasets.registry import GENERATED
from fundus_core.errors import UserError

if TYPE_CHECKING:
    from fundus_core.models.folder import ModelFolder

Flags = Mapping[str, str | float]

SCALES = ("quick", "cpu", "paper")
# Each data set's subfolder of --data.
FOLDERS = {
    "drive": "DRIVE",
    "stare": "STARE",
    "chase_db1": "CHASE_DB1",
    "hrf": "HRF",
    "idrid": "IDRiD",
    "palm": "PALM",
    "odir": "ODIR",
    "cifar10": "CIFAR10",
}
_QUICK_PRESET = {"keras_lmbf": "fast", "paddle_omsa": "small"}
_QUICK: dict[str, Flags] = {
    "keras_lmbf": {"size": 128, "patch": 64, "batch": 2, "steps": 30},
    "paddle_omsa": {"size": 32, "batch": 2, "steps": 2},
}


@dataclass(frozen=True)
class Run:
    """
    Attributes:
        flags: The trainer's, at every scale.
        cpu: More flags for the `cpu` scale alone: the budget, and what makes the run smaller.
        root: The folder of all data sets.
    """

    package: Literal["keras_lmbf", "paddle_omsa"]
    dataset: str
    flags: Flags = field(default_factory=dict)
    cpu: Flags = field(default_factory=dict)
    root: Path | None = None

    def varied(self, **flags: str | float) -> "Run":
        return replace(self, flags={**self.flags, **flags})

    def at(self, scale: str, data: Path | None) -> "Run":
        """The run with all of that scale's flags. Without data, it learns from generated pictures."""
        flags = {
            "quick": {"preset": _QUICK_PRESET[self.package], **self.flags, **_QUICK[self.package]},
            "cpu": {**self.flags, **self.cpu},
            "paper": {**self.flags, "recipe": "paper"},
        }[scale]
        dataset = self.dataset if data else GENERATED
        if data and dataset == "palm" and scale != "paper" and (data / FOLDERS["odir"]).is_dir():
            dataset = "odir"
        if data and not (data / FOLDERS[dataset]).is_dir():
            raise UserError(f"{data} has no subfolder {FOLDERS[dataset]}. Put that data set there: see docs/data.md.")
        return Run(self.package, dataset, flags, root=data)

    @property
    def data(self) -> Path | None:
        return self.root / FOLDERS[self.dataset] if self.root else None

    @property
    def name(self) -> str:
        """The same for the same call, which is how tables share runs."""
        words = (value if isinstance(value, str) else f"{flag}{value:g}" for flag, value in sorted(self.flags.items()))
        return "-".join([self.package.split("_")[1], self.dataset, *words])

    @property
    def command(self) -> str:
        return f"python -m {' '.join(self.arguments(self.data and self.data.name))} --out MODEL"

    def arguments(self, data: str | Path | None) -> list[str]:
        """What follows `python -m`, without `--out`."""
        flags = {"dataset": self._loader, **({"data": data} if data else {}), **self.flags}
        words = (word for flag, value in flags.items() for word in (f"--{flag.replace('_', '-')}", str(value)))
        return [f"{self.package}.train", *words]

    @property
    def _loader(self) -> str:
        return "folder" if self.dataset == "odir" else self.dataset

    def train(self, out: Path, export: bool = False) -> "ModelFolder":
        """Resumes, and does nothing if the run has finished."""
        train: Any = resolve_name(f"{self.package}.train:train")
        return train(self._loader, self.data, out, export=export, **self.flags)

    def evaluate(self, model: Path) -> None:
        resolve_name(f"{self.package}.evaluate:evaluate")(model, self.data)
