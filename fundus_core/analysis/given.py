"""What the user gives beside the photographs: masks of their own, and pixel sizes."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from fundus_core.console import say
from fundus_core.datasets.image_tables import match_rows, read_rows
from fundus_core.errors import UserError, listing
from fundus_core.files.discovery import data_files, is_image, walk
from fundus_core.files.names import pair_masks
from fundus_core.files.tables import number
from fundus_core.targets import TARGETS, Target, target_name


def own_masks(folder: Path, names: Sequence[str], targets: Iterable[Target]) -> dict[str, dict[str, Path]]:
    """By structure, and then by photograph. The structures are those of the table and of the models."""
    known = {target.name for target in (*TARGETS.values(), *targets) if target.kind == "mask"}
    walk(folder)  # It refuses what is no folder.
    found = {}
    for subfolder in sorted(folder.iterdir()):
        if (structure := target_name(subfolder.name)) in known and subfolder.is_dir():
            found[structure], strays = pair_masks(names, filter(is_image, data_files(subfolder)), subfolder)
            if strays:
                say(f"These masks belong to none of the photographs: {listing(strays)}.")
    if not any(found.values()):
        raise UserError(f"{folder} holds no mask of these photographs, such as vessels/{names[0]}.png. Check --masks.")
    return {structure: masks for structure, masks in found.items() if masks}


def pixel_sizes(given: float | str | Path, names: Sequence[str]) -> dict[str, float]:
    """In micrometres by photograph, from one number or from a table. A photograph without a row has none."""
    if not Path(str(given)).is_file():
        return dict.fromkeys(names, _micrometres(str(given), "--pixel-size is no table, and"))
    rows, _ = match_rows(read_rows(Path(str(given)), "pixel_size", {}, patients=False), names)
    sizes = {name: _micrometres(row.values[0], f"{row.where}:") for name, row in rows.items() if row.values[0]}
    if not sizes:
        raise UserError(f"{given} has no pixel size for any of these photographs, such as {names[0]}. Check its names.")
    if missing := [name for name in names if name not in sizes]:
        say(f"{given} has no pixel size for {listing(missing)}.")
    return sizes


def _micrometres(text: str, where: str) -> float:
    size = number(text.strip().removesuffix("m").rstrip("uµμ "))
    if not 0 < size < math.inf:
        raise UserError(f"{where} '{text}' is no size. Give the micrometres that a pixel spans, such as 6.5.")
    return size
