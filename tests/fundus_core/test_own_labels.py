"""Users' own structures, label maps, points, classes and columns."""

import cv2
import numpy as np
import pytest
from PIL import Image

from fundus_core import load_dataset, score
from fundus_core.datasets.classes import ordered_classes
from fundus_core.datasets.labels import Point
from fundus_core.errors import UserError
from fundus_core.imaging.clean_up import keep_one_region
from keras_lmbf.train import Arguments, plan_for

DISC = cv2.circle(np.zeros((128, 128), np.uint8), (60, 70), 20, 1, -1) > 0
CUP = cv2.circle(np.zeros((128, 128), np.uint8), (60, 70), 9, 1, -1) > 0


def truths(root, *structures):
    sample = load_dataset("folder", root, structures=structures).train[0]
    photograph = sample.open()
    return [sample.labels[name].truth(photograph) for name in structures]


def test_another_structures_masks_are_not_taken_for_vessels(own_folder):
    folder = own_folder(lambda masks: {"labels/Optic disc": masks["optic_disc"]})
    with pytest.raises(UserError, match="has labels for optic_disc, not for vessels"):
        plan_for(Arguments(**folder, out="unused"))
    with pytest.raises(UserError, match="but not for optic_cup"):
        plan_for(Arguments(**folder, out="unused", task=["optic_disc", "optic_cup"]))
    assert plan_for(Arguments(**folder, out="unused", task="optic_disc")).card.classes == ("optic_disc",)


def test_subfolders_that_mirror_the_images_are_no_structures(tmp_path, save):
    for side in ("left", "right"):
        save(tmp_path / f"images/{side}/a.png", np.full((128, 128, 3), len(side), np.uint8))
        save(tmp_path / f"labels/{side}/a.png", DISC)
    for sample in load_dataset("folder", tmp_path, structures=["drusen"]).samples:
        assert sample.labels["drusen"].source.parent.name == sample.image.parent.name


def test_only_some_images_have_some_labels(own_folder):
    root = own_folder(lambda masks: {"labels/optic_disc": DISC, "labels/optic_cup": CUP}, images=12)["data"]
    for i in range(8):
        (root / f"labels/optic_cup/{i}.png").unlink()
    (root / "labels/optic_disc/0.png").unlink()
    dataset = load_dataset("folder", root, structures=["optic_disc", "optic_cup"])
    assert len(dataset.samples) == 11
    assert [sum("optic_cup" in s.labels for s in part) for part in (dataset.train, dataset.validation)] == [2, 1]
    found = score(root / "labels", "folder", root, task="optic_disc,optic_cup", split="0_0_100").metrics["structures"]
    assert [(result["images"], result["model"]["fov"]["pooled"]["f1"]["value"]) for result in found.values()] == [
        (11, 1),
        (4, 1),
    ]


@pytest.mark.parametrize("form", ["levels", "white background", "colours", "colours as JPEG", "palette", "16 bits"])
def test_label_maps(own_folder, form):
    root, layers = own_folder(lambda masks: {}, images=1)["data"], DISC.astype(np.uint8) + CUP
    (root / "labels").mkdir()
    colours, more = np.uint8([[0, 0, 0], [255, 0, 0], [0, 255, 255]]), ""
    picture, (rim, cup) = Image.fromarray(layers), (1, 2)
    if form == "white background":
        picture, (rim, cup), more = Image.fromarray(np.uint8([255, 128, 0])[layers]), (128, 0), "background,255\n"
    elif form == "palette":
        picture.putpalette(colours.ravel())
    elif form == "16 bits":
        picture, (rim, cup) = Image.fromarray(layers * np.uint16(1000)), (1000, 2000)
    elif form != "levels":
        picture, (rim, cup) = Image.fromarray(colours[layers]), ("#FF0000", "#00ffff")
    picture.save(root / f"labels/0.{'jpg' if 'JPEG' in form else 'png'}", quality=95, subsampling=0)
    (root / "legend.csv").write_text(f"structure,value\noptic disc,{rim}\noptic disc,{cup}\noptic cup,{cup}\n{more}")
    disc, inner = truths(root, "optic_disc", "optic_cup")
    assert np.array_equal(disc.mask, DISC) and np.array_equal(inner.mask, CUP)
    (root / "legend.csv").write_text(f"structure,value\noptic cup,{cup}\n")
    with pytest.raises(UserError, match="add that to the legend"):
        truths(root, "optic_cup")


@pytest.mark.parametrize(
    "text", ["filename,fovea_x,fovea_y\n0.png,40.5,70\n1,,\n", "imgName;Fovea_X;Fovea_Y\n0;40,5;70\n"]
)
def test_points(own_folder, text):
    root = own_folder(lambda masks: {}, images=2)["data"]
    (root / "points.csv").write_text(text)
    (sample,) = load_dataset("folder", root, structures=["fovea"]).samples
    assert sample.labels == {"fovea": Point(40.5, 70)}
    heat = sample.labels["fovea"].truth(sample.open()).values
    assert np.average(np.indices(heat.shape).reshape(2, -1), 1, heat.ravel()) == pytest.approx([70, 40.5], abs=0.01)
    assert not Point(0, 0).truth(sample.open()).mask.any()
    for wrong in ("0.png,40,", "0.png,0.3,0.5", "0.png,left,3", '0.png,"1,020",30'):
        (root / "points.csv").write_text(f"filename,fovea_x,fovea_y\n{wrong}\n")
        with pytest.raises(UserError, match=r"line 2: .* no place"):
            load_dataset("folder", root, structures=["fovea"])


def test_points_are_scored_by_distance(own_folder, tmp_path):
    root = own_folder(lambda masks: {}, images=4)["data"]
    (root / "points.csv").write_text("filename,scar_x,scar_y\n0,60,60\n1,60,60\n2,60,60\n3,0,0\n")
    (tmp_path / "results.csv").write_text("file,scar_x_px,scar_y_px\n0.png,61,60\n1.png,63,64\n2.png,,\n3.png,,\n")
    found = score(tmp_path, "folder", root, task="scar", split="0_0_100").metrics["structures"]["scar"]["point"]
    values = {name: estimate["value"] for name, estimate in found["scores"].items()}
    expected = {"within_tolerance": 1 / 3, "found": 2 / 3, "mean_distance_px": 3, "absent_when_out_of_view": 1}
    assert {name: values[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    "classes",
    [
        ("0", "1"),
        ("-1", "1"),
        ("no", "yes"),
        ("nonmyopic", "myopic"),
        ("no dr", "dr"),
        ("normal", "abnormal"),
        ("none", "mild", "moderate", "severe"),
        ("no dr", "mild npdr", "severe non-proliferative", "pdr"),
        ("good", "usable", "reject"),
        ("grade 2", "grade 10", "grade 11"),
        ("-1", "0", "2", "10"),
        ("normal", "cataract", "glaucoma"),
    ],
)
def test_classes_whose_order_is_certain(classes):
    assert ordered_classes(classes[::-1]) == ordered_classes(classes) == classes


@pytest.mark.parametrize(
    "classes", [("normal fundus", "diseased"), ("2", "1"), ("normal", "other"), ("normal", "non-normal")]
)
def test_an_uncertain_positive_class_is_asked_for(classes):
    with pytest.raises(UserError, match="--positive"):
        ordered_classes(classes)
    assert ordered_classes(classes, positive=classes[1].upper()) == ordered_classes(classes, order=classes) == classes


@pytest.fixture
def table(tmp_path, save):
    def write(heading, cell=lambda i: i // 2):
        for i in range(40):
            save(tmp_path / f"images/{i // 2}_{'ab'[i % 2]}.png", np.full((8, 8), i, np.uint8))
        rows = (f"{i // 2}_{'ab'[i % 2]},{i // 2 % 2},{cell(i)}\n" for i in range(40))
        (tmp_path / "labels.csv").write_text(f"{heading}\n{''.join(rows)}")
        return tmp_path

    return write


def patients(root, **columns):
    return len({sample.patient for sample in load_dataset("folder", root, columns=columns).samples})


@pytest.mark.parametrize("heading", ["case_id", "patient_num", "subject_nr", "Pat. No.", "ID patient", "MRN"])
def test_headings_of_patient_ids(table, heading):
    assert patients(table(f"name,label,{heading}")) == 20


@pytest.mark.parametrize("heading", ["ID", "study_id", "Patientennummer", "dossier"])
def test_a_column_that_may_hold_patient_ids_is_asked_about(table, heading):
    root = table(f"name,label,{heading}")
    with pytest.raises(UserError, match=f"--patient-column '{heading}'"):
        patients(root)
    assert (patients(root, patient=heading), patients(root, patient="none")) == (20, 40)


def test_other_columns_are_no_patient_ids_and_any_can_be_named(table):
    assert patients(table("name,label,age", lambda i: 50 + i // 2)) == patients(table("name,label,id", str)) == 40
    assert patients(table("Bild,Befund,Akte"), name="bild", label="Befund", patient="Akte") == 20
    with pytest.raises(UserError, match="no column 'who'"):
        patients(table("name,label,age"), patient="who")


@pytest.mark.parametrize("seed", range(10))
def test_a_discs_clean_up_leaves_one_region_at_every_threshold(seed):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(96, 96)).astype("f"), (0, 0), 5)
    probabilities = 1 / (1 + np.exp(4 - 2 * noise / noise.std()))
    cleaned = keep_one_region(probabilities)
    assert (cleaned <= probabilities).all()
    for threshold in np.array([0.02, 0.1, 0.3, 0.9]) * cleaned.max():
        assert cv2.connectedComponents((cleaned >= threshold).view(np.uint8))[0] == 2
