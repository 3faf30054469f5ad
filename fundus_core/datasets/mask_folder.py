"""Users' own images with structures: masks in `labels/`, label maps with `legend.csv`, and `points.csv`."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from fundus_core.datasets.folder import dealt, images_in, patients_of, subfolder
from fundus_core.datasets.image_tables import Columns, Row, match_rows, open_table, rows_of
from fundus_core.datasets.labels import UNSURE, Absent, Label, Legend, MapLayer, Mask, Point, check_size
from fundus_core.datasets.registry import FolderOptions
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.errors import UserError, listing
from fundus_core.files.decoding import shape_of
from fundus_core.files.discovery import data_files, is_image
from fundus_core.files.label_maps import Value
from fundus_core.files.names import check_paired, pair_masks
from fundus_core.files.tables import canonical, find_table, number, read_table
from fundus_core.targets import TARGETS, target, target_name

Labels = dict[str, Mapping[str, Label]]
"""By target, and then by image."""

BACKGROUND = "background"
_LEGEND_COLUMNS = {"structure": ("structure|name|class|label",), "value": ("value|level|colou?r|index|id",)}


def with_masks(root: Path, split: str, options: FolderOptions) -> DataSet:
    """Those of the wanted structures that the folder has labels for. An image with none of them is left out."""
    images_folder, labels_folder = subfolder(root, "images"), subfolder(root, "labels") or subfolder(root, "masks")
    points_table = find_table(root, "points")
    if not images_folder or not (labels_folder or points_table):
        raise UserError(f"{root} needs the subfolder images/, and labels/ or points.csv. Check --data.")
    images = images_in(images_folder)
    has_patients = find_table(root, "patients") is not None
    points, rows = _points(points_table, list(images), options.columns, has_patients) if points_table else ({}, {})
    found = {name: points[name] for name in options.structures if name in points}
    offered = [name for name in points if points[name]]
    if labels_folder:
        wanted = [name for name in options.structures if name not in points and target(name).kind == "mask"]
        masks, names = _masks(labels_folder, images_folder, images, wanted)
        found, offered = found | masks, names + offered
    if not any(found.values()):
        raise UserError(
            f"{root} has labels for {listing(offered) or 'nothing'}, "
            f"not for {listing(options.structures)}. Check --task."
        )

    structures = tuple(name for name in options.structures if name in found)
    patients = patients_of(root, images, rows, options.columns)
    samples = [
        Sample(name, path, patients[name], labels)
        for name, path in images.items()
        if (labels := {structure: found[structure][name] for structure in structures if name in found[structure]})
    ]
    train, validation, test = dealt(samples, split)
    in_table = tuple(name for name in structures if name in points)
    return DataSet("folder", split, structures, train, validation, test, in_table, partial=True)


def _masks(
    folder: Path, images_folder: Path, images: Mapping[str, Path], wanted: Sequence[str]
) -> tuple[Labels, list[str]]:
    """The wanted masks, and the names of all structures that the folder offers."""
    # A subfolder is a structure's, unless it mirrors one of images/.
    own: dict[str, list[Path]] = {}
    loose: list[Path] = []
    for path in filter(is_image, data_files(folder)):
        top, *below = path.relative_to(folder).parts
        name = target_name(top)
        is_structure = below and (name in TARGETS or not subfolder(images_folder, top.lower()))
        (own.setdefault(name, []) if is_structure else loose).append(path)

    def paired(paths: Sequence[Path], root: Path, complete: bool = False) -> dict[str, Path]:
        masks, strays = pair_masks(list(images), paths, root)
        check_paired(images.keys() - masks.keys() if complete else [], strays, "mask")
        for name, path in masks.items():  # From the headers, so that a mismatch is found before any work starts.
            check_size(path, shape_of(path), name, shape_of(images[name]))
        return masks

    found: Labels = {}
    for name in wanted:
        if name in own:
            masks = paired(own[name], folder / own[name][0].relative_to(folder).parts[0])
            absent = dict.fromkeys(images if target(name).sparse_labels else (), Absent())
            found[name] = {**absent, **{image: Mask(path) for image, path in masks.items()}}
    others = [name for name in wanted if name not in own]
    if table := find_table(folder, "legend") or find_table(folder.parent, "legend"):
        legend = _legend(table)
        listed = sorted(frozenset().union(*legend.values()) - {UNSURE})
        maps = paired(loose, folder) if set(others) & set(listed) else {}
        for name in filter(listed.__contains__, others):
            found[name] = {image: MapLayer(path, legend, name) for image, path in maps.items()}
        return found, [*own, *listed]
    wholes = [name for name in wanted if target(name).part_of not in wanted]
    if loose and len(wholes) == 1 and wholes[0] in others:
        found[wholes[0]] = {image: Mask(path) for image, path in paired(loose, folder, complete=True).items()}
    elif loose and set(wholes) & set(others):
        raise UserError(
            f"The masks in {folder} do not say which of {listing(wanted)} they show. "
            "Put them into one subfolder for each structure, or add a legend.csv."
        )
    if not (own or loose):
        raise UserError(f"{folder} holds no images. Check --data.")
    return found, list(own)


def _legend(path: Path) -> Legend:
    """A value may stand in several rows, as a cup's does for the cup and for the disc. Unlisted, 0 is background."""
    table = read_table(path, _LEGEND_COLUMNS)
    name_at, value_at = (table.column(patterns) or 0 for patterns in _LEGEND_COLUMNS.values())
    legend: dict[Value, frozenset[str]] = {}
    for where, cells in table.rows.items():
        name, text = target_name(cells[name_at]), canonical(cells[value_at])
        value: Value
        if re.fullmatch(r"#[0-9a-f]{6}", text):
            red, green, blue = bytes.fromhex(text[1:])
            value = red, green, blue
        elif text.isdecimal():
            value = int(text)
        else:
            raise UserError(f"{where}: '{text}' is neither a level, such as 128, nor a colour, such as #ff0000.")
        names = set() if name == BACKGROUND else {name if name == UNSURE else target(name).name}
        legend[value] = legend.get(value, frozenset()) | names
    return legend if 0 in legend or (0, 0, 0) in legend else legend | {0: frozenset()}


def _points(path: Path, images: Sequence[str], columns: Columns, has_patients: bool) -> tuple[Labels, dict[str, Row]]:
    points, rows, unknown = read_points(path, images, columns, patients=not has_patients)
    check_paired([], unknown, f"row in {path.name}")
    return dict(points), rows


def read_points(
    path: Path, images: Sequence[str], columns: Columns, patients: bool = False
) -> tuple[dict[str, dict[str, Point]], dict[str, Row], list[Row]]:
    """Each point by image, each image's row, and the rows that name no image. Empty cells give no point."""
    table = open_table(path, "point", columns)
    places = {re.sub("_px$", "", target_name(heading)): i for i, heading in enumerate(table.headings)}
    names = [name[:-2] for name in places if name.endswith("_x") and f"{name[:-2]}_y" in places]
    names = [name for name in names if target(name, names).kind == "point"]
    cells = [places[f"{name}_{axis}"] for name in names for axis in "xy"]
    rows, unknown = match_rows(rows_of(table, cells, columns, patients), images)
    points: dict[str, dict[str, Point]] = {name: {} for name in names}
    for image, row in rows.items():
        for name, x, y in zip(names, row.values[::2], row.values[1::2], strict=True):
            if not (x or y):
                continue
            point = points[name][image] = Point(number(x), number(y))
            shares = 0 < point.x < 1 and 0 < point.y < 1
            thousands = any(re.fullmatch(r"[1-9][.,]\d{3}", text) for text in (x, y))  # 1,020 may be 1020 or 1.02.
            if shares or thousands or not math.isfinite(point.x + point.y):
                raise UserError(
                    f"{row.where}: '{x}' and '{y}' are no place for {name}. Give both in pixels, as 1020.5."
                )
    return points, rows, unknown
