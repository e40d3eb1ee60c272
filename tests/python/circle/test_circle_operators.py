"""circle's own operators, types and quantization schemes, against their definitions in NumPy."""

import numpy as np
import pytest
from circle_models import Decoder, Model, Tensor, check, const, enum, random, rotate, table

import twite


def normalized(x, axes, epsilon):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


@pytest.mark.parametrize(
    ("shape", "axes", "along"),
    [((2, 5, 4, 3), (1, 2), (3,)), ((2, 3, 7), (2,), (3, 1)), ((1, 4, 4, 3), (1, 2), (1,))],
)
def test_instance_norm(shape, axes, along):
    x, gamma, beta = random(*shape), random(*along), random(*along, seed=1)
    y = np.maximum(normalized(x, axes, 0.1) * gamma + beta, 0)
    inputs = [x, const(gamma.ravel()), const(beta.ravel())]
    check("INSTANCE_NORM", inputs, y, "InstanceNorm", epsilon=0.1, fusedActivationFunction=1)


def test_rms_norm():
    x, gamma, beta = random(2, 3, 10), random(10), random(10, seed=1)
    y = gamma * x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.1)
    check("RMS_NORM", [x, const(gamma)], y, "RmsNorm", epsilon=0.1)
    check("RMS_NORM", [x, const(gamma), const(beta)], y + beta, "RmsNorm", epsilon=0.1)


@pytest.mark.parametrize("tokens", [1, 3])
def test_rope(tokens):
    x, sin, cos = random(1, 2, 3, 8), random(1, 1, tokens, 8), random(1, 1, tokens, 8, seed=1)
    check("ROPE", [x, sin, cos], rotate(x, cos, sin), "RoPE")
    turned = np.stack([-x[..., 1::2], x[..., ::2]], -1).reshape(x.shape)
    check("ROPE", [x, sin, cos], x * cos + turned * sin, "RoPE", mode=1)


@pytest.mark.parametrize("biased", [False, True])
def test_gru(biased):
    x, w, u, h = random(5, 1, 3), random(12, 3), random(12, 4), random(1, 4)
    biases = [random(12, seed=seed) * biased for seed in range(2)]
    stored = [const(bias) if biased else None for bias in biases]
    rest = [const(w), stored[0], const(u), stored[1], const(h)]
    states = []
    for step in x:
        a, b = np.split(step @ w.T + biases[0], 3, 1), np.split(h @ u.T + biases[1], 3, 1)
        z, r = (1 / (1 + np.exp(-a[i] - b[i])) for i in range(2))
        states.append(h := z * h + (1 - z) * np.tanh(a[2] + r * b[2]))
    check("GRU", [x, *rest], h[None], "GRU")
    check("GRU", [x, *rest], h, "GRU")
    check("GRU", [x, *rest], np.stack(states), "GRU", returnSequences=True, timeMajor=True)
    check("GRU", [x.swapaxes(0, 1).copy(), *rest], np.stack(states, 1), "GRU", returnSequences=True)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("role", ["blank", "constant"])
def test_attention_keeps_its_caches(backend, role):
    decoder = Decoder(role)
    session = twite.Session(bytes(decoder.model), backend)
    for step in range(6):
        np.testing.assert_allclose(
            session.run(decoder.feeds(step))[0], decoder.step(step), atol=1e-5
        )
    session.reset()
    np.testing.assert_allclose(session.run(decoder.feeds(3))[0], Decoder().step(3), atol=1e-5)
    with pytest.raises(twite.Error, match="32"):
        session.run(decoder.feeds(32))


def test_attention_returns_caches_that_the_caller_holds():
    decoder = Decoder("input")
    decoder.model.graph.outputs = decoder.model.graph.outputs + [
        decoder.model.indices[t] for t in decoder.tensors
    ]
    session, caches = twite.Session(bytes(decoder.model)), decoder.caches.copy()
    for step in range(3):
        *feeds, position = decoder.feeds(step)
        y, *caches = session.run([*feeds, *caches, position])
        np.testing.assert_allclose(y, decoder.step(step), atol=1e-5)


def check_weights(weights, reals, **options):
    x = random(3, reals.shape[1])
    check("FULLY_CONNECTED", [x, weights, None], x @ reals.T, "FullyConnected", **options)


@pytest.mark.parametrize("kind", ["Q4_0", "Q4_1", "Q8_0", "Q8_1"])
def test_ggml_weights(kind):
    halves = np.float16(random(10, 1 + int(kind[-1])) / 64)
    q = np.random.default_rng(0).integers(0, 16 if "4" in kind else 256, (10, 32), "uint8")
    scales = np.float32(halves[:, :1])
    if "8" in kind:
        reals, packed = scales * q.view("int8"), q
    else:
        reals = scales * q + (halves[:, 1:] if kind == "Q4_1" else -8 * scales)
        packed = q[:, :16] | q[:, 16:] << 4
    stored, reals = np.hstack([halves.view("uint8"), packed]).tobytes(), reals.reshape(5, 64)
    weights = const(reals, stored=stored, fields={"type": enum("TensorType", "GGML_" + kind)})
    check_weights(weights, reals)
    check("GATHER", [weights, np.int32([4, 1])], reals[[4, 1]], "Gather")


def test_uint4_weights():
    q = np.uint8(np.arange(15).reshape(3, 5) + 1)
    nibbles = np.append(q, np.uint8(0))
    weights = const(
        q,
        scales=(0.1, 0.2, 0.3),
        zero_points=(8, 0, 15),
        stored=(nibbles[::2] | nibbles[1::2] << 4).tobytes(),
        fields={"type": enum("TensorType", "UINT4")},
    )
    check_weights(weights, weights.real())


def test_shuffled_weights():
    reals, stored = random(32, 5), np.zeros(160, "float32")
    for (o, i), value in np.ndenumerate(reals):
        stored[(o // 16 * 5 + i) * 16 + o % 16] = value
    check_weights(const(stored.reshape(32, 5)), reals, weightsFormat=127)


def quantized(x, dtype, axis=None):
    """By ONE's rules, for the whole tensor or along an axis."""
    others = tuple(a for a in range(x.ndim) if a != axis)
    low, high = x.min(others, keepdims=True, initial=0), x.max(others, keepdims=True, initial=0)
    scales = np.float32((high - low) / 255 if dtype == "uint8" else np.maximum(high, -low) / 32767)
    zeros = np.rint(-low / scales).astype(int) * (dtype == "uint8")
    q = np.clip(np.rint(x / scales) + zeros, np.iinfo(dtype).min, np.iinfo(dtype).max)
    return Tensor(q.astype(dtype), "input", tuple(scales.flat), tuple(zeros.flat), axis or 0)


def magnitudes_in_scales(values, dtype):
    negative = values < 0
    q = 1 - negative * (1 if dtype == "uint8" else 2)
    zeros = tuple(negative * int(dtype == "uint8"))
    return const(q.astype(dtype), scales=tuple(np.abs(values)), zero_points=zeros)


@pytest.mark.parametrize(("dtype", "by_channel"), [("uint8", 0), ("uint8", 1), ("int16", 1)])
@pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"])
def test_quantized_products(name, dtype, by_channel):
    shape, axis, formula, options = {
        "CONV_2D": ((19, 3, 3, 19), 0, "nhwcij,oijc->nhwo", "Conv2D"),
        "DEPTHWISE_CONV_2D": ((1, 3, 3, 19), 3, "nhwcij,xijc->nhwc", "DepthwiseConv2D"),
        "FULLY_CONNECTED": ((19, 40), 0, "nc,oc->no", "FullyConnected"),
    }[name]
    windowed = len(shape) == 4
    x = quantized(random(1, 6, 7, 19) if windowed else random(3, 40), dtype)
    offsets = random(19).reshape([-1 if a == axis else 1 for a in range(len(shape))])
    w = const(quantized(random(*shape) + offsets / 2, dtype, axis if by_channel else None))
    scales = np.float32(x.scales) * np.float32(w.scales)
    stored = np.rint(random(19) / scales).astype("int32" if dtype == "uint8" else "int64")
    bias = const(stored, scales=tuple(scales), zero_points=(0,) * len(scales))
    windows = np.lib.stride_tricks.sliding_window_view
    y = np.einsum(formula, windows(x.real(), (3, 3), (1, 2)) if windowed else x.real(), w.real())
    fields = {"padding": 1, "strideW": 1, "strideH": 1} if windowed else {}
    check(name, [x, w, bias], quantized(y + bias.real(), dtype), options, **fields)


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
@pytest.mark.parametrize(
    "parameters", [([0.5, 0, -0.25, 2], [0, -1, 0.3, 0.1]), ([0], [0.3]), ([-0.5], [0])]
)
def test_parameters_with_their_magnitudes_in_the_scales(dtype, parameters):
    a, b = np.float32(parameters)
    x = quantized(random(1, 5, 5, len(a)), dtype)
    y = np.where(x.real() < 0, x.real() * a, x.real())
    check("PRELU", [x, magnitudes_in_scales(a, dtype)], quantized(y, dtype))
    y = quantized(normalized(x.real(), (1, 2), 0.01) * a + b, dtype)
    inputs = [x, magnitudes_in_scales(a, dtype), magnitudes_in_scales(b, dtype)]
    check("INSTANCE_NORM", inputs, y, "InstanceNorm", epsilon=0.01)


@pytest.mark.parametrize(("dtype", "other"), [("uint8", "int16"), ("int16", "uint8")])
def test_mixed_precision_and_softmax(dtype, other):
    x = quantized(random(2, 9) * 3, dtype)
    check("QUANTIZE", [x], quantized(x.real(), other))
    y, steps = np.exp(x.real()) / np.exp(x.real()).sum(1, keepdims=True), np.iinfo(dtype).max
    output = Tensor(np.rint(y * steps).astype(dtype), scales=(1 / steps,), zero_points=(0,))
    check("SOFTMAX", [x], output, "Softmax", beta=1)


def test_a_calibrated_model_is_still_float():
    fields = {"quantization": table("QuantizationParameters", min=[-0.5], max=[0.5])}
    x = random(7)
    check("TANH", [Tensor(x, fields=fields)], Tensor(np.tanh(x), fields=fields))


def test_blockers_are_listed_together():
    x, model = Tensor(random(4)), Model()
    model.add("BCQ_FULLY_CONNECTED", [x], random(4)).add("BCQ_GATHER", [x], random(4))
    model.add("ADD", [x, const(random(4), fields={"compressionType": 1})], random(4))
    model.add("ADD", [x, const(random(4), fields={"type": -6})], random(4))
    with pytest.raises(
        twite.Error, match=r"(?s)4 operators.*BCQ_FULLY.*BCQ_GATHER.*Huffman.*MXFP4"
    ):
        twite.Session(bytes(model))


@pytest.mark.parametrize("name", ["MXFP4", "MXINT8"])
def test_mx_types_are_blockers(name):
    x = random(4)
    weights = const(x, fields={"type": enum("TensorType", name)})
    with pytest.raises(twite.Unsupported, match=f"ADD.*has type {name}"):
        twite.Session(bytes(Model().add("ADD", [x, weights], x)))


@pytest.mark.parametrize("scheme", ["MXQuantization", "BlockwiseQuantization"])
def test_quantization_by_blocks_is_a_blocker(scheme):
    details = {"detailsType": enum("QuantizationDetails", scheme), "details": table(scheme)}
    fields = {"quantization": table("QuantizationParameters", **details)}
    inputs = [random(1, 4), const(np.ones((2, 4), "int8"), fields=fields), None]
    with pytest.raises(twite.Unsupported, match=r"FULLY_CONNECTED.*by blocks"):
        twite.Session(bytes(Model().add("FULLY_CONNECTED", inputs, random(1, 2))))
