import gzip
import io
import pickle
import shutil
import tarfile

import numpy as np
import pandas as pd
import pytest

from fundus_core import load_dataset, read_image, read_mask
from fundus_core.datasets.labels import Mask
from fundus_core.errors import UserError
from fundus_core.imaging.patches import grid_centres, resize_labels
from fundus_core.targets import LESIONS, target
from keras_lmbf.recipes import recipe_for

PIXEL = np.zeros((8, 8, 3), np.uint8)


def masks_of(samples, structure):
    return [label.source for sample in samples if isinstance(label := sample.labels[structure], Mask)]


def parts(dataset):
    return dataset.train, dataset.validation, dataset.test


@pytest.mark.parametrize(
    ("name", "folder", "training", "test", "first_test", "patches"),
    [
        ("drive", "DRIVE", 20, 20, "01_test.tif", 500),
        ("stare", "STARE", 10, 10, "im0162.ppm", 250),
        ("chase_db1", "CHASE_DB1", 20, 8, "Image_11L.jpg", 1280),
    ],
)
def test_vessel_splits_and_table_2(data, name, folder, training, test, first_test, patches):
    dataset = load_dataset(name, data(folder), structures=["vessels"])
    assert (len(dataset.train) + len(dataset.validation), len(dataset.test)) == (training, test)
    assert dataset.test[0].name == first_test
    among_others = load_dataset(name, data(folder).parent, structures=["vessels"])
    assert [sample.image for sample in among_others.test] == [sample.image for sample in dataset.test]
    patients = [{sample.patient for sample in part} for part in parts(dataset)]
    assert all(patients) and len(set.union(*patients)) == sum(map(len, patients))
    recipe = recipe_for("paper", [target("vessels")], name)
    assert training * len(grid_centres(np.zeros(recipe.preprocessing.size[::-1], bool), recipe.patch)) == patches


@pytest.mark.parametrize(("split", "training"), [("23_22", 23), ("15_30", 15)])
def test_hrf_splits(tmp_path, save, split, training):
    for name in (f"{i:02}_{group}" for i in range(1, 16) for group in ("h", "g", "dr")):
        for file in (
            f"images/{name}.{'JPG' if 'dr' in name else 'jpg'}",
            f"manual1/{name}.tif",
            f"mask/{name}_mask.tif",
        ):
            save(tmp_path / "all" / file, PIXEL)
    dataset = load_dataset("hrf", tmp_path, split, ["vessels"])
    assert (len(dataset.train) + len(dataset.validation), len(dataset.test)) == (training, 45 - training)
    assert all(sample.fov and sample.labels["vessels"].source.parent.name == "manual1" for sample in dataset.test)
    recipe = recipe_for("paper", [target("vessels")], "hrf")
    assert 23 * len(grid_centres(np.zeros(recipe.preprocessing.size[::-1], bool), recipe.patch)) == 11_178


@pytest.mark.parametrize(
    ("structure", "pixels", "patches"),
    [
        ("microaneurysms", 323_896, 1598),
        ("haemorrhages", 3_516_519, 1400),
        ("hard_exudates", 3_577_920, 1673),
        ("soft_exudates", 595_892, 213),
        ("optic_disc", 5_708_694, None),
    ],
)
def test_idrid_known_answers(data, structure, pixels, patches):
    dataset = load_dataset("idrid", data("IDRiD"), structures=[structure])
    test = dataset.labelled("test", [structure])
    assert len(test) == 27
    assert sum(read_mask(mask).sum() for mask in masks_of(test, structure)) == pixels
    if patches:
        recipe = recipe_for("paper", [target(structure)], "idrid")
        masks = masks_of([*dataset.train, *dataset.validation], structure)
        labels = (resize_labels(read_mask(mask), recipe.preprocessing.size) for mask in masks)
        assert sum(len(grid_centres(mask, recipe.patch, with_foreground=True)) for mask in labels) == patches


def test_idrid_without_its_test_masks_is_unlabelled_not_healthy(tmp_path, save):
    for name in ("01.jpg", "02.jpg", "55.jpg", "01_MA.tif", "01_HE.tif", "01_EX.tif", "01_SE.tif"):
        save(tmp_path / f"IDRiD_{name}", PIXEL)
    dataset = load_dataset("idrid", tmp_path, structures=LESIONS)
    assert len(dataset.labelled("train", LESIONS)) == len(dataset.labelled("validation", LESIONS)) == 1
    with pytest.raises(UserError, match=r"missing for IDRiD_55\.jpg"):
        dataset.labelled("test", LESIONS)


def test_stare_as_the_publisher_packs_it(data, tmp_path):
    for path in data("STARE").rglob("im0001*"):
        (tmp_path / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
    (sample,) = load_dataset("stare", tmp_path, structures=["vessels"]).train
    assert read_image(sample.image).shape[:2] == read_mask(sample.labels["vessels"].source).shape == (605, 700)


def test_drive_without_test_labels_trains_but_does_not_score(data, tmp_path):
    shutil.copytree(data("DRIVE"), tmp_path / "a/b", ignore=shutil.ignore_patterns("[01]?_manual*", "20_manual*"))
    dataset = load_dataset("drive", tmp_path, structures=["vessels"])
    assert len(dataset.labelled("train", ["vessels"])) == 17
    with pytest.raises(UserError, match=r"test labels of drive are missing.*1st_manual"):
        dataset.labelled("test", ["vessels"])


TRAIN, VALIDATION, TEST = ["H0001", "N0001", "P0001"], ["V0001", "V0002"], ["T0001", "T0002"]
LABELS = {"H0001": 0, "N0001": 0, "P0001": 1, "V0001": 1, "V0002": 0, "T0001": 0, "T0002": 1}
PALM_LAYOUTS = {
    "AI Studio": (
        {
            "PALM-Training400/PALM-Training400": TRAIN,
            "PALM-Validation400": VALIDATION,
            "GT/Disc_Fovea_Illustration": VALIDATION,
        },
        {"GT/PM_Label_and_Fovea_Location.xlsx": VALIDATION},
    ),
    "AI Studio, CSV": ({"PALM-Training400": TRAIN, "PALM-Validation400": VALIDATION}, {"labels.csv": VALIDATION}),
    "competition": (
        {"Train/fundus_image": TRAIN + VALIDATION, "PALM-Testing400-Images": TEST, "__MACOSX/Train": TRAIN},
        {"Train/Classification.xlsx": TRAIN + VALIDATION},
    ),
    "figshare": (
        {"PALM/Training/Images": TRAIN, "PALM/Validation/Images": VALIDATION, "PALM/Testing/Images": TEST},
        {
            f"PALM/{part}/Classification Labels.xlsx": names
            for part, names in [("Training", TRAIN), ("Validation", VALIDATION), ("Testing", TEST)]
        },
    ),
}


@pytest.mark.parametrize("layout", PALM_LAYOUTS)
def test_palm_layouts(tmp_path, save, layout):
    folders, tables = PALM_LAYOUTS[layout]
    for shade, (folder, names) in enumerate(folders.items()):
        for name in names:
            save(tmp_path / folder / f"{name}.jpg", PIXEL + 50 * shade)
    for file, names in tables.items():
        table = pd.DataFrame(
            {"ID": range(len(names)), "imgName": [f"{n}.jpg" for n in names], "Label": map(LABELS.get, names)}
        )
        (table.to_csv if file.endswith(".csv") else table.to_excel)(tmp_path / file, index=False)
    dataset = load_dataset("palm", tmp_path)
    assert [(s.name[:5], s.class_index) for s in dataset.labelled("train")] == [(n, LABELS[n]) for n in TRAIN]
    assert [(s.name[:5], s.class_index) for s in dataset.labelled("validation")] == [(n, LABELS[n]) for n in VALIDATION]
    assert not any("Illustration" in str(sample.image) for sample in dataset.validation)
    assert [s.class_index for s in dataset.test] == {"competition": [None, None], "figshare": [0, 1]}.get(layout, [])


def test_the_real_palm_files(data):
    dataset = load_dataset("palm", data("PALM"))
    assert [sample.class_index for sample in dataset.labelled("train")] == [0, 0, 1]
    assert [sample.name for sample in dataset.labelled("validation")] == ["V0067.jpg"]


@pytest.mark.parametrize("form", ["python", "binary", "folders"])
def test_cifar10_forms_read_the_same(tmp_path, save, form):
    images, labels = np.random.default_rng(0).integers(256, size=(20, 32, 32, 3), dtype=np.uint8), [3, 8] * 10
    planes = images.transpose(0, 3, 1, 2).reshape(20, -1)
    if form == "folders":
        for part in ("train", "test"):
            for i, image in enumerate(images):
                save(tmp_path / part / ("cat", "ship")[i % 2] / f"{i:02}.png", image)
    else:
        content = pickle.dumps({b"data": planes, b"labels": labels}, 2)
        if form == "binary":
            content = np.column_stack([np.uint8(labels), planes]).tobytes()
        with tarfile.open(tmp_path / f"cifar-10-{form}.tar.gz", "w:gz") as archive:
            for name in ("data_batch_1", "test_batch"):
                member = tarfile.TarInfo(f"batches/{name}{'.bin' * (form == 'binary')}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    dataset = load_dataset("cifar10", tmp_path)
    assert [len(part) for part in parts(dataset)] == [18, 2, 20]
    assert np.array_equal(
        [read_image(sample.image) for sample in dataset.test if sample.class_index == 8], images[1::2]
    )


def test_a_cifar10_pickle_cannot_run_code(tmp_path):
    class Call:
        def __reduce__(self):
            return (tmp_path / "ran").mkdir, ()

    (tmp_path / "test_batch").write_bytes(pickle.dumps(Call()))
    with pytest.raises(UserError, match="no CIFAR-10 batch"):
        load_dataset("cifar10", tmp_path)
    assert not (tmp_path / "ran").exists()


def test_arteries_and_veins_as_published_and_beside_their_photographs(tmp_path, save):
    colours = [
        (255, 0, 0),
        (200, 30, 20),
        (0, 0, 255),
        (0, 255, 0),
        (255, 255, 255),
        (0, 0, 0),
        (90, 90, 90),
        (0, 0, 0),
    ]
    drawn = np.tile(np.array(colours, np.uint8), (8, 1, 1))
    for name, part in (("21_training", "training"), ("22_training", "training"), ("01_test", "test")):
        for root in ("DRIVE", "AV_groundTruth"):
            save(tmp_path / root / part / "images" / f"{name}.tif", PIXEL + int(name[:2]))
        save(tmp_path / "AV_groundTruth" / part / "av" / f"{name}.png", drawn)
        save(tmp_path / "AV_groundTruth" / part / "vessel" / f"{name}.png", drawn.any(axis=2))
    for name in ("01_h", "02_h", "15_h"):
        save(tmp_path / f"HRF/images/{name}.jpg", PIXEL)
        save(tmp_path / f"HRF_AV_GT/{name}_AVmanual.png", drawn)
    for name, folder in (("rite", "AV_groundTruth"), ("rite", ""), ("hrf_av", "HRF_AV_GT"), ("hrf_av", "")):
        (sample,) = load_dataset(name, tmp_path / folder, structures=["arteries"]).test
        truths = {structure: label.truth(sample.open()) for structure, label in sample.labels.items()}
        found = {structure: np.flatnonzero(truth.mask[0]).tolist() for structure, truth in truths.items()}
        assert found == {"vessels": [0, 1, 2, 3, 4], "arteries": [0, 1], "veins": [2]}
        assert np.flatnonzero(truths["veins"].unsure[0]).tolist() == [3, 4] and truths["vessels"].unsure is None
    assert load_dataset("drive", tmp_path, structures=["vessels"]).test[0].image.parts[-4] == "DRIVE"
    shutil.rmtree(tmp_path / "HRF")
    with pytest.raises(UserError, match="need HRF's photographs"):
        load_dataset("hrf_av", tmp_path / "HRF_AV_GT", structures=["arteries"])


def test_rite_lies_on_drives_vessels(data):
    rite, drive = (load_dataset(name, data(name.upper()), structures=["vessels"]) for name in ("rite", "drive"))
    assert [[s.name for s in part] for part in parts(rite)] == [[s.name for s in part] for part in parts(drive)]
    photograph = drive.train[0].open()
    arteries, veins = (rite.train[0].labels[name].truth(photograph).mask for name in ("arteries", "veins"))
    assert not (arteries & veins).any() and drive.train[0].labels["vessels"].truth(photograph).mask[veins].mean() > 0.85
