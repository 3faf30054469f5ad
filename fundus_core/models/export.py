"""Writing `model.onnx`, and refusing one that disagrees with its framework."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from fundus_core.console import say
from fundus_core.datasets.generated import draw_fundus
from fundus_core.errors import RunFailed
from fundus_core.files.atomic import replacing
from fundus_core.imaging.preprocessing import prepare
from fundus_core.imaging.tiling import Network
from fundus_core.models.folder import CARD, EXPORT, ModelFolder
from fundus_core.targets import VESSELS

TOLERANCE = 1e-4


def export_checked(folder: ModelFolder, network: Network, convert: Callable[[Path], None]) -> float:
    """Keep what `convert` writes only if the runtime gives `network`'s probabilities. Returns their difference."""
    from fundus_core.models.runtime import OnnxNetwork

    card = folder.card
    pictures = [draw_fundus(seed, 256, myopic=bool(seed)) for seed in range(2)]
    inputs = np.stack([prepare(image, card.preprocessing, vessels=masks[VESSELS])[0] for image, masks in pictures])
    # Two shapes, since a converter can freeze a size that should stay free.
    batches = [inputs, inputs[:1]] if card.classifies else [inputs[:, 32:128, 32:96], inputs[:1, :128, :128]]
    with replacing(folder.path / EXPORT) as partial:
        try:
            convert(partial)
            exported = OnnxNetwork(partial.read_bytes())
            difference = float(np.max([np.abs(exported(batch) - network(batch)).max() for batch in batches]))
        except Exception as error:  # Converters raise nearly anything.
            raise RunFailed(f"The export failed: {' '.join(str(error).split())[:300]}") from error
        if not difference <= TOLERANCE:
            raise RunFailed(f"The export's probabilities are off by {difference:.1e}, more than {TOLERANCE:.0e}.")
        replace(card, export_hashes=folder.export_hashes(partial.read_bytes())).write(folder.path / CARD)
    say(f"Wrote {folder.path / EXPORT}. Its probabilities are within {difference:.0e} of the framework's.")
    return difference


def export_in_own_process(folder: ModelFolder) -> None:
    """A converter that crashes or is missing must not cost a trained model."""
    module = f"{folder.card.package}.export"
    result = subprocess.run(
        [sys.executable, "-m", module, str(folder.path.resolve())], capture_output=True, text=True, errors="replace"
    )
    if result.returncode:
        cause = (result.stderr.strip().splitlines() or [f"The export ended with status {result.returncode}."])[-1]
        say(f"{cause}\nThe model is saved, and runs in its framework. Try again with: python -m {module} {folder.path}")
