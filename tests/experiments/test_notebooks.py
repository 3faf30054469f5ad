from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_every_table_has_a_notebook_and_all_have_one_set_up_and_no_outputs():
    assert {path.stem for path in ROOT.glob("experiments/*_table*.py")} < {path.stem for path in NOTEBOOKS}
    notebooks = [code_cells(nbformat.read(path, 4)) for path in NOTEBOOKS]
    assert len({cells[0].source.replace("paddle=True", "") for cells in notebooks}) == 1
    assert not any(cell.outputs for cells in notebooks for cell in cells)


@pytest.mark.notebook
@pytest.mark.parametrize(
    "path", [pytest.param(p, id=p.stem, marks=[pytest.mark.paddle] * p.stem.startswith("omsa")) for p in NOTEBOOKS]
)
def test_it_runs_and_shows_its_result(path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    home = tmp_path_factory.getbasetemp() / "notebooks"  # One for all, so that tables share their runs.
    home.mkdir(exist_ok=True)
    notebook = nbformat.read(path, 4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": str(home)}}).execute()
    shown = code_cells(notebook)[-1].outputs[-1]["data"]
    if "_table" in path.stem:
        assert "quoted" in shown["text/html"] and "mean nothing" in shown["text/html"]
        assert ("<img" in shown["text/html"]) == (path.stem != "lmbf_table2")
    else:
        assert "image/png" in shown or "myopia_probability" in shown["text/html"]
