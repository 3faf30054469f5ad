"""Both frameworks read their settings when first imported, which may be for a docstring's example."""

import importlib.util

import pytest

from keras_lmbf.tuning import start_keras
from paddle_omsa.tuning import start_paddle

PADDLE_PATHS = ["paddle_omsa/model.py", "tests/paddle_omsa"]

start_keras()
if HAS_PADDLE := bool(importlib.util.find_spec("paddle")):
    start_paddle()
else:
    collect_ignore = PADDLE_PATHS


def pytest_itemcollected(item):
    if item.nodeid.startswith(tuple(PADDLE_PATHS)):
        item.add_marker("paddle")
    if item.get_closest_marker("paddle") and not HAS_PADDLE:
        item.add_marker(pytest.mark.skip("needs Paddle"))
