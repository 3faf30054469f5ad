"""The one rule by which a mask's file name or a table's cell names a photograph."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from fundus_core.errors import UserError, listing
from fundus_core.files.discovery import image_stem

# What may be left off a name. A mask may carry any word; a number alone tells images apart, so it stays.
_MASK_AFFIX = re.compile(r"^(mask|label|gt|seg|pred)[-_]|[-_. ]\d*[a-z][a-z0-9]*$")
_IMAGE_AFFIX = re.compile(r"_(test|training)$")  # DRIVE's.


class NameIndex:
    """Photographs by their paths below a folder. Case, the extension and leading folders may differ."""

    def __init__(self, names: Iterable[str]) -> None:
        self._index: dict[str, list[tuple[int, str]]] = {}
        for name in names:
            for rank, key in enumerate(_keys(name, _IMAGE_AFFIX)):
                self._index.setdefault(key, []).append((rank, name))

    def find(self, text: str, where: object, affix: re.Pattern[str] = _IMAGE_AFFIX) -> str | None:
        """The photograph that `text` names. If several fit, only a whole path wins; `where` leads the refusal."""
        found = next((sorted(self._index[key]) for key in _keys(text, affix) if key in self._index), None)
        if found and len(found) > 1 and (found[0][0] == found[1][0] or found[0][0] > 1):
            raise UserError(f"{where} could name {found[0][1]} or {found[1][1]}. Give its folder and extension.")
        return found[0][1] if found else None


def pair_masks(names: Sequence[str], masks: Iterable[Path], root: Path) -> tuple[dict[str, Path], list[Path]]:
    """The mask below `root` of each photograph that has one, and the masks that belong to none."""
    index, unpaired = NameIndex(names), []
    paired: dict[str, Path] = {}
    for mask in masks:
        # Without its own extension: `a.tif.png` is the mask of `a.tif`, and `a.png` that of `a.jpg`.
        name = index.find(image_stem(mask.relative_to(root).as_posix().removesuffix(".npy")), mask, _MASK_AFFIX)
        if name is None:
            unpaired.append(mask)
        elif paired.setdefault(name, mask) != mask:
            raise UserError(f"Both {paired[name]} and {mask} belong to {name}. Keep one of them in that folder.")
    return paired, unpaired


def check_paired(images: Iterable[object], labels: Iterable[object], what: str) -> None:
    """Name the images without a label, and the labels without an image."""
    faults = []
    if names := listing(sorted(map(str, images))):
        faults.append(f"No {what} for {names}.")
    if names := listing(labels):
        faults.append(f"No image for the {what} {names}.")
    if faults:
        raise UserError(f"{' '.join(faults)} Add what is missing, or remove what is left over.")


def _keys(name: str, affix: re.Pattern[str]) -> list[str]:
    """From the most to the least exact: the path and each of its tails, as they are and then ever shorter."""
    parts = unicodedata.normalize("NFC", name).lower().replace("\\", "/").split("/")
    keys = []
    for start in range(len(parts)):
        keys += [key := "/".join(parts[start:]), key := image_stem(key)]
        while (shorter := image_stem(affix.sub("", key, count=1))) != key:
            keys.append(key := shorter)
    return list(dict.fromkeys(keys))
