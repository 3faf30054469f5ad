"""What release 32f03d7 wrote still opens. Never regenerate the folders beside this file."""

import json
import lzma
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import skimage.data

from fundus_core import analyze
from fundus_core.datasets.generated import draw_fundus
from fundus_core.errors import UserError
from fundus_core.files.hashes import content_hash
from fundus_core.imaging.preprocessing import prepare
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Predictor
from keras_lmbf.learner import KerasNetwork, load_model
from keras_lmbf.presets import PRESETS
from keras_lmbf.train import train

STORED = Path(__file__).parent
FLAGS = {"dataset": "generated", "preset": "fast", "batch": 4, "patch": 32, "steps": 60, "export": False}


@pytest.fixture
def unfinished(tmp_path):
    """A run of FLAGS with Adam, stopped after 57 steps."""
    run = shutil.copytree(STORED / "keras_unfinished", tmp_path / "run", ignore=shutil.ignore_patterns("*.xz"))
    (run / "checkpoint.npz").write_bytes(lzma.decompress((STORED / "keras_unfinished/checkpoint.npz.xz").read_bytes()))
    return run


def test_a_run_resumes_with_the_recipe_that_it_began_with(unfinished, capsys):
    with pytest.raises(UserError, match=r"different run \(other recipe\)"):
        train(out=unfinished, **FLAGS | {"batch": 6})
    card = train(out=unfinished, **FLAGS).card
    assert "Resuming at step 57" in capsys.readouterr().err
    assert (card.steps, card.recipe["optimiser"], card.recipe["learning_rate"]) == (60, "adam", 5e-3)
    assert card.validation["f1"] > 0.62  # Its one earlier validation was 0.59.
    train(out=unfinished, **FLAGS)
    assert "Nothing was trained" in capsys.readouterr().err


def test_a_run_resumes_with_the_shape_that_it_began_with(unfinished, capsys, monkeypatch):
    monkeypatch.setitem(PRESETS, "fast", replace(PRESETS["fast"], widths=(12, 24)))
    with pytest.raises(UserError, match=r"different run \(other preset\)"):
        train(out=unfinished, **FLAGS | {"preset": "paper"})
    assert list(train(out=unfinished, **FLAGS).card.preset["widths"]) == [8, 16]
    assert "Resuming at step 57" in capsys.readouterr().err


def test_a_run_resumes_although_its_starting_model_is_no_longer_shipped(unfinished, capsys):
    card, gone = unfinished / "unfinished.json", content_hash(STORED / "keras_finished/weights.npz")
    card.write_text(json.dumps(json.loads(card.read_text()) | {"init": gone}))
    assert train(out=unfinished, init="vessels", **FLAGS | {"preset": None}).card.init == gone
    assert "Resuming at step 57" in capsys.readouterr().err


def test_a_keras_model_gives_what_it_gave(retina):
    folder = ModelFolder.open(STORED / "keras_finished")
    measured = analyze(skimage.data.retina(), folder.path).measurements
    assert measured["vessel_density_percent_of_fov"] == pytest.approx(16.719, abs=0.01)
    inputs = prepare(retina, folder.card.preprocessing)[0][None, 200:328, 100:228]
    exported = Predictor.from_export(folder).network(inputs)
    np.testing.assert_allclose(KerasNetwork(load_model(folder.path))(inputs), exported, atol=1e-4)


@pytest.mark.parametrize(("myopic", "probability"), [(False, 0.01984), (True, 0.97688)])
def test_a_paddle_model_gives_what_it_gave(myopic, probability):
    folder, picture = ModelFolder.open(STORED / "paddle_finished"), draw_fundus(0, myopic=myopic)[0]
    measured = analyze(picture, folder.path, fundus_check=False).measurements
    assert measured["paddle_finished_probability"] == pytest.approx(probability, abs=1e-3)
    network = pytest.importorskip("paddle_omsa.network")
    in_paddle = network.PaddleNetwork(network.load_model(folder.path))
    assert in_paddle(prepare(picture, folder.card.preprocessing)[0][None])[0, 1] == pytest.approx(probability, abs=1e-3)
