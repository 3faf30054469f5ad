"""`python -m experiments.pages`: write the published results and the list of columns into docs/, between markers."""

import json
import re
from importlib import import_module
from pathlib import Path

from experiments.markdown import markdown_table
from experiments.measurements.page import page as validation
from experiments.provenance import RESULTS
from experiments.runner.result import QUOTED
from experiments.runner.table import Table
from experiments.shipped.scores import as_table
from fundus_core.analysis.model_set import ModelSet
from fundus_core.cli.command import run_command

DOCS = Path(__file__).parents[1] / "docs"
PAGES = ("lmbf-net.md", "omsa-fenet.md", "measurements.md", "models.md")
_BLOCK = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def filled(page: str) -> tuple[str, dict[str, bytes]]:
    """The page with every block made anew, and the figures that it shows."""
    figures: dict[str, bytes] = {}

    def block(match: re.Match[str]) -> str:
        if text := {"omsa_disagreements": _omsa_disagreements, "columns": _columns}.get(match[2]):
            return f"{match[1]}{text()}\n{match[3]}"
        if match[2] == "measurements" or match[2].startswith("shipped_"):
            record = json.loads((RESULTS / f"{match[2]}.json").read_bytes())
            return f"{match[1]}{as_table(record['scores']) if 'scores' in record else validation(record)}\n{match[3]}"
        table: Table = import_module(f"experiments.{match[2]}").TABLE
        result = table.published()
        figures.update(result.figures)
        images = "".join(f"\n![{name}](figures/{name})\n" for name in result.figures)
        return f"{match[1]}{result}\n{images}{match[3]}"

    return _BLOCK.sub(block, page), figures


def _columns() -> str:
    """The columns of the shipped models, from the measurements' own declarations."""
    default, every = (ModelSet.open(None, all_columns=flag).columns() for flag in (False, True))
    rows = ([f"`{c.name}`{'' if c in default else ' *'}", c.unit, c.definition] for c in every)
    return markdown_table(["column", "unit", "definition"], rows)


def _omsa_disagreements() -> str:
    also, table = QUOTED["omsa_elsewhere"], QUOTED["omsa_table6"]
    ours, resnet = table["myopia: OMSA-FENet"], table["myopia: resnet50"]
    accuracy, images = ours["accuracy"], also["test_images"]
    return (
        f"- An accuracy of {accuracy} is {accuracy * images:g} of its {images} test images, which is no whole number. "
        f"Of PALM's official 400 it is {accuracy * 400:g}.\n"
        f"- ResNet50's accuracy is given as {resnet['accuracy']} and as {also['resnet50_accuracy']}.\n"
        f"- The accuracy without attention is given as {QUOTED['omsa_table8']['3: both']['accuracy']} and as "
        f"{also['accuracy_without_attention']}.\n"
        "- Its epoch is called slower than ResNet50's, and the two times have a ratio of "
        f"{ours['epoch_seconds'] / resnet['epoch_seconds']:.2f}."
    )


def main() -> None:
    """Bring the manual in line with experiments/results, quoted.toml and the measurements' declarations."""
    from fundus_core.files.atomic import write_bytes

    for name in PAGES:
        page, figures = filled((DOCS / name).read_text("utf-8"))
        write_bytes(DOCS / name, page.encode())
        for file, content in figures.items():
            write_bytes(DOCS / "figures" / file, content)


if __name__ == "__main__":
    run_command(main, "python -m experiments.pages")
