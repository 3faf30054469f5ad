from dataclasses import replace
from itertools import product

import numpy as np
import paddle
import pytest
from scipy.ndimage import zoom
from scipy.special import softmax

from paddle_omsa.attention import OverlappedAttention, SelfAttention, _windows
from paddle_omsa.blocks import CnnBlock, Exchange, Integration
from paddle_omsa.model import OmsaFenet, build
from paddle_omsa.network import PaddleNetwork, channels_first
from paddle_omsa.presets import ABLATIONS, BASELINES, PRESETS, ablated

RNG = np.random.default_rng(0)
NARROW = replace(PRESETS["paper"], widths=(8, 8, 16), window_head=4, embedding=16, head=4)


def random(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def run(layer, *inputs):
    layer.eval()
    return layer(*map(paddle.to_tensor, inputs))


def attention(layer, queries, keys):
    """Eq. 2–6 for (tokens, width) each."""
    q, k, v = queries @ layer.query.weight.numpy(), keys @ layer.key.weight.numpy(), keys @ layer.value.weight.numpy()
    heads = [slice(i * layer.head, (i + 1) * layer.head) for i in range(layer.heads)]
    return (
        np.hstack([softmax(q[:, h] @ k[:, h].T / np.sqrt(layer.head), 1) @ v[:, h] for h in heads])
        @ layer.out.weight.numpy()
    )


def test_self_attention_is_equations_9_and_10():
    layer, x = SelfAttention(10, heads=3, head=4), random(2, 7, 10)
    np.testing.assert_allclose(run(layer, x).numpy(), [attention(layer, tokens, tokens) for tokens in x], atol=1e-5)


@pytest.mark.parametrize(
    ("length", "step", "overlap"), [(32, 8, 2), (16, 8, 2), (8, 8, 2), (11, 1, 2), (22, 2, 3), (12, 4, 0)]
)
def test_windows_are_cut_as_indices_would_cut_them(length, step, overlap):
    side = min(step + 2 * overlap, length)
    places = (np.arange(0, length, step) - overlap).clip(0, length - side)[:, None] + np.arange(side)
    x = random(2, length, length, 3)
    expected = x[:, places[:, None, :, None], places[None, :, None, :]].reshape(-1, side * side, 3)
    np.testing.assert_array_equal(_windows(paddle.to_tensor(x), step, step, overlap).numpy(), expected)


def test_overlapped_attention_reaches_into_the_neighbouring_windows():
    layer, x = OverlappedAttention(6, head=3, window=4, overlap=1), random(2, 6, 12, 8)
    output, pixels = run(layer, x).numpy()[1].transpose(1, 2, 0), x[1].transpose(1, 2, 0)
    for (top, key_top), (left, key_left) in product([(0, 0), (4, 3), (8, 6)], [(0, 0), (4, 2)]):
        window, keys = np.s_[top : top + 4, left : left + 4], pixels[key_top : key_top + 6, key_left : key_left + 6]
        expected = attention(layer, pixels[window].reshape(-1, 6), keys.reshape(-1, 6))
        np.testing.assert_allclose(output[window].reshape(-1, 6), expected, atol=1e-5)


def test_the_cnn_branch_concatenates_and_rectifies_as_in_equations_7_and_8():
    block, x = CnnBlock(8, 8, 1, NARROW), random(1, 8, 4, 4)
    output = run(block, x).numpy().reshape(8, -1).T
    conv = np.maximum(run(block.bottleneck, x).numpy() + x, 0).reshape(8, -1).T
    fused = np.maximum(np.hstack([conv, attention(block.attention, conv, conv)]), 0)
    np.testing.assert_allclose(output, conv + fused @ block.restore[0].weight.numpy()[..., 0, 0].T, atol=1e-4)


@pytest.mark.parametrize("upsampling", ["bilinear", "transposed"])
def test_the_exchange_is_equations_13_to_20(upsampling):
    layer, features, tokens = (
        Exchange(5, 2, replace(NARROW, upsampling=upsampling)),
        random(1, 5, 6, 8),
        random(1, 12, 16),
    )
    layer.alpha.set_value(np.float32([0.7, 0.3]))
    layer.beta.set_value(np.float32([-0.4, 1.2]))
    new_features, new_tokens = (tensor.numpy()[0] for tensor in run(layer, features, tokens))

    strided = np.einsum("cipjq,ocpq->ijo", features[0].reshape(5, 3, 2, 4, 2), layer.down.convolution.weight.numpy())
    down = strided.reshape(12, 5) @ layer.down.project.weight.numpy()
    down = (down - down.mean(1, keepdims=True)) / np.sqrt(down.var(1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(new_tokens, 0.3 * down + 1.2 * tokens[0], atol=1e-4)

    grid, fully_connected = tokens[0].reshape(3, 4, 16), layer.up.project.weight.numpy()
    if upsampling == "bilinear":  # In the paper's order: upsample, then the fully connected layer.
        up = zoom(grid, (2, 2, 1), order=1, mode="nearest", grid_mode=True) @ fully_connected
    else:
        up = np.einsum("ijc,copq->ipjqo", grid @ fully_connected, layer.up.transposed.weight.numpy()).reshape(6, 8, 5)
    np.testing.assert_allclose(new_features, 0.7 * features[0] - 0.4 * up.transpose(2, 0, 1), atol=1e-4)


def test_integration_is_equations_21_and_22():
    layer, a, b = Integration(2, weighted=True), random(3, 4), random(3, 6)
    layer.gamma.set_value(np.float32([2, -1]))
    np.testing.assert_allclose(layer([paddle.to_tensor(a), paddle.to_tensor(b)]).numpy(), np.hstack([2 * a, -b]))


def test_the_papers_size():
    assert sum(parameter.size for parameter in OmsaFenet().parameters()) == pytest.approx(42.7e6, rel=0.1)


VARIANTS = {
    f"{heads}x{depth}": replace(NARROW, heads=heads, depth=depth) for heads in (10, 12, 14) for depth in (10, 14, 16)
}
VARIANTS |= {name: ablated(replace(NARROW, depth=4), name) for name in ABLATIONS}
VARIANTS |= {"transposed": replace(NARROW, depth=4, upsampling="transposed"), "one block": replace(NARROW, depth=1)}


@pytest.mark.parametrize("name", VARIANTS)
def test_every_parameter_gets_a_gradient_and_a_step_lowers_the_loss(name):
    paddle.seed(0)
    model, x, labels = OmsaFenet(VARIANTS[name]), paddle.to_tensor(random(4, 3, 32, 32)), paddle.to_tensor([0, 1, 1, 0])
    before = paddle.nn.functional.cross_entropy(model(x), labels)
    before.backward()
    assert [
        n for n, p in model.named_parameters() if not p.stop_gradient and (p.grad is None or not p.grad.numpy().any())
    ] == []
    paddle.optimizer.SGD(1e-3, model.parameters(), grad_clip=paddle.nn.ClipGradByGlobalNorm(0.1)).step()
    assert paddle.nn.functional.cross_entropy(model(x), labels) < before
    assert PaddleNetwork(model).grad_cam(random(1, 64, 64, 3), np.array([1])).shape == (1, 64, 64)


def test_grad_cam_points_at_what_tells_the_classes_apart():
    paddle.seed(0)
    model, labels = OmsaFenet(PRESETS["small"]), np.array([0, 1] * 4)
    optimiser = paddle.optimizer.Adam(1e-3, parameters=model.parameters())

    def pictures(corners):
        x = 0.3 * random(8, 64, 64, 3)
        for image, (top, left) in zip(x[1::2], corners, strict=True):
            image[top : top + 16, left : left + 16] += 2
        return x

    for _ in range(30):
        logits = model(channels_first(pictures(RNG.integers(48, size=(4, 2)))))
        paddle.nn.functional.cross_entropy(logits, paddle.to_tensor(labels)).backward()
        optimiser.step()
        optimiser.clear_grad()
    corners = [(8, 8), (8, 40), (40, 8), (40, 40)]
    maps = PaddleNetwork(model).grad_cam(pictures(corners)[1::2], np.ones(4))
    assert maps.reshape(4, 2, 32, 2, 32).sum(axis=(2, 4)).reshape(4, 4).argmax(axis=1).tolist() == [0, 1, 2, 3]


def test_the_ablations_are_five_other_networks():
    presets = [NARROW, *(ablated(NARROW, name) for name in ABLATIONS)]
    assert len({sum(parameter.size for parameter in OmsaFenet(preset).parameters()) for preset in presets}) == 6


@pytest.mark.parametrize("name", BASELINES)
def test_baselines_classify_and_explain(name):
    network, x = PaddleNetwork(build(PRESETS[name], 3, 64)), random(1, 64, 64, 3)
    assert network(x).shape == (1, 3)
    assert network.embeddings(x).shape[1] >= 512
    assert network.grad_cam(x, np.array([2])).shape == (1, 64, 64)
    if name == "resnext29":
        assert sum(parameter.size for parameter in network.layer.parameters()) == pytest.approx(68.1e6, rel=0.01)


def test_pretrained_weights_fill_all_but_the_output_layer(tmp_path, monkeypatch):
    published = paddle.vision.models.resnet18()
    paddle.save(published.state_dict(), str(tmp_path / "weights"))
    monkeypatch.setattr(paddle.vision.models.resnet, "get_weights_path_from_url", lambda *_: str(tmp_path / "weights"))
    model = build(replace(PRESETS["resnet18"], pretrained=True), 2, 64)
    assert np.array_equal(model.conv1.weight.numpy(), published.conv1.weight.numpy())
    assert list(model.fc.weight.shape) == [512, 2]
