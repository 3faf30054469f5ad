"""`card.json`: everything about a trained model except its weights."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from fundus_core.errors import UserError
from fundus_core.files.atomic import write_json
from fundus_core.imaging.identity import Identity
from fundus_core.imaging.settings import Preprocessing
from fundus_core.targets import CLASSIFICATION, Target, target

FORMAT_VERSION = 2


@dataclass(frozen=True, kw_only=True)
class Card:
    """The fields are described in docs/model-folders.md."""

    format_version: int = FORMAT_VERSION
    package: Literal["keras_lmbf", "paddle_omsa"]
    task: str
    classes: tuple[str, ...]
    points: tuple[str, ...] = ()
    activation: Literal["softmax", "sigmoid"]
    preprocessing: Preprocessing
    tile: int | None
    thresholds: dict[str, float] = field(default_factory=dict)
    least_evidence: float = 0
    evidence_groups: tuple[tuple[str, ...], ...] = ()
    misled_by_myopia: bool = False
    runs_in_bfloat16: bool = False
    preset: dict[str, Any]
    recipe: dict[str, Any]
    flags: dict[str, Any] | None = None
    splits: dict[str, str]
    columns: dict[str, str] = field(default_factory=dict)
    incomplete: dict[str, str] = field(default_factory=dict)
    data_fingerprint: str
    init: str | None
    teacher: str | None = None
    seed: int
    budget: dict[str, float]
    steps: int = 0
    minutes: float = 0
    validation: dict[str, float] = field(default_factory=dict)
    starting_validation: dict[str, float] = field(default_factory=dict)
    positive_means: str = ""
    known_faults: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    export_hashes: dict[str, str] = field(default_factory=dict)
    trained_on: tuple[str, ...] = ()
    validated_on: tuple[str, ...] = ()
    signatures: dict[str, str] = field(default_factory=dict)

    @property
    def classifies(self) -> bool:
        return self.task == CLASSIFICATION

    @property
    def structures(self) -> tuple[str, ...]:
        return () if self.classifies else self.classes

    @property
    def targets(self) -> list[Target]:
        return [target(name, self.points) for name in self.structures]

    @property
    def positive_class(self) -> str | None:
        return self.classes[1] if self.classifies and len(self.classes) == 2 else None

    def identities(self, hashes: Iterable[str]) -> list[Identity]:
        """Those of `trained_on` or `validated_on`, with their signatures."""
        return [Identity(pixels, self.signatures.get(pixels)) for pixels in hashes]

    def preset_as[Settings](self, kind: type[Settings]) -> Settings:
        """The preset as its package's dataclass, with defaults for the fields that later releases added."""
        return self._field_as("preset", kind)

    def recipe_as[Settings](self, kind: type[Settings]) -> Settings:
        return self._field_as("recipe", kind)

    def _field_as[Settings](self, name: str, kind: type[Settings]) -> Settings:
        try:
            return TypeAdapter(kind).validate_python(getattr(self, name))
        except ValidationError:
            raise UserError(f"The {name} in card.json is damaged. Copy the model folder again.") from None

    def write(self, path: Path) -> None:
        write_json(path, asdict(self))

    @staticmethod
    def read(path: Path) -> "Card":
        content = path.read_bytes()
        try:
            if _VERSION.validate_json(content).format_version > FORMAT_VERSION:
                raise UserError(f"{path} was written by a newer lmbf-omsa. Upgrade to open it.")
            return _CARD.validate_json(content)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "file"
            raise UserError(f"{path} is damaged ({where}: {first['msg']}). Copy the model folder again.") from None


@dataclass
class _Versioned:
    format_version: int


_VERSION, _CARD = TypeAdapter(_Versioned), TypeAdapter(Card)
