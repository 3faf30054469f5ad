import tracemalloc

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from fundus_core.metrics.calibration import best_logit_scale, with_scaled_logits
from fundus_core.metrics.classification import ClassificationScores
from fundus_core.metrics.ranking import best_threshold, level_of, lowest_probability
from fundus_core.metrics.segmentation import SegmentationScores, histograms, tally


def random_image(rng, sharpness, share, shape=(150, 170)):
    truth, fov = rng.random(shape) < share, rng.random(shape) < 0.7
    logits = sharpness * (rng.normal(size=shape) + 2.0 * truth - 1.5)
    return (1 / (1 + np.exp(-logits))).astype(np.float32), truth, fov


def by_scikit_learn(probabilities, truth, threshold):
    mask = probabilities >= threshold
    return {
        "sensitivity": metrics.recall_score(truth, mask),
        "specificity": metrics.recall_score(~truth, ~mask),
        "accuracy": metrics.accuracy_score(truth, mask),
        "f1": metrics.f1_score(truth, mask),
        "iou": metrics.jaccard_score(truth, mask),
        "mcc": metrics.matthews_corrcoef(truth, mask),
        "auc": metrics.roc_auc_score(truth, probabilities),
        "aupr": metrics.average_precision_score(truth, probabilities),
    }


@pytest.mark.parametrize(("sharpness", "share"), [(1, 0.12), (5, 0.12), (3, 0.005)])
@pytest.mark.parametrize("region", ["fov", "all_pixels"])
def test_pixel_scores_agree_with_scikit_learn(sharpness, share, region):
    rng, scores = np.random.default_rng(1), SegmentationScores()
    images = [random_image(rng, sharpness, share) for _ in range(3)]
    for i, image in enumerate(images):
        scores.add(str(i), tally(*image, threshold=0.4))
    report = scores.report(region)
    kept = [(p[f], t[f]) if region == "fov" else (p.ravel(), t.ravel()) for p, t, f in images]
    each = [by_scikit_learn(*image, 0.4) for image in kept]
    for name, value in by_scikit_learn(*map(np.concatenate, zip(*kept, strict=True)), 0.4).items():
        pooled = report["pooled"][name]
        assert pooled["value"] == pytest.approx(value, abs=1e-4), name
        assert pooled["low"] < value < pooled["high"]
        assert report["per_image"]["1"][name] == pytest.approx(each[1][name], abs=1e-4)
        assert report["per_image_mean"][name]["value"] == pytest.approx(np.mean([e[name] for e in each]), abs=1e-4)


def test_cldice_rewards_the_centreline_and_ignores_the_width():
    truth, half, scores = np.zeros((40, 120), bool), np.zeros((40, 120), bool), SegmentationScores()
    truth[20, 10:110] = half[20, 10:60] = True
    wide = truth | np.roll(truth, 1, 0) | np.roll(truth, -1, 0)
    for name, mask in {"half": half, "wide": wide, "empty": half & False}.items():
        scores.add(name, tally(mask, truth, truth | True))
    found = scores.report("fov")["per_image"]
    assert [found[name]["cldice"] for name in found] == pytest.approx([2 / 3, 1, 0], abs=0.02)
    assert found["wide"]["f1"] == 0.5
    assert "auc" not in found["wide"]


def test_an_image_without_the_structure_counts_pooled_but_not_in_the_mean():
    some, none, scores = np.eye(8, dtype=bool), np.zeros((8, 8), bool), SegmentationScores()
    scores.add("found", tally(some, some, ~none))
    scores.add("false alarm", tally(some, none, ~none))
    report = scores.report("fov")
    assert report["pooled"]["f1"]["value"] == pytest.approx(2 / 3)
    assert report["per_image"]["false alarm"]["sensitivity"] is None
    assert report["per_image_mean"]["sensitivity"]["value"] == 1


def test_what_is_kept_does_not_grow_with_the_pixels():
    def kept(side):
        image = random_image(np.random.default_rng(0), 2, 0.1, (side, side))
        tracemalloc.start()
        scores = SegmentationScores()
        for i in range(3):
            scores.add(str(i), tally(*image, cldice=False))
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return size

    assert kept(1500) < 1.05 * kept(50)


def test_levels_keep_the_order_and_begin_where_they_say():
    probabilities = np.sort(np.random.default_rng(0).beta(0.4, 0.4, 3000).astype(np.float32))
    levels = level_of(np.concatenate([np.float32([0]), probabilities, np.float32([1])]))
    assert (np.diff(levels) >= 0).all()
    inner = (probabilities > 1e-6) & (probabilities < 0.999)
    starts = np.float32([lowest_probability(int(level)) for level in levels[1:-1][inner]])
    assert np.array_equal(level_of(starts), levels[1:-1][inner])
    assert (level_of(np.nextafter(starts, np.float32(0))) < levels[1:-1][inner]).all()


def test_the_best_threshold_gives_the_best_f1():
    probabilities, truth, fov = random_image(np.random.default_rng(2), 2, 0.1)
    threshold, f1 = best_threshold(histograms(probabilities, truth, fov)[0])
    precision, recall, _ = metrics.precision_recall_curve(truth[fov], probabilities[fov])
    assert f1 == pytest.approx(metrics.f1_score(truth[fov], probabilities[fov] >= threshold))
    assert f1 == pytest.approx((2 * precision * recall / (precision + recall + 1e-12)).max(), abs=5e-4)


@pytest.mark.parametrize("classes", [2, 5])
def test_class_scores_agree_with_scikit_learn(classes):
    rng = np.random.default_rng(classes)
    labels = rng.choice(classes, 300, p=np.arange(1, classes + 1) / sum(range(classes + 1)))
    odds = np.exp(rng.normal(size=(300, classes)) + 1.5 * np.eye(classes)[labels]).round(1) + 0.01
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    predicted = probabilities.argmax(axis=1) if classes > 2 else probabilities[:, 1] >= 0.5
    report = ClassificationScores(labels, probabilities).report("abcde"[:classes])
    value = {name: estimate["value"] for name, estimate in report["scores"].items()}

    assert report["confusion_matrix"] == metrics.confusion_matrix(labels, predicted).tolist()
    assert value["accuracy"] == pytest.approx(metrics.accuracy_score(labels, predicted))
    ranked = probabilities if classes > 2 else probabilities[:, 1]
    assert value["auc"] == pytest.approx(metrics.roc_auc_score(labels, ranked, multi_class="ovr"))
    for i, name in enumerate(["precision", "recall", "f1"]):
        for average in ("macro", "weighted"):
            expected = metrics.precision_recall_fscore_support(labels, predicted, average=average)[i]
            assert value[f"{average}_{name}"] == pytest.approx(expected)
        per_class = metrics.precision_recall_fscore_support(labels, predicted)[i]
        assert [scores[name]["value"] for scores in report["per_class"].values()] == pytest.approx(per_class)
    assert report["per_class"]["b"]["specificity"]["value"] == pytest.approx((predicted != 1)[labels != 1].mean())


def test_calibration_error_by_hand():
    # Confidence 0.9 with 3 of 4 right, and confidence 0.62 with 1 of 1 right.
    risks = np.array([0.9, 0.9, 0.1, 0.1, 0.62])
    scores = ClassificationScores(np.array([1, 1, 0, 1, 1]), np.column_stack([1 - risks, risks]))
    assert scores.values()["calibration_error"] == pytest.approx((4 * 0.15 + 0.38) / 5)


def test_copies_of_a_patients_images_do_not_narrow_the_interval():
    rng = np.random.default_rng(0)
    labels, risks, patients = rng.integers(2, size=40), rng.random(40), np.arange(40).astype(str)

    def interval(copies):
        probabilities = np.tile(np.column_stack([1 - risks, risks]), (copies, 1))
        return ClassificationScores(np.tile(labels, copies), probabilities, np.tile(patients, copies)).report("ab")

    assert interval(4)["scores"]["auc"] == pytest.approx(interval(1)["scores"]["auc"])


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("distortion", [0.5, 2.5])
def test_calibration_undoes_a_wrong_confidence(classes, distortion):
    rng = np.random.default_rng(classes)
    logits = 2 * rng.normal(size=(20_000, classes))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)  # Drawn from the softmax.
    distorted = softmax(distortion * logits, axis=1)
    restored = with_scaled_logits(distorted, best_logit_scale(labels, distorted))
    np.testing.assert_allclose(restored, softmax(logits, axis=1), atol=0.02)


def test_a_few_right_answers_give_no_certainty():
    labels, probabilities = np.array([0, 1] * 4), np.array([[0.8, 0.2], [0.2, 0.8]] * 4)
    assert with_scaled_logits(probabilities, best_logit_scale(labels, probabilities))[0, 0] == pytest.approx(
        9 / 10, abs=1e-3
    )
