from experiments.shipped.voted_kinds import VotedKind
from fundus_core import load_dataset
from fundus_core.models.folder import ModelFolder
from fundus_core.models.prediction import Predictor


def test_model_labelled_kinds_divide_the_drawn_vessels_and_add_none(data):
    sample = load_dataset("stare", data("STARE"), structures=["vessels"]).train[1]
    photograph, drawn, teacher = sample.open(), sample.labels["vessels"], Predictor.open(ModelFolder.open("vessels"))
    arteries, veins = (VotedKind(teacher, name, drawn).truth(photograph) for name in ("arteries", "veins"))
    vessels = drawn.truth(photograph).mask
    assert not ((arteries.mask | veins.mask | arteries.unsure) & ~vessels).any()
    assert (arteries.mask ^ veins.mask)[vessels].mean() > 0.98
    assert 0.25 < arteries.mask[vessels].mean() < 0.6
    assert 0 < arteries.unsure[vessels].mean() < 0.3
