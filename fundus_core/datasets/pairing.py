"""Pairing masks with photographs by name."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from fundus_core.errors import UserError
from fundus_core.files.discovery import image_stem

# What may be left off a name. A mask may carry any word; a number alone tells images apart, so it stays.
_MASK_AFFIX = re.compile(r"^(mask|label|gt|seg|pred)[-_]|[-_. ]\d*[a-z][a-z0-9]*$")
_IMAGE_AFFIX = re.compile(r"_(test|training)$")  # DRIVE's.


def pair_masks(names: Sequence[str], masks: Iterable[Path], root: Path) -> tuple[dict[str, Path], list[Path]]:
    """The mask of each photograph that has one, and the masks that belong to none.

    `names` are the photographs' paths below their folder. A mask below `root` has the same name, with any extension
    and any suffix such as `_mask`. The folders may differ as long as the names alone are unique.
    """
    index: dict[str, list[tuple[int, str]]] = {}
    for name in names:
        for rank, key in enumerate(_keys(name, _IMAGE_AFFIX)):
            index.setdefault(key, []).append((rank, name))
    paired: dict[str, Path] = {}
    unpaired = []
    for mask in masks:
        own = mask.relative_to(root).as_posix().removesuffix(".npy")
        # Without its own extension first: `a.tif.png` is the mask of `a.tif`, and `a.png` that of `a.jpg`.
        candidates = next((sorted(index[key]) for key in _keys(image_stem(own), _MASK_AFFIX) if key in index), [])
        if not candidates:
            unpaired.append(mask)
            continue
        rank, name = candidates[0]
        if len(candidates) > 1 and candidates[1][0] == rank:
            raise UserError(
                f"{mask} could belong to {name} or {candidates[1][1]}. Name it after one, as in {name}.png."
            )
        if paired.setdefault(name, mask) != mask:
            raise UserError(f"Both {paired[name]} and {mask} belong to {name}. Keep one of them in that folder.")
    return paired, unpaired


def _keys(name: str, affix: re.Pattern[str]) -> list[str]:
    """From the most to the least exact."""
    path = unicodedata.normalize("NFC", name).lower()
    keys = []
    for key in (path, path.rpartition("/")[2]):
        keys += [key, key := image_stem(key)]
        while (shorter := image_stem(affix.sub("", key, count=1))) != key:
            keys.append(key := shorter)
    return list(dict.fromkeys(keys))
