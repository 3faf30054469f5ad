"""The tables of docs/measurements.md."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from experiments.markdown import markdown_table
from experiments.measurements.repeatability import CHANGES
from fundus_core.analysis.model_set import ModelSet

TITLES = {
    "drive": "DRIVE",
    "chase_db1": "CHASE_DB1",
    "hrf": "HRF",
    "ords": "ORDS",
    "les_av": "LES-AV",
    "rite": "RITE",
    "hrf_av": "HRF",
    "all": "all three",
}


def page(result: Mapping[str, Any]) -> str:
    repeated, masks, ranks = result["repeatability"], result["reference_masks"], result["ranks"]
    default = {column.name for column in ModelSet.open(None).columns()}
    counts = ", ".join(f"{count} of {TITLES[name]}" for name, count in repeated["photographs"].items())
    parts = [
        f"From `{result['command']}`, at commit {result['commit']}, on {result['hardware']}.",
        "### Repeatability",
        f"Test photographs: {counts}. A cell is the ICC and the bias. * marks a column of `--all-columns`.",
        markdown_table(
            ["column", "measured in", *CHANGES],
            (_repeated(name, found, name in default) for name, found in repeated["columns"].items()),
        ),
        "### Our masks against reference masks",
        "Test photographs. A cell is the ICC, the bias of ours, and the number of eyes measured in both masks.",
        markdown_table(
            ["column", *(TITLES[name] for name in masks["avr"])],
            (
                [f"`{name}`", *(f"{_cell(found)}, {found['pairs']}" for found in sets.values())]
                for name, sets in masks.items()
            ),
        ),
        "### Left against right eye",
        "All children of CHASE_DB1. `vessels` has learned from the masks of ten of the fourteen.",
        markdown_table(
            ["column", "children", "ICC and bias"],
            ([f"`{name}`", found["pairs"], _cell(found)] for name, found in result["fellow_eyes"].items()),
        ),
        "### Tortuosity against a specialist's ranks",
        f"On RET-TORT's centrelines, Spearman's correlation is {ranks['artery']:.3f} for its 30 arteries and "
        f"{ranks['vein']:.3f} for its 30 veins.",
    ]
    if peer := result.get("peer"):
        parts += [
            "### Against VascX",
            f"On our masks of {peer['eyes']} HRF test photographs at 1024×1024, our measurements of vessels, disc and "
            f"fovea take {1000 * peer['seconds']['ours']:.0f} ms an eye, and VascX's `full_v3` takes "
            f"{peer['seconds']['peer']:.2f} s: {peer['speed_up']:.1f} times as long.",
            markdown_table(
                ["column", "Spearman", "ICC and bias of ours"],
                ([f"`{name}`", f"{found['spearman']:.2f}", _cell(found)] for name, found in peer["columns"].items()),
            ),
        ]
    return "\n\n".join(parts)


def _repeated(name: str, found: Mapping[str, Any], default: bool) -> Sequence[object]:
    cells: Iterable[str] = (
        map(_cell, found["changes"].values())
        if "changes" in found
        else [f"the same in ≥ {found['same']:.0%}", *[""] * 4]
    )
    return [f"`{name}`{'' if default else ' *'}", found["measured"], *cells]


def _cell(found: Mapping[str, Any]) -> str:
    if found["icc"] is None:
        return "–"
    return f"{found['icc']:.2f}" + ("" if found["bias_percent"] is None else f", {found['bias_percent']:+.1f}%")
