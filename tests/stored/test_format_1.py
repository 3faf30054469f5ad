"""What was stored in format version 1 still opens. Never regenerate the folders beside this file."""

import json
import lzma
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import skimage.data

from fundus_core import analyze, analyze_files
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
    crop = skimage.data.retina()[300:1100, 300:1100]  # Without a rim, so that finding the FOV plays no part.
    assert analyze(crop, folder.path).masks["vessels"].mean() == pytest.approx(0.11917, abs=1e-4)
    inputs = prepare(retina, folder.card.preprocessing)[0][None, 200:328, 100:228]
    exported = Predictor.open(folder).network(inputs)
    np.testing.assert_allclose(KerasNetwork(load_model(folder.path))(inputs), exported, atol=1e-4)


@pytest.mark.parametrize(("myopic", "probability"), [(False, 0.10156), (True, 0.98114)])
@pytest.mark.paddle
def test_a_paddle_model_gives_what_it_gave(myopic, probability):
    folder, picture = ModelFolder.open(STORED / "paddle_finished"), draw_fundus(0, myopic=myopic)[0][22:106, 22:106]
    measured = analyze(picture, folder.path, fundus_check=False).measurements
    assert measured["paddle_finished_probability"] == pytest.approx(probability, abs=1e-3)
    from paddle_omsa import network

    in_paddle = network.PaddleNetwork(network.load_model(folder.path))
    assert in_paddle(prepare(picture, folder.card.preprocessing)[0][None])[0, 1] == pytest.approx(probability, abs=1e-3)


def test_a_result_folder_is_kept_whole_and_a_mask_corrected_in_it_stays(tmp_path, save):
    out = shutil.copytree(STORED / "results", tmp_path / "out")
    photographs = (out / "photographs").rename(tmp_path / "photographs")
    corrected = save(out / "vessels/b.png.png", np.eye(128, dtype=bool)).read_bytes()
    assert analyze_files(photographs, out, STORED / "keras_finished", fundus_check=False).ok == 2
    assert (out / "vessels/b.png.png").read_bytes() == corrected
    for old, new in [
        ("results.csv", "results-earlier-1.csv"),
        ("vessels/a.png.png", "results-earlier-1/vessels/a.png.png"),
    ]:
        assert (out / new).read_bytes() == (STORED / "results" / old).read_bytes()
