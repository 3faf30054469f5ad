import shutil

import numpy as np
import pandas as pd
import pytest

from fundus_core import load_dataset
from fundus_core.datasets.labels import Absent
from fundus_core.datasets.samples import Sample
from fundus_core.datasets.splits import split_by_patient
from fundus_core.errors import UserError
from fundus_core.targets import LESIONS

CLEAN = "name,label,patient_id\na.1.png,0,7\nb.png,1,7\nc.png,1,8\n"


def every(dataset):
    return sorted([*dataset.train, *dataset.validation, *dataset.test], key=lambda sample: sample.name)


@pytest.fixture
def folder(tmp_path, save):
    for shade, name in enumerate(["a.1", "b", "c"]):
        save(tmp_path / "images" / f"{name}.png", np.full((40, 50, 3), shade, np.uint8))
    (tmp_path / "images/Thumbs.db").write_text("no image")
    (tmp_path / "images/._b.png").write_text("no image")
    return tmp_path


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.upper(),
        "Clinic export, March\n\n" + CLEAN.replace("\n", "\n,,\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(".png", ""),
        CLEAN + CLEAN,
        CLEAN.replace(",0,", ",0.00E+00,").replace("b.png,1", "b.png,\uff11"),
        'Patient ID,Note,Label,File Name\n007,x,0.0,images\\a.1.png\n7,"y, z",1.0,images/b.png\n8.0,,1,c.png\n',
        None,
    ],
)
def test_label_tables_as_people_save_them(folder, text):
    if text is None:
        pd.DataFrame([row.split(",") for row in CLEAN.split()]).to_excel(
            folder / "Labels.xlsx", index=False, header=False, startrow=2
        )
    else:
        (folder / "labels.csv").write_bytes(text.encode())
    found = [(s.name, s.class_index, s.patient) for s in every(load_dataset("folder", folder))]
    assert found == [("a.1.png", 0, "7"), ("b.png", 1, "7"), ("c.png", 1, "8")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("b.png,1,7\n", "").encode(), r"No label for b\.png"),
        (CLEAN.replace("b.png,1", "b.png,").encode(), r"No label for b\.png"),
        (CLEAN.replace("b.png,1", "b.png,NaN").encode(), r"No label for b\.png"),
        (CLEAN.replace("b.png,1", "b.png,#DIV/0!").encode(), r"No label for b\.png"),
        ((CLEAN + "z.png,1,9\n").encode(), r"No image for the label 'z\.png' .*line 5"),
        ((CLEAN + "b.png,0,7\n").encode(), r"line 3 and .*line 5 disagree"),
        (CLEAN.replace("1,8", "1,").encode(), "line 4 has no patient id"),
        (CLEAN.replace("1,8", "1,0,8").encode(), "line 4 has more cells"),
        (CLEAN.replace("label", "grade").encode(), "no heading row"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_faulty_tables_are_named(folder, content, message):
    (folder / "labels.csv").write_bytes(content)
    with pytest.raises(UserError, match=message):
        load_dataset("folder", folder)


def test_class_folders_put_the_healthy_class_first(folder):
    for name, label in [("a.1", "Myopia"), ("b", "normal"), ("c", "normal")]:
        (folder / "sorted" / label).mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / f"images/{name}.png", folder / "sorted" / label)
    dataset = load_dataset("folder", folder / "sorted")
    assert dataset.classes == ("normal", "myopia")
    assert [sample.class_index for sample in every(dataset)] == [1, 0, 0]


def test_train_and_test_folders_are_a_split_and_no_classes(tmp_path, save):
    for i, path in enumerate(
        f"{part}/{label}/{i}.png" for part in ("train", "test") for label in "01" for i in range(3)
    ):
        save(tmp_path / path, np.full((8, 8), i, np.uint8))
    dataset = load_dataset("folder", tmp_path)
    assert dataset.classes == ("0", "1")
    assert [sample.name[:4] for sample in dataset.test] == ["test"] * 6


def test_copies_of_a_file_stay_on_one_side(tmp_path, save):
    for i in range(40):
        save(tmp_path / str(i % 2) / f"{i}.png", np.full((8, 8), i % 10, np.uint8))
    dataset = load_dataset("folder", tmp_path)
    sides = [{s.image.read_bytes() for s in part} for part in (dataset.train, dataset.validation, dataset.test)]
    assert all(sides) and sum(map(len, sides)) == 10


@pytest.mark.parametrize("seed", range(5))
def test_splits_keep_patients_whole_and_labels_in_proportion(seed):
    rng = np.random.default_rng(seed)
    samples = [
        Sample(str(i), None, str(p), class_index=int(p % 4 == 0)) for i, p in enumerate(rng.integers(300, size=500))
    ]
    parts = split_by_patient(samples, (50, 25, 25))
    assert sum(len({s.patient for s in part}) for part in parts) == len({s.patient for s in samples})
    assert [len(part) for part in parts] == pytest.approx([250, 125, 125], abs=8)
    assert np.ptp([np.mean([s.class_index for s in part]) for part in parts]) < 0.04
    assert [set(part) for part in split_by_patient(samples[::-1], (50, 25, 25))] == [set(part) for part in parts]


def test_odir_splits_by_patient(data):
    dataset = load_dataset("folder", data("ODIR"))
    parts = dataset.train, dataset.validation, dataset.test
    assert [(len(part), sum(s.class_index for s in part)) for part in parts] == [(344, 104), (175, 54), (174, 54)]
    assert sum(len({s.name.split("_")[0] for s in part}) for part in parts) == 392


@pytest.fixture
def masked(folder, save):
    for name, shape in [("a.1_mask.gif", (40, 50)), ("B.PNG", (42, 49)), ("c.png.tif", (40, 50))]:
        save(folder / "labels" / name, np.eye(*shape, dtype=np.uint8) * 255)
    return folder


def test_masks_pair_by_name_and_are_fitted(masked):
    samples = every(load_dataset("folder", masked, structures=["vessels"]))
    assert [sample.labels["vessels"].source.name for sample in samples] == ["a.1_mask.gif", "B.PNG", "c.png.tif"]
    assert samples[1].labels["vessels"].truth(samples[1].open()).mask.shape == (40, 50)


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [
        ("labels/B.PNG", (44, 50), r"B\.PNG is 50×44, but the photograph b\.png is 50×40"),
        ("labels/d.png", (40, 50), r"No image for the mask .*d\.png"),
        ("images/e.png", (40, 50), r"No mask for e\.png"),
        ("labels/b_gt.png", (40, 50), r"Both .* belong to b\.png"),
    ],
)
def test_faulty_masks_are_named_on_loading(masked, save, name, shape, message):
    save(masked / name, np.zeros(shape, np.uint8))
    with pytest.raises(UserError, match=message):
        load_dataset("folder", masked, structures=["vessels"])


def test_a_missing_lesion_mask_means_no_lesion(folder, save):
    for lesion in LESIONS:
        save(folder / "labels" / lesion / "b.png", np.eye(40, 50, dtype=np.uint8))
    samples = every(load_dataset("folder", folder, structures=LESIONS))
    assert [isinstance(sample.labels["soft_exudates"], Absent) for sample in samples] == [True, False, True]


def test_patients_csv_groups_photographs_with_masks(masked):
    (masked / "patients.csv").write_text("name,patient_id\na.1,x\nb,x\nc,y\n")
    assert [s.patient for s in every(load_dataset("folder", masked, structures=["vessels"]))] == ["x", "x", "y"]


def test_an_error_cell_in_a_workbook_is_an_empty_cell(folder):
    rows = [[*row.split(","), "#N/A"] for row in CLEAN.split()]
    pd.DataFrame(rows).to_excel(folder / "labels.xlsx", index=False, header=False)
    assert [sample.class_index for sample in every(load_dataset("folder", folder))] == [0, 1, 1]
    rows[2][1] = "#N/A"
    pd.DataFrame(rows).to_excel(folder / "labels.xlsx", index=False, header=False)
    with pytest.raises(UserError, match=r"No label for b\.png"):
        load_dataset("folder", folder)
