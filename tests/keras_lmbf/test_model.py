import keras
import numpy as np
import pytest
from scipy.ndimage import correlate

from keras_lmbf.blocks import batch_norm, focal_modulation_block, multipath_residual_block
from keras_lmbf.fused import fuse_batch_norms
from keras_lmbf.losses import UNLABELLED, dice_cross_entropy, dice_loss, dice_peaks
from keras_lmbf.model import build
from keras_lmbf.optimisers import ConvolutionalMuon
from keras_lmbf.presets import PRESETS

RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(0)


def trainable(model):
    return sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)


def with_random_weights(block):
    """The block's input and output for one image, and its weights by path."""
    inputs = keras.Input((9, 11, 4))
    model = keras.Model(inputs, block(inputs))
    for weight in model.weights:
        weight.assign(
            RNG.uniform(0.5, 2, weight.shape) if "variance" in weight.path else RNG.normal(0, 0.3, weight.shape)
        )
    x = RNG.normal(size=(9, 11, 4)).astype(np.float32)
    return x, np.asarray(model(x[None]))[0], {weight.path: weight.numpy() for weight in model.weights}


def convolve(x, kernel):
    outputs = range(kernel.shape[3])
    return np.dstack([sum(correlate(x[..., i], kernel[..., i, o], mode="constant") for i in range(4)) for o in outputs])


def depthwise(x, kernel):
    return np.dstack([correlate(x[..., i], kernel[..., i, 0], mode="constant") for i in range(4)])


def test_mrb_is_equations_1_to_3():
    x, output, w = with_random_weights(multipath_residual_block(4, (1, 3, 5), "b"))

    def path(x, name, f):
        y = np.maximum(f(x, w[f"{name}/kernel"]) + w[f"{name}/bias"], 0)
        mean, variance, gamma, beta = (
            w[f"{name}_bn1/{part}"] for part in ("moving_mean", "moving_variance", "gamma", "beta")
        )
        return (y - mean) / np.sqrt(variance + 1e-3) * gamma + beta

    r1 = x + sum(path(x, f"b_eq1_k{n}", convolve) for n in (1, 3, 5))
    r2 = r1 + sum(path(r1, f"b_eq2_k{n}", depthwise) for n in (1, 3, 5))
    np.testing.assert_allclose(output, r2 + sum(path(r2, f"b_eq3_k{n}", convolve) for n in (1, 3, 5)), atol=1e-4)


def test_fmab_is_focal_modulation():
    x, output, w = with_random_weights(focal_modulation_block(4, "f"))

    def linear(x, name):
        return x @ w[f"f_{name}/kernel"][0, 0] + w[f"f_{name}/bias"]

    def gelu(x):
        return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))

    normalised = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    projected = linear(normalised * w["f_norm/gamma"] + w["f_norm/beta"], "project")
    query, z, gates = projected[..., :4], projected[..., 4:8], projected[..., 8:]
    context = 0
    for level, n in enumerate((3, 5, 7)):
        z = gelu(depthwise(z, w[f"f_k{n}/kernel"]))
        context += gates[..., [level]] * z
    context += gates[..., [3]] * gelu(z.mean(axis=(0, 1)))
    np.testing.assert_allclose(output, x + linear(query * linear(context, "modulator"), "out"), atol=1e-5)


def test_the_second_pass_differs_from_the_first_only_by_the_reverse_skips():
    twice, once = build(PRESETS["paper"]), build(PRESETS["no_reverse_skips"])
    shared = {weight.path: weight for weight in twice.weights}
    for weight in once.weights:
        weight.assign(shared[weight.path])
    x = RNG.normal(size=(2, 16, 16, 3)).astype(np.float32)
    single = np.asarray(once(x, training=True))  # Without the batch's statistics, an untrained softmax saturates.
    np.testing.assert_allclose(single.sum(axis=-1), 1, atol=1e-6)
    for kept in ("reverse1", "reverse2", "reverse3", None):
        for name in ("reverse1", "reverse2", "reverse3"):
            shared[f"{name}_bn2/gamma"].assign(np.full(shared[f"{name}_bn2/gamma"].shape, float(name == kept)))
        assert (np.abs(np.asarray(twice(x, training=True)) - single).max() > 1e-4) == bool(kept)


@pytest.mark.parametrize(
    ("name", "published", "tolerance"),
    [
        ("paper", 0.191e6, 0.1),
        ("bio_net_1400k", 1.4e6, 0.02),
        ("bio_net_92k", 0.092e6, 0.02),
        ("m2u_net", 0.55e6, 0.01),
        ("attention_unet", 34.86e6, 0.01),
        ("unet_plus_plus", 9.04e6, 0.01),
        ("ce_net", 29.0e6, 0.01),
    ],
)
def test_sizes_are_near_the_published_ones(name, published, tolerance):
    model = build(PRESETS[name])
    assert trainable(model) == pytest.approx(published, rel=tolerance)
    assert model(np.zeros((2, 32, 64, 3), np.float32)).shape == (2, 32, 64, 2)


def test_bio_net_has_its_authors_layers():
    # Their list has one output channel, not two, and a BatchNorm after pass one's last layer, which nothing reads.
    assert build(PRESETS["bio_net"]).count_params() - 33 + 4 * 32 == 14_994_113


def test_each_row_of_the_ablation_adds_weights():
    sizes = [trainable(build(PRESETS[name])) for name in ("no_mrb", "mrb_1_3", "no_fmab", "paper")]
    assert (np.diff(sizes) > 0).all()


def test_losses_by_hand():
    truth, p = np.float32([1, 1, 0, 0]).reshape(1, 2, 2, 1), np.float32([0.9, 0.6, 0.2, 0.1]).reshape(1, 2, 2, 1)
    softmax, dice = keras.ops.convert_to_tensor(np.concatenate([1 - p, p], axis=-1)), 1 - (2 * 1.5 + 1) / (1.8 + 2 + 1)
    assert float(dice_loss(truth, softmax)) == float(dice_loss(truth[..., 0], softmax)) == pytest.approx(dice)
    assert float(dice_cross_entropy(truth, softmax)) == pytest.approx(
        dice - np.log([0.9, 0.6, 0.8, 0.9]).mean(), abs=1e-5
    )


def test_a_false_speck_costs_as_much_as_a_missed_lesion():
    def peak_term(truth, predicted):
        predicted = keras.ops.convert_to_tensor(predicted)
        return float(dice_peaks(truth, predicted) - dice_cross_entropy(truth, predicted))

    truth = np.zeros((1, 64, 64, 1), np.float32)
    truth[0, 4:31, 4:20] = 1
    speck, spilled, unsure = truth.copy(), truth.copy(), truth.copy()
    speck[0, 50, 50], spilled[0, 31:34, 4:20], unsure[0, 50, 50] = 0.9, 1, UNLABELLED
    assert peak_term(truth, speck) == pytest.approx(-np.log(0.1) / 4, abs=1e-4)
    assert peak_term(truth, truth * 0.1) == pytest.approx(-np.log(0.1) / 4, abs=1e-4)
    assert peak_term(truth, spilled) == pytest.approx(0, abs=1e-4)
    assert peak_term(unsure, speck) == pytest.approx(0, abs=1e-4)


def test_plain_compile_fit_save_and_load(tmp_path):
    keras.utils.set_random_seed(0)
    model, x = build(PRESETS["no_mrb"], structures=3), RNG.normal(size=(8, 16, 16, 3)).astype(np.float32)
    model.compile(keras.optimizers.Adam(0.01), dice_loss)
    losses = model.fit(x, (x > 0).astype(np.float32), epochs=20, verbose=0).history["loss"]
    assert losses[-1] < 0.7 * losses[0]
    model.save(tmp_path / "model.keras")
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "model.keras")(x), model(x))


@pytest.mark.parametrize(("name", "structures"), [("fast", 1), ("deep", 1), ("deep", 4)])
def test_an_untrained_network_predicts_the_prior_at_full_size(name, structures):
    output = np.asarray(build(PRESETS[name], structures, prior=0.02)(np.zeros((2, 32, 64, 3), np.float32)))
    assert output.shape == (2, 32, 64, max(structures, 2))
    np.testing.assert_allclose(output[..., -structures:], 0.02, rtol=1e-5)


def test_fused_batch_norm_learns_what_keras_own_does():
    x, y = RNG.normal(1, 2, (4, 16, 16, 3)).astype(np.float32), RNG.random((4, 16, 16, 1), np.float32)
    # Smooth, since ReLU and pooling turn a rounding error into another gradient.
    steps = [keras.layers.Conv2D(4, 3, padding="same"), batch_norm("a"), keras.layers.Activation("tanh")]
    steps += [keras.layers.Conv2D(1, 1), batch_norm("b"), keras.layers.Activation("sigmoid")]
    plain = keras.Sequential([keras.Input(x.shape[1:]), *steps])
    fused = keras.models.clone_model(plain)
    fused.set_weights(plain.get_weights())
    fuse_batch_norms(fused)
    for model in (plain, fused):
        model.compile(keras.optimizers.SGD(10.0), dice_loss)
        model.train_on_batch(x, y)
    for ours, theirs in zip(fused.weights, plain.weights, strict=True):
        # The fused kernel reports the unbiased variance.
        np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=0.02 if "variance" in ours.path else 0)


def test_muon_steps_equally_far_in_every_direction_and_leaves_the_rest_to_adam():
    kernel, bias = keras.Variable(np.zeros((3, 3, 4, 8), np.float32)), keras.Variable(np.zeros(8, np.float32))
    left, _, right = np.linalg.svd(RNG.normal(size=(36, 8)), full_matrices=False)
    gradient = (left * np.geomspace(1, 0.02, 8) @ right).reshape(kernel.shape).astype(np.float32)
    ConvolutionalMuon(0.1).apply([keras.ops.array(gradient), keras.ops.arange(1.0, 9.0)], [kernel, bias])
    along = np.diag(left.T @ kernel.numpy().reshape(36, 8) @ right.T) / (-0.1 * 0.2 * 6)
    assert ((along > 0.65) & (along < 1.25)).all()
    np.testing.assert_allclose(bias, -0.1, rtol=1e-3)
