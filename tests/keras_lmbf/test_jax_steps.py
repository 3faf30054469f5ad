import pytest

pytest.importorskip("jax")

# Keras takes its backend at import, so this needs an interpreter of its own.
PROGRAM = """
from dataclasses import asdict, replace
import numpy as np
from fundus_core.training.interfaces import Batch
from keras_lmbf.learner import KerasLearner
from keras_lmbf.presets import Preset
from keras_lmbf.train import Arguments, plan_for

card = replace(plan_for(Arguments()).card, preset=asdict(Preset(widths=(8,), kernels=(3,), fmab=False, passes=1)))
inputs = np.random.default_rng(0).normal(size=(2, 16, 16, 3)).astype(np.float32)
targets = (inputs[..., :1] > 0).astype(np.float32)
batch, rates = Batch(inputs, targets, np.ones_like(targets)), (1e-3, 1e-2, 3e-3, 1e-3)

plain, ours = KerasLearner(card), KerasLearner(card)
start, expected = (ours.weights(), ours.optimiser_state()), []
for rate in rates:
    plain.model.optimizer.learning_rate = rate
    expected.append(float(plain.model.train_on_batch(inputs, targets)))
for _ in range(2):
    np.testing.assert_allclose([ours.train_on_batch(batch, rate) for rate in rates], expected, rtol=1e-3)
    np.testing.assert_allclose(ours.predict(inputs), plain.predict(inputs), atol=1e-3)
    ours.train_on_batch(batch, 1)
    ours.set_weights(start[0])
    ours.set_optimiser_state(start[1])
"""


def test_steps_on_jax_are_those_of_keras_and_go_on_from_restored_weights(python):
    result = python("-c", PROGRAM, KERAS_BACKEND="jax")
    assert result.returncode == 0, result.stderr
