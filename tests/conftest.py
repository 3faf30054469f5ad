import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import skimage.data
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from fundus_core.cli.command import exit_status
from fundus_core.cli.fundus import app
from fundus_core.datasets.generated import draw_fundus
from fundus_core.imaging.preprocessing import resize
from fundus_core.imaging.settings import Preprocessing
from fundus_core.models.card import Card
from fundus_core.models.folder import ModelFolder, write_arrays

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def data():
    """The folder of a real data set below $FUNDUS_DATA, or a skip."""

    def folder(name):
        path = Path(os.environ.get("FUNDUS_DATA", ROOT / "data")) / name
        if not path.is_dir():
            pytest.skip(f"{name} is not in $FUNDUS_DATA")
        return path

    return folder


@pytest.fixture(scope="session")
def retina():
    return resize(skimage.data.retina(), (400, 400))


@pytest.fixture(scope="session")
def save():
    def write(path, pixels, **options):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path, **options)
        return path

    return write


@pytest.fixture
def fundus(capsys):
    """Run the command in this process: (exit status, standard output, standard error)."""

    def run(*arguments):
        status = exit_status(app, "fundus", [str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def python():
    """Run a new interpreter, to its end or, with wait=False, in the background."""

    def run(*arguments, wait=True, cwd=None, **variables):
        command = [sys.executable, *map(str, arguments)]
        options = {"env": os.environ | {"PYTHONPATH": str(ROOT)} | variables, "cwd": cwd, "text": True}
        if wait:
            return subprocess.run(command, capture_output=True, timeout=400, **options)
        # Tests that run in a shell's background would pass on its deafness to Ctrl-C.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)

    return run


@pytest.fixture(scope="session")
def toy_model():
    """A model folder whose network is one 1×1 convolution: it finds what is dark in the green channel."""

    def make(path, classes=("vessels",), task=None, bias=-3.0, size=128):
        task = task or (classes[0] if len(classes) == 1 else "lesions")
        classifies, channels = task == "classification", max(len(classes), 2)
        activation = "softmax" if classifies or len(classes) == 1 else "sigmoid"
        kernel = np.zeros((3, channels), np.float32)
        offsets = np.zeros(channels, np.float32)
        kernel[1, 1:], offsets[1:] = -4, bias
        nodes = [
            helper.make_node("MatMul", ["image", "kernel"], ["a"]),
            helper.make_node("Add", ["a", "offsets"], ["b"]),
        ]
        if classifies:
            nodes.append(helper.make_node("ReduceMean", ["b"], ["c"], axes=[1, 2], keepdims=0))
        nodes.append(helper.make_node(activation.capitalize(), [nodes[-1].output[0]], ["p"]))
        graph = helper.make_graph(
            nodes,
            "toy",
            [helper.make_tensor_value_info("image", TensorProto.FLOAT, [None, None, None, 3])],
            [helper.make_tensor_value_info("p", TensorProto.FLOAT, None)],
            [numpy_helper.from_array(kernel, "kernel"), numpy_helper.from_array(offsets, "offsets")],
        )
        card = Card(
            package="paddle_omsa" if classifies else "keras_lmbf",
            task=task,
            classes=tuple(classes),
            activation=activation,
            preprocessing=Preprocessing("fov_box" if classifies else "fov", (size, size), "local"),
            tile=None if classifies else 256,
            thresholds=dict.fromkeys(classes, 0.5),
            preset={"name": "toy"},
            recipe={"name": "none"},
            splits={"generated": "fixed"},
            data_fingerprint="",
            init=None,
            seed=0,
            budget={"steps": 1},
        )
        write_arrays(path / "weights.npz", {"kernel": kernel, "offsets": offsets})
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path / "model.onnx")
        hashes = ModelFolder(path, card).export_hashes((path / "model.onnx").read_bytes())
        replace(card, export_hashes=hashes).write(path / "card.json")
        return path

    return make


@pytest.fixture
def model(tmp_path, toy_model):
    return toy_model(tmp_path / "toy")


@pytest.fixture
def clinic(tmp_path, save, retina):
    for i in range(4):
        save(tmp_path / f"clinic/{i}.png", np.rot90(retina, i))
    return tmp_path / "clinic"


@pytest.fixture
def analyze(fundus, model, tmp_path):
    return lambda *arguments, out=tmp_path / "out": fundus("analyze", *arguments, "--out", out, "--model", model)


@pytest.fixture
def own_folder(tmp_path, save):
    """A user's folder of drawn eyes, as a trainer's flags. `labels` turns an eye's masks into files by subfolder."""

    def make(labels=lambda masks: {"labels": masks["vessels"]}, images=10):
        root = tmp_path / "own"
        for i in range(images):
            picture, masks = draw_fundus(100 + i)
            save(root / f"images/{i}.png", picture)
            for folder, mask in labels(masks).items():
                save(root / folder / f"{i}.png", mask)
        return {"dataset": "folder", "data": root, "size": 128}

    return make
