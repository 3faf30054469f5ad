"""The benchmark's parts. No test here asserts a time."""

import math
from pathlib import Path

import pytest

from experiments.speed.__main__ import as_markdown, time_feature
from experiments.speed.features import OUT, Feature, Work, features
from experiments.speed.floors import Floor, operations
from experiments.speed.inputs import Inputs
from experiments.speed.interfaces import on_command_line
from fundus_core.models.folder import ModelFolder
from keras_lmbf.learner import load_model


def test_operations_of_a_matrix_product(toy_model, tmp_path):
    assert operations(ModelFolder.open(toy_model(tmp_path)), (5, 8, 8, 3)) == 2 * (5 * 8 * 8) * 3 * 2


def test_operations_of_a_network_agree_with_its_keras_layers():
    import keras

    network = load_model("disc")
    sized = keras.models.clone_model(network, input_tensors=keras.Input((64, 96, 3)))
    expected = sum(
        math.prod(layer.kernel.shape) * math.prod((layer.input if "up" in layer.name else layer.output).shape[1:3])
        for layer in sized.layers
        if hasattr(layer, "kernel")
    )
    assert operations(ModelFolder.open("disc"), (1, 64, 96, 3)) == 2 * expected


def test_every_interface_does_the_work_in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (tmp_path / "mark.py").write_text("import sys\nopen(sys.argv[1], 'x')")

    def work(size):
        return Work(Floor(imports="json"), ["mark", f"{OUT}/{size}"], f"Path('{OUT}/{size}').touch()")

    rows = list(time_feature(Feature("marking", work, 2, "from pathlib import Path"), 1e9, tmp_path))
    assert [as_markdown(row).count("×") for row in rows] == [3, 3]
    assert sorted(path.name for path in tmp_path.glob("*/2*")) == ["2"] * 5 + ["20"] * 3


def test_a_failed_command_is_no_timing():
    with pytest.raises(RuntimeError, match="No module named"):
        on_command_line(["-m", "no_such_module"])


def test_the_features_run_on_real_photographs(data, tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    by_name = {feature.name: feature for feature in features(Inputs(data("CHASE_DB1").parent, tmp_path))}
    for name in (
        "load DRIVE",
        "evaluate vessels",
        "score masks",
        "measure vessels",
        "analyze: disc",
        "analyze: own masks, calibres",
    ):
        work = by_name[name].work(2)
        exec(f"{by_name[name].set_up}\n{work.code.replace(OUT, str(tmp_path / name))}", {})
        assert work.floor.files and work.floor.seconds(1e9) > 0
    assert (tmp_path / "evaluate vessels/metrics.json").exists() and (tmp_path / "analyze: disc/report.html").exists()
