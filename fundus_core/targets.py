"""What a model can predict, as one table. A name that is not in it is a user's own structure."""

import re
import unicodedata
import zlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from fundus_core.errors import UserError

Colour = tuple[int, int, int]

VESSELS, ARTERIES, VEINS, OPTIC_DISC, FOVEA = "vessels", "arteries", "veins", "optic_disc", "fovea"
MICROANEURYSMS = "microaneurysms"
LESIONS = (MICROANEURYSMS, "haemorrhages", "hard_exudates", "soft_exudates")
GROUPS = {"lesions": LESIONS}  # Names that stand for several targets in `--task`.
CLASSIFICATION = "classification"
# A point is learned as a blob of this radius, as a share of the FOV's diameter. It is about a quarter of a disc.
POINT_RADIUS = 0.035


@dataclass(frozen=True)
class Target:
    """
    Attributes:
        kind: A point is a heat-map channel, so a segmenter stays a function from one array to one array.
        shape: What recipes and measurements take it for: a `tree` of thin lines, small `spots`, or a smooth `region`.
        colour: In pictures. Far from the retina's reds and from each other.
        scale: The FOV's diameter in pixels at which its smallest parts survive.
        smallest_fov: In a FOV of fewer pixels across, it is a pixel or two, as is a speck of JPEG's noise.
        margin: A point that is found nearer to the rim than this share of the FOV's diameter is not trusted.
        single: Whether an eye has just one, so that the clean-up keeps one region.
        sparse_labels: Whether a missing mask means that the eye shows none. Otherwise it means that none was drawn.
        part_of: The structure of which this one is a kind.
        scores: Those that are printed first.
    """

    name: str
    kind: Literal["mask", "point", "class"] = "mask"
    shape: Literal["tree", "spots", "region"] = "region"
    colour: Colour = (255, 255, 255)
    scale: int = 512
    smallest_fov: int = 0
    margin: float = 0
    single: bool = False
    sparse_labels: bool = False
    part_of: str | None = None
    scores: tuple[str, ...] = ("f1", "iou")

    @property
    def in_every_eye(self) -> bool:
        return self.single or self.shape == "tree"


_TREE = Target("", shape="tree", scale=640, scores=("sensitivity", "specificity", "accuracy", "f1", "auc", "cldice"))
# Lesions are so rare that accuracy and AUC say little.
_LESION = Target("", shape="spots", sparse_labels=True, scores=("aupr", "f1"))
_POINT = Target("", "point", scale=192, single=True, scores=())
# In the order of a table's columns.
TARGETS = {
    target.name: target
    for target in (
        replace(_TREE, name=VESSELS, colour=(0, 229, 255)),
        replace(_TREE, name=ARTERIES, colour=(255, 40, 60), part_of=VESSELS),
        replace(_TREE, name=VEINS, colour=(60, 120, 255), part_of=VESSELS),
        replace(_LESION, name=MICROANEURYSMS, colour=(0, 255, 70), scale=1536, smallest_fov=480),
        replace(_LESION, name="haemorrhages", colour=(255, 0, 255), scale=768),
        replace(_LESION, name="hard_exudates", colour=(255, 255, 0), scale=1280),
        replace(_LESION, name="soft_exudates", colour=(190, 150, 255), scale=512),
        Target(OPTIC_DISC, scale=192, single=True),
        replace(_POINT, name=FOVEA, colour=(170, 255, 200), margin=0.1),
    )
}
_OWN_COLOURS = ((0, 200, 160), (160, 110, 255), (150, 255, 0), (0, 150, 255), (255, 190, 255), (0, 120, 60))
_RESERVED = ("overlays", "viewer", "probabilities", "background", "unsure", CLASSIFICATION)


def target(name: str, points: Collection[str] = ()) -> Target:
    """The table's target or else a user's own: a point if it is among `points`, and otherwise a mask."""
    if name in TARGETS:
        return TARGETS[name]
    # It names folders and columns.
    if not re.fullmatch(r"\w{1,40}", name) or name in _RESERVED:
        raise UserError(f"'{name}' cannot name a structure. Use letters, digits and _, as in optic_cup.")
    colour = _OWN_COLOURS[zlib.crc32(name.encode()) % len(_OWN_COLOURS)]
    return replace(_POINT if name in points else Target(""), name=name, colour=colour)


def target_name(text: str) -> str:
    """One spelling for flags, folders and table cells: `Optic cup` and `optic-cup` are `optic_cup`."""
    return re.sub(r"[\s-]+", "_", unicodedata.normalize("NFKC", text).strip().lower())


def names_in_task(task: str | Iterable[str]) -> tuple[str, ...]:
    """The targets that `--task` names, whether repeated or with commas.

    Example:
        >>> names_in_task(["Optic cup,fovea", "lesions"])[:3]
        ('optic_cup', 'fovea', 'microaneurysms')
    """
    words = map(target_name, (task if isinstance(task, str) else ",".join(task)).split(","))
    return tuple(dict.fromkeys(target(name).name for word in words for name in GROUPS.get(word, [word])))


def task_of(names: tuple[str, ...]) -> str:
    """The shortest `--task` for these targets."""
    return next((group for group, members in GROUPS.items() if members == names), ",".join(names))


def in_table_order(targets: Iterable[Target]) -> list[Target]:
    order = {name: place for place, name in enumerate(TARGETS)}
    return sorted(targets, key=lambda target: (order.get(target.name, len(order)), target.name))
