import cv2
import numpy as np
import pytest
import skimage.data
from scipy.special import logit

from fundus_core import analyze, read_image
from fundus_core.errors import UserError
from fundus_core.evaluation.setup import EvaluationSetup
from fundus_core.imaging.fov_detection import detect_fov
from fundus_core.imaging.preprocessing import prepare
from fundus_core.models.folder import SHIPPED, ModelFolder, shipped_models
from fundus_core.models.prediction import Predictor
from keras_lmbf import train
from keras_lmbf.learner import KerasNetwork, load_model


def test_they_fit_the_package():
    assert shipped_models() == ["disc", "lesions", "myopia", "quality", "vessels"]
    assert sum(path.stat().st_size for path in SHIPPED.glob("*/*")) < 25e6


def test_their_outputs_on_the_built_in_photograph():
    pinned = {
        "crae_px": 18.38,
        "crve_px": 23.7,
        "vessel_density_percent_of_fov": 13.39,
        "vessel_mean_width_percent_of_fov_diameter": 0.5252,
        "microaneurysms_count": 1,
        "haemorrhages_area_percent_of_fov": 0.0,
        "hard_exudates_area_percent_of_fov": 0.0,
        "soft_exudates_count": 0,
        "optic_disc_centre_x_px": 216.42,
        "optic_disc_centre_y_px": 648.64,
        "optic_disc_diameter_percent_of_fov_diameter": 13.97,
        "fovea_x_px": 704.68,
        "fovea_y_px": 701.83,
        "myopia_probability": 0.0001,
        "quality_score": 0.9647,
    }
    measured = analyze(skimage.data.retina()).measurements
    assert {name: measured[name] for name in pinned} == pytest.approx(pinned, rel=0.005, abs=0.001)


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=[pytest.mark.paddle] * ModelFolder.open(n).card.classifies) for n in shipped_models()],
)
def test_weights_and_export_agree(name, retina):
    folder = ModelFolder.open(name)
    inputs = prepare(retina, folder.card.preprocessing)[0][None]
    if folder.card.classifies:
        from paddle_omsa import network as paddle

        network = paddle.PaddleNetwork(paddle.load_model(name))
    else:
        network, inputs = KerasNetwork(load_model(name)), inputs[:, 96:224, :128]
    np.testing.assert_allclose(network(inputs), Predictor.open(folder).network(inputs), atol=1e-4)


def test_fine_tuning_keeps_the_network_and_its_scale(tmp_path):
    start = ModelFolder.open("disc").card
    card = train.train(out=tmp_path, init="disc", steps=2, batch=2, export=False).card
    assert (card.preset, card.preprocessing) == (start.preset, start.preprocessing)
    assert card.task == "optic_disc"  # The generated images have no fovea.
    assert set(card.trained_on) > set(start.trained_on) and card.misled_by_myopia


def test_fine_tuning_keeps_the_lesions_clean_up(data, tmp_path):
    start = ModelFolder.open("lesions").card
    card = train.plan_for(train.Arguments("idrid", data("IDRiD"), tmp_path, init="lesions")).card
    assert card.evidence_groups == start.evidence_groups != () and card.least_evidence == start.least_evidence > 0


@pytest.mark.paddle
def test_myopia_fine_tunes(tmp_path):
    from paddle_omsa.train import train as train_classifier

    tuned = train_classifier(out=tmp_path, init="myopia", steps=2, batch=2, export=False)
    name, before = max(ModelFolder.open("myopia").weights().items(), key=lambda item: item[1].size)
    assert np.abs(tuned.weights()[name] - before).max() < 0.01
    assert tuned.card.validation["loss"] <= tuned.card.starting_validation["loss"]


@pytest.mark.parametrize(
    ("name", "pinned"), [("H0001", 3.51e-5), ("N0001", 5.33e-5), ("P0001", 0.977), ("V0067", 0.986)]
)
def test_myopia_takes_palm_photographs_whole_or_cropped_like_odirs(data, name, pinned):
    whole = read_image(data("PALM") / "images" / f"{name}.jpg")
    cropped = cv2.resize(whole[detect_fov(whole).box.slices], (512, 512), interpolation=cv2.INTER_AREA)
    results = analyze([whole, cropped], "myopia", fundus_check=False)
    first, second = (result.measurements["myopia_probability"] for result in results)
    assert logit(first) == pytest.approx(logit(pinned), abs=0.1) and abs(first - second) < 0.02


def test_a_myopic_eye_gets_no_figures_from_the_models_that_its_atrophy_misleads(data):
    myopic, normal = (data("PALM") / "images" / f"{name}.jpg" for name in ("P0001", "N0001"))
    columns = ("optic_disc_diameter_px", "fovea_x_px", "hard_exudates_count", "haemorrhages_count")
    doubted, trusted = analyze([myopic, normal], ["disc", "lesions"])
    assert doubted.status == "ok" and "myopia is likely" in doubted.message and doubted.masks["optic_disc"].any()
    assert [doubted.measurements[name] for name in columns] == [None] * 4 and not doubted.drawing.circles
    assert None not in [trusted.measurements[name] for name in columns]

    own = cv2.circle(np.zeros(doubted.eye.photograph.shape[:2], np.uint8), (700, 700), 100, 255, -1)
    measured = analyze(myopic, ["disc", "lesions"], masks={"optic_disc": own}).measurements
    assert measured["optic_disc_diameter_px"] == pytest.approx(200, abs=1) and measured["hard_exudates_count"] is None
    assert analyze(myopic, "lesions", fundus_check=False).measurements["hard_exudates_count"] is not None


def test_a_model_of_several_data_sets_is_scored_on_the_one_that_it_is_given(data):
    folder = ModelFolder.open("vessels")
    assert EvaluationSetup.of(folder, data("STARE"), None, None, "test", None).dataset.name == "stare"
    with pytest.raises(UserError, match="--dataset"):
        EvaluationSetup.of(folder, data("DRIVE").parent, None, None, "test", None)


def test_a_pale_ghost_of_dust_is_not_taken_for_the_disc():
    clean = cv2.resize(skimage.data.retina(), (512, 512), interpolation=cv2.INTER_AREA)
    places = [(350, 130), (380, 330), (240, 400), (220, 110)]
    ghosts = (cv2.circle(np.zeros_like(clean), place, 42, (25, 70, 65), -1) for place in places)
    dusty = [cv2.add(clean, cv2.GaussianBlur(ghost, (0, 0), 3)) for ghost in ghosts]
    first, *others = (result.measurements["optic_disc_centre_x_px"] for result in analyze([clean, *dusty], "disc"))
    assert others == pytest.approx([first] * len(places), abs=3)
