import json
from dataclasses import replace

import numpy as np
import onnx
import pytest

from fundus_core import analyze
from fundus_core.errors import RunFailed, UserError
from fundus_core.models.export import export_checked
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Predictor
from fundus_core.models.runtime import OnnxNetwork, has_bfloat16
from fundus_core.parallel import map_ahead


@pytest.mark.parametrize("name", ["model.onnx", "weights.npz"])
def test_a_swapped_export_is_refused(tmp_path, toy_model, name):
    folder, other = ModelFolder.open(toy_model(tmp_path / "a")), toy_model(tmp_path / "b", bias=-2)
    folder.read_export()
    (folder.path / name).write_bytes((other / name).read_bytes())
    with pytest.raises(UserError, match="damaged or from another model"):
        folder.read_export()


def test_an_export_cannot_load_other_files(tmp_path, toy_model, monkeypatch):
    monkeypatch.chdir(toy_model(tmp_path))
    onnx.save(onnx.load("model.onnx"), "model.onnx", save_as_external_data=True, location="data", size_threshold=0)
    with pytest.raises(UserError, match="refers to other files"):
        OnnxNetwork((tmp_path / "model.onnx").read_bytes())


def test_threads_may_mix_shapes_whose_memory_is_released_in_between():
    network, rng = OnnxNetwork(ModelFolder.open("disc").read_export(), 3), np.random.default_rng(0)
    inputs = [rng.normal(size=(1, side, 64, 3)).astype(np.float32) for side in (64, 96, 128)]
    expected, order = list(map(network, inputs)), rng.integers(3, size=60)
    for i, found in zip(order, map_ahead(network, [inputs[i] for i in order], 3), strict=True):
        np.testing.assert_array_equal(found, expected[i])


def test_only_a_card_that_says_so_runs_in_bfloat16(retina):
    folder = ModelFolder.open("disc")
    exact, quick = (
        Predictor.open(replace(folder, card=replace(folder.card, runs_in_bfloat16=flag))).segment(retina).output
        for flag in (False, True)
    )
    assert np.array_equal(exact, Predictor.open(folder).segment(retina).output)
    assert (0 < np.abs(quick - exact).max() < 0.2) if has_bfloat16() else np.array_equal(quick, exact)


def test_an_export_that_disagrees_is_not_kept(tmp_path, toy_model):
    folder, other = ModelFolder.open(toy_model(tmp_path / "a")), toy_model(tmp_path / "b", bias=-2.99) / "model.onnx"
    network, before = OnnxNetwork(folder.read_export()), folder.fingerprint()
    with pytest.raises(RunFailed, match="off by"):
        export_checked(folder, network, lambda path: path.write_bytes(other.read_bytes()))
    assert folder.fingerprint() == before


@pytest.mark.parametrize(
    ("change", "message"), [({"format_version": 99}, "newer"), ({"classes": 3}, r"damaged \(classes")]
)
def test_cards_that_cannot_be_read(tmp_path, toy_model, change, message):
    card = toy_model(tmp_path) / "card.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(UserError, match=message):
        ModelFolder.open(tmp_path)


def test_pickled_weights_are_not_loaded(tmp_path, toy_model):
    np.savez(toy_model(tmp_path) / "weights.npz", w=np.array([{}], object))
    with pytest.raises(UserError, match="damaged"):
        ModelFolder.open(tmp_path).weights()


def test_a_card_cannot_name_a_structure_like_a_path(tmp_path, toy_model, retina):
    with pytest.raises(UserError, match="cannot name a structure"):
        analyze(retina, toy_model(tmp_path, ["../elsewhere"]))
