from dataclasses import replace

import cv2
import numpy as np
import pytest

import fundus_core
from fundus_core.models.folder import ModelFolder
from fundus_core.targets import LESIONS


@pytest.mark.parametrize(
    ("least_evidence", "axes", "cleared"),
    [(0.5, (40, 40), True), (0, (40, 40), False), (0.5, (90, 10), False)],
    ids=["a disc", "a card without the clean-up", "a streak"],
)
def test_no_lesion_is_marked_on_the_disc(tmp_path, toy_model, retina, least_evidence, axes, cleared):
    folder = toy_model(tmp_path / "toy", LESIONS, bias=0)
    replace(ModelFolder.open(folder).card, least_evidence=least_evidence).write(folder / "card.json")
    height, width = retina.shape[:2]
    disc = cv2.ellipse(np.zeros((height, width), np.uint8), (width // 2, height // 2), axes, 0, 0, 360, 255, -1)
    plain = fundus_core.analyze(retina, folder, fundus_check=False).masks["haemorrhages"]
    given = {"optic_disc": disc, "soft_exudates": disc}
    masks = fundus_core.analyze(retina, folder, fundus_check=False, masks=given).masks
    assert plain[disc > 0].any()
    assert np.array_equal(masks["haemorrhages"], plain & (disc == 0) if cleared else plain)
    assert np.array_equal(masks["soft_exudates"], disc > 0)
