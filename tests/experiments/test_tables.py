import json
import os
import shutil
import subprocess
import sys
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

from experiments import lmbf_table2, lmbf_table3, notebook, omsa_table5, omsa_table6, omsa_table8, pages
from experiments.runner import measures
from experiments.runner import table as tables
from experiments.runner.declaration import Row
from experiments.runner.figures import tsne
from experiments.runner.findings import beats, implied_f1, noise
from experiments.runner.measures import Bench, estimated_hours, omsa_epoch, scores, tsne_places
from experiments.runner.result import QUOTED, Result
from experiments.runner.runs import FOLDERS, Run
from experiments.runner.side_by_side import train_side_by_side
from experiments.runner.table import Table
from fundus_core import load_dataset
from fundus_core.errors import UserError
from fundus_core.metrics.confusion import confusion_scores
from fundus_core.parallel import WORKERS

ROOT = Path(__file__).parents[2]
TABLES = [import_module(f"experiments.{path.stem}").TABLE for path in sorted(ROOT.glob("experiments/*_table*.py"))]


@pytest.fixture
def folders(tmp_path):
    for name in FOLDERS.values():
        (tmp_path / name).mkdir()
    return tmp_path


def estimate(value, reach=0.001):
    return {"value": value, "low": value - reach, "high": value + reach}


def invented(table, values):
    """A result in which every row scores 0.8, but for `values`."""
    rows = {}
    for row in table.rows_at("cpu"):
        value = values.get(row.repeats or row.label, 0.8)
        history = {"step": [100, 200, 300], "validation_f1": [value - 0.02, value - 0.01, value]}
        rows[row.label] = {"f1": estimate(value), "accuracy": estimate(value), "history": history}
        rows[row.label] |= {"repeats": row.repeats} if row.repeats else {}
    return Result(table, {"command": "", "hardware": "", "scale": "cpu", "rows": rows})


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table.name)
def test_quoted_figures_belong_to_a_row_and_a_column(table):
    labels = [row.label for row in table.rows]
    assert len(set(labels)) == len(labels)
    assert set(QUOTED[table.name]) - set(labels) <= {"Wave-Net"}
    assert {cell for row in QUOTED[table.name].values() for cell in row} <= set(table.columns)


@pytest.mark.parametrize("table", [t for t in TABLES if t.result_file.exists()], ids=lambda table: table.name)
def test_published_rows_come_from_the_declared_commands(table, folders):
    rows = table.published().rows
    assert list(rows) == [row.label for row in table.rows_at("cpu")]
    for row in table.rows_at("cpu"):
        if scores in row.measures:
            assert rows[row.label]["command"] == row.run.at("cpu", folders).command


@pytest.mark.parametrize("name", pages.PAGES)
def test_the_docs_show_the_published_results(name):
    page = (pages.DOCS / name).read_text("utf-8")
    made, figures = pages.filled(page)
    assert made == page, "Run: python -m experiments.pages"
    assert all((pages.DOCS / "figures" / file).is_file() for file in figures)


def test_tables_share_runs_and_no_others(folders):
    def names(module):
        return [row.run.at("cpu", folders).name for row in module.TABLE.rows]

    assert len(set(names(omsa_table8)) & set(names(omsa_table6))) == 3  # The three seeds.
    for module in (lmbf_table3, omsa_table5, omsa_table6, omsa_table8):
        assert len(set(names(module))) == len(module.TABLE.rows)


def test_scales(folders):
    run = Run("paddle_omsa", "palm", {"depth": 10}, {"steps": 5})
    assert run.at("cpu", folders).command == (
        "python -m paddle_omsa.train --dataset folder --data ODIR --depth 10 --steps 5 --out MODEL"
    )
    assert run.at("paper", folders).command == (
        "python -m paddle_omsa.train --dataset palm --data PALM --depth 10 --recipe paper --out MODEL"
    )
    assert run.at("quick", None).dataset == "generated"
    for arguments, cause in [
        (("cpu",), "needs --data"),
        (("cpu", folders / "HRF"), "no subfolder DRIVE"),
        (("large",), "Choose from"),
        (("quick", None, folders, True), "Add --scale cpu"),
    ]:
        with pytest.raises(UserError, match=cause):
            lmbf_table3.TABLE.run(*arguments)


@pytest.mark.paddle
def test_a_table_trains_and_scores_each_run_once(tmp_path, capsys):
    run = Run("paddle_omsa", "palm")
    table = Table("omsa_table5", "Twice the same.", [Row("a", run), Row("b", run)], ["accuracy", "steps"])
    first = table.run(out=tmp_path)
    assert capsys.readouterr().err.count("Wrote metrics.json") == 1
    assert str(table.run(out=tmp_path)) == str(first) and "| b | 0." in str(first)
    assert "Wrote metrics.json" not in capsys.readouterr().err
    stored = json.loads((tmp_path / "omsa_table5-quick/result.json").read_text())
    assert (stored["rows"]["a"]["seed"], stored["rows"]["a"]["input"]) == (42, 32) and str(tmp_path) not in str(stored)


@pytest.mark.paddle
def test_the_t_sne_figure_outlives_its_model(tmp_path):
    bench, run = Bench("quick", tmp_path, False), Run("paddle_omsa", "palm").at("quick", None)
    scores(bench, run)
    cells = tsne_places(bench, run)
    shutil.rmtree(bench.model(run))
    assert tsne_places(bench, run) == cells
    drawn = [len(dots.get_offsets()) for dots in tsne({"a": cells}, "a").axes[0].collections]
    labels = [sample.class_index for sample in load_dataset("generated", None).test]
    assert sorted(drawn) == sorted(np.bincount(labels))


@pytest.mark.skipif(WORKERS < 2, reason="needs two cores")
@pytest.mark.paddle
def test_runs_side_by_side_leave_nothing_for_their_rows_to_do(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    bench, cores = Bench("cpu", tmp_path, False), os.sched_getaffinity(0)
    good, bad = (Run("paddle_omsa", "palm").at("quick", None).varied(size=size) for size in (32, 33))
    train_side_by_side(bench, [good, bad])
    assert capsys.readouterr().err.splitlines()[1:] == [f"Finished {good.name}.", f"Could not finish {bad.name}."]
    assert scores(bench, good)["steps"] == 2 and os.sched_getaffinity(0) == cores
    messages = capsys.readouterr().err
    assert "Nothing was trained" in messages and "metrics.json" not in messages
    with pytest.raises(UserError, match="multiple of 32"):
        scores(bench, bad)


@pytest.mark.parametrize("scale", ["cpu", "paper"])
def test_a_long_scale_says_how_long_it_will_take_first(folders, monkeypatch, capsys, scale):
    def stop(run, out, export):
        raise KeyboardInterrupt

    monkeypatch.setattr(tables, "estimated_hours", lambda run: 1.5)
    monkeypatch.setattr(Run, "train", stop)
    monkeypatch.setattr(tables, "train_side_by_side", lambda bench, runs: None)
    with pytest.raises(KeyboardInterrupt):
        omsa_table8.TABLE.run(scale, folders, folders / "runs")
    assert "about 12.0 hours" in capsys.readouterr().err


@pytest.mark.paddle
def test_the_estimate_comes_from_a_silent_trial(capsys):
    assert 0.05 < 3600 * estimated_hours(Run("paddle_omsa", "palm").at("quick", None).varied(steps=40)) < 600
    assert not capsys.readouterr().err


def test_an_epoch_counts_its_last_short_batch(monkeypatch, tmp_path):
    folder = SimpleNamespace(card=SimpleNamespace(trained_on=range(344), recipe={"batch": 16}))
    monkeypatch.setattr(measures, "_trial", lambda run, steps: nullcontext((folder, 2.0)))
    assert omsa_epoch(Bench("cpu", tmp_path, False), Run("paddle_omsa", "palm")) == {"epoch_seconds": 44}


def test_verdicts():
    rows = {name: {"f1": estimate(value)} for name, value in {"a": 0.80, "b": 0.81, "c": 0.9}.items()}
    rows["a again"] = {"f1": estimate(0.82), "repeats": "a"}
    assert noise(rows, "a", "f1") == pytest.approx(0.02) and noise(rows, "b", "f1") == pytest.approx(0.001)
    assert "held: +0.090 in f1 against 'b'" in beats("it helps", rows, "c", "ab", "f1", 0.02)
    assert "failed: -0.090" in beats("it helps", rows, "b", "ac", "f1", 0.02)
    assert "within noise" in beats("it helps", rows, "b", "a", "f1", 0.02)


@pytest.mark.parametrize(
    ("module", "values", "verdicts"),
    [
        (lmbf_table3, {lmbf_table3.FULL: 0.85}, ["helps held", "help is within noise", "BiO-Net held"]),
        (lmbf_table3, {lmbf_table3.PATCHES_128: 0.85}, ["helps failed", "help held", "BiO-Net failed"]),
        (omsa_table5, {"10 heads, depth 14": 0.9}, ["is best failed"]),
        (omsa_table6, {"myopia: OMSA-FENet": 0.9}, ["myopia held", "CIFAR-10 is within noise"]),
        (omsa_table8, {"3: both": 0.5}, ["best is within noise", "accuracy, held"]),
        (omsa_table8, {"OMSA-FENet": 0.85}, ["best held", "accuracy, failed"]),
    ],
)
def test_the_papers_claims_follow_the_rows(module, values, verdicts):
    for note, verdict in zip(invented(module.TABLE, values).notes[1:], verdicts, strict=True):
        assert verdict in note


def test_a_row_beyond_the_budget_says_so():
    assert "| myopia: resnext29 | not run |" in str(invented(omsa_table6.TABLE, {}))
    assert "myopia: resnext29" in [row.label for row in omsa_table6.TABLE.rows_at("paper")]


def test_implied_f1_is_the_pooled_f1():
    for counts in np.random.default_rng(0).integers(1, 10_000, (20, 4)):
        known, share = confusion_scores(counts), counts[[0, 2]].sum() / counts.sum()
        assert implied_f1(known["sensitivity"], known["specificity"], share) == pytest.approx(known["f1"])


def test_table_2_counts_the_papers_patches(data, tmp_path):
    rows = [row for row in lmbf_table2.TABLE.rows if row.label in ("CHASE_DB1", "IDRiD, soft exudates")]
    data("CHASE_DB1")
    found = Table("lmbf_table2", "", rows, []).run("cpu", data("IDRiD").parent, tmp_path).rows
    assert [(row["patches"], row["selected"]) for row in found.values()] == [(1280, 1280), (4576, 213)]


@pytest.mark.parametrize(("gpus", "first"), [([], "lmbf-omsa[paddle]"), (["T4"], "paddlepaddle-gpu>=3.3")])
def test_only_colab_installs_paddle(monkeypatch, gpus, first):
    calls = []
    monkeypatch.setattr(subprocess, "run", lambda command, check: calls.append(command[4]))
    monkeypatch.setattr(notebook, "find_spec", lambda name: None)
    monkeypatch.setattr(notebook, "gpus", lambda: gpus)
    assert notebook.set_up(paddle=True) == Path() and not calls
    monkeypatch.setitem(sys.modules, "google.colab", ModuleType("colab"))
    assert notebook.set_up() == notebook.DRIVE_HOME and not calls
    notebook.set_up(paddle=True)
    assert calls[0] == first and ("lmbf-omsa[paddle]" in calls) != bool(gpus)
