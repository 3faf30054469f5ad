"""A model folder: `card.json`, `weights.npz` and `model.onnx`. Opening one runs no code from it."""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fundus_core.errors import UserError
from fundus_core.files.atomic import replacing
from fundus_core.files.hashes import content_hash, digest
from fundus_core.models.card import Card

CARD, WEIGHTS, EXPORT = "card.json", "weights.npz", "model.onnx"
# The card of a run that has not ended. CARD takes its place at the end.
UNFINISHED = "unfinished.json"
SHIPPED = Path(__file__).parent / "shipped"

Arrays = Mapping[str, np.ndarray]


def shipped_models() -> list[str]:
    return sorted(card.parent.name for card in SHIPPED.glob(f"*/{CARD}"))


def card_of_run(folder: Path) -> Card | None:
    """The card of the finished or unfinished run that `folder` holds."""
    return next((Card.read(folder / name) for name in (CARD, UNFINISHED) if (folder / name).is_file()), None)


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    card: Card

    @classmethod
    def open(cls, model: str | Path, package: str | None = None) -> "ModelFolder":
        """Open a folder, or a shipped model by name. With `package`, it must be one that this package trained."""
        path = Path(model)
        if not (path / CARD).is_file() and str(model) in shipped_models():
            path = SHIPPED / model
        if not (path / CARD).is_file():
            if (path / UNFINISHED).is_file():
                raise UserError(
                    f"The training of {model} has not finished. Run the same train command again to resume it."
                )
            raise UserError(
                f"{model} is no model folder (it has no {CARD}) and no shipped model ({', '.join(shipped_models())})."
            )
        card = Card.read(path / CARD)
        if package not in (None, card.package):
            raise UserError(f"{model} is a model of {card.package}, not of {package}. Use that package's command.")
        return cls(path, card)

    @property
    def name(self) -> str:
        return self.path.resolve().name

    @property
    def exported(self) -> bool:
        return (self.path / EXPORT).is_file()

    def read_export(self) -> bytes:
        """The content of model.onnx, if it was made from these weights. Format version 1 kept no hashes to tell."""
        cure = f"python -m {self.card.package}.export {self.path}"
        if not self.exported:
            raise UserError(f"{self.path} has no {EXPORT}. Make it with: {cure}")
        content, recorded = (self.path / EXPORT).read_bytes(), self.card.export_hashes
        if (recorded or self.card.format_version > 1) and recorded != self.export_hashes(content):
            raise UserError(
                f"In {self.path}, {EXPORT} or {WEIGHTS} is damaged or from another model. "
                f"Copy the folder again, or make a new export with: {cure}"
            )
        return content

    def export_hashes(self, export: bytes) -> dict[str, str]:
        return {WEIGHTS: self.weights_hash(), EXPORT: digest(export)}

    def weights(self) -> Arrays:
        return read_arrays(self.path / WEIGHTS)

    def weights_hash(self) -> str:
        return content_hash(self.path / WEIGHTS)

    def fingerprint(self) -> str:
        """Changes whenever the model's outputs could."""
        files = [self.path / name for name in (CARD, WEIGHTS, EXPORT)]
        return digest("".join(content_hash(file) for file in files if file.is_file()).encode())


def write_arrays(path: Path, arrays: Arrays) -> None:
    with replacing(path) as partial:
        np.savez(partial, **arrays)  # type: ignore[arg-type]


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is missing or damaged. Copy it again, or train into a new folder.") from error


def check_fit(weights: Arrays, shapes: Mapping[str, tuple[int, ...]]) -> None:
    """Refuse weights that are not exactly those of a network whose arrays have `shapes`."""
    if {name: array.shape for name, array in weights.items()} != shapes:
        raise UserError(f"{WEIGHTS} does not belong to the network that {CARD} describes. Copy the model folder again.")
