"""Both frameworks read their settings when first imported, which may be for a docstring's example."""

import importlib.util

from keras_lmbf.tuning import start_keras
from paddle_omsa.tuning import start_paddle

start_keras()
if importlib.util.find_spec("paddle"):
    start_paddle()
else:
    collect_ignore = ["paddle_omsa/model.py", "tests/paddle_omsa"]
