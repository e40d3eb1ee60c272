"""ONNX Runtime's own operators, against ONNX Runtime."""

import math

import ml_dtypes
import numpy as np
import pytest
from onnx import helper
from onnx_models import BACKENDS, assert_same, floats, ints, model_of, onnx_runtime, session_of

import twite

f32, i32, u8, i8 = np.float32, np.int32, np.uint8, np.int8


class Fed:
    """Marks an operand as an input of the model. By default the first is one too."""

    def __init__(self, value):
        self.value = value


def case(op, *operands, outputs=1, fed=0, domain="com.microsoft", **attributes):
    names = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
    inputs, constants = {}, {}
    for name, x in zip(names, operands, strict=True):
        if name:
            is_fed = name == f"x{fed}" or isinstance(x, Fed)
            (inputs if is_fed else constants)[name] = np.asarray(getattr(x, "value", x))
    results = [f"y{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    node = helper.make_node(op, names, results, domain=domain, **attributes)
    model = model_of([node], inputs, constants, [name for name in results if name])
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return pytest.param(model, inputs, id=op)


def stored(dtype, *shape, seed=0):
    # Seven bits, which ONNX Runtime multiplies without saturating on every CPU.
    low = -64 if dtype == i8 else 0
    return np.random.default_rng([seed, *shape]).integers(low, low + 128, shape).astype(dtype)


def scales(*shape):
    return np.asarray(0.01 + 0.02 * np.abs(floats(*shape)), f32)


def integer_cases(t):
    x, y = (stored(t, 2, 4, 5, 6, seed=seed) for seed in (0, 1))
    a, b, out = (f32(0.05), t(9)), (f32(0.03), t(20)), (f32(0.04), t(30))
    unit = f32(1 / 256), t(np.iinfo(t).min)
    m, w, bias = stored(t, 5, 9), stored(i8, 9, 7), stored(i32, 7) * 20
    yield case("QLinearAdd", x, *a, Fed(y[0, :, :1]), *b, *out)
    yield case("QLinearMul", x, *a, y, *b, f32(0.1), t(3))
    yield case("QLinearSigmoid", x, *a, *unit)
    yield case("QLinearLeakyRelu", x, *a, *out, alpha=0.2)
    yield case("QLinearWhere", x > 20, x, *a, Fed(y), *b, *out)
    yield case("QLinearConcat", *out, Fed(x), *a, Fed(y), *out, y, *b, axis=-3)
    yield case("NhwcMaxPool", x, kernel_shape=[2, 3], strides=[2, 1], pads=[0, 1, 1, 0])
    for last in (0, 1):
        window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "channels_last": last}
        yield case("QLinearAveragePool", x, *a, *out, count_include_pad=last, **window)
        yield case("QLinearGlobalAveragePool", x, *a, *out, channels_last=last)
    for opset in (11, 13):
        yield case("QLinearSoftmax", x, *a, *unit, axis=2, opset=opset)
    filters = stored(i8, 3, 6, 2, 2), f32(0.002), i8(0)
    yield case("QLinearConv", x, *a, *filters, *out, channels_last=1)
    yield case("QGemm", m, *a, w, f32(0.002), i8(1), bias, *out, alpha=0.5)
    yield case("QGemm", m.T, *a, w.T, scales(7), np.zeros(7, i8), bias[None], transA=1, transB=1)
    yield case("QGemm", m, *a, w, f32(0.002), i8(0), stored(i32, 5, 7) * 20, *out)


def product_cases():
    a, w = stored(u8, 2, 5, 32), stored(i8, 32, 12)
    zeros = stored(i8, 12) // 16
    yield case("DynamicQuantizeMatMul", floats(2, 5, 32), w, scales(12), zeros, floats(12))
    yield case("DynamicQuantizeMatMul", floats(32), w, f32(0.02))
    yield case("MatMulIntegerToFloat", a, w, Fed(f32(0.1)), scales(12), Fed(u8(77)), zeros)
    yield case("MatMulInteger", a, Fed(w), Fed(u8(77)), Fed(zeros), domain="")
    yield case("MatMulInteger", a, Fed(stored(u8, 2, 32, 3)), u8(3), Fed(u8(99)), domain="")
    image, filters = stored(u8, 1, 4, 7, 6), stored(u8, 6, 2, 3, 3)
    for padding in ({"pads": [1, 0, 2, 1]}, {"auto_pad": "SAME_UPPER", "strides": [2, 2]}):
        yield case(
            "ConvInteger", image, filters, Fed(u8(99)), u8(60), domain="", group=2, **padding
        )
    for bits in (2, 4, 8):
        sizes = {"K": 40, "N": 6, "bits": bits, "block_size": 16}
        packed = stored(u8, 6, 3, 2 * bits) * 2 + stored(u8, 6, 3, 2 * bits, seed=1) % 2
        x = floats(2, 3, 40)
        yield case("MatMulNBits", x, packed, scales(18), **sizes)
        zeros = stored(u8, 6, -(-3 * bits // 8))
        yield case("MatMulNBits", x, packed, scales(6, 3), zeros, None, floats(6), **sizes)
    sizes, packed = {"K": 32, "N": 6, "block_size": 16}, stored(u8, 6, 2, 8)
    yield case("MatMulNBits", floats(3, 32), packed, scales(12), floats(12) + 8, **sizes)
    yield case("MatMulNBits", floats(3, 32), packed, scales(12), None, stored(i32, 32) % 2, **sizes)
    rows = Fed(ints([4, 0, -1], [2, 2, 1]))
    for t in (ml_dtypes.int4, ml_dtypes.uint4, u8):
        table = (stored(u8, 5, 48) % (16 if t != u8 else 128)).astype(t)
        for zeros in (None, table[:, :3]):
            rest = table, rows, scales(5, 6 if t == u8 else 3), zeros
            yield case("GatherBlockQuantized", *rest, block_size=16, fed=1)
    for t in (np.int16, np.uint16):
        yield case("QuantizeLinear", floats(3, 4) * 9, scales(4) / 99, np.full(4, 500, t), axis=1)
        yield case("DequantizeLinear", stored(t, 3, 4) * 99, f32(0.01), t(500))


def fused_cases():
    x, y, gamma, beta, bias = floats(2, 3, 8), floats(1, 3, 8), *floats(3, 8)
    yield case("Gelu", x)
    yield case("FastGelu", x)
    yield case("FastGelu", x, bias)
    yield case("BiasGelu", x, bias)
    yield case("QuickGelu", x)
    yield case("QuickGelu", x, alpha=1.0)
    yield case("SimplifiedLayerNormalization", x, gamma, domain="", outputs=2)
    ends = ["y", "", "", "sum"]
    yield case("SkipLayerNormalization", x, Fed(y), gamma, beta, bias, outputs=ends)
    yield case("SkipLayerNormalization", x, y[0], gamma, epsilon=0.1)
    yield case("SkipSimplifiedLayerNormalization", x, Fed(y), gamma, bias, outputs=ends)
    yield case("FusedMatMul", x, Fed(floats(2, 5, 8)), transB=1, alpha=0.3)
    yield case("FusedMatMul", x, floats(2, 3, 4), transA=1, transBatchA=1, transBatchB=1)
    for name, parameters in {
        "Relu": [],
        "Tanh": [],
        "Sigmoid": [],
        "LeakyRelu": [0.1],
        "HardSigmoid": [0.2, 0.4],
        "Elu": [0.7],
        "Softplus": [],
        "Softsign": [],
    }.items():
        named = dict(zip(["activation_alpha", "activation_beta"], parameters, strict=False))
        yield case("FusedGemm", x[0], floats(8, 8), bias, activation=name, beta=0.5, **named)
    selu = {"activation": "Selu", "activation_alpha": 1.5, "activation_gamma": 1.2}
    yield case("FusedGemm", x[0], floats(8, 8), bias, **selu)
    yield case("TransposeMatMul", x, floats(2, 3, 4), transA=1, alpha=0.3)
    image, filters = floats(1, 3, 5, 5), floats(8, 3, 3, 3)
    yield case("FusedConv", image, filters, bias, Fed(floats(1, 8, 3, 3)), activation="Relu")
    yield case("FusedConv", image, filters, activation="Clip", activation_params=[-1.0, 2.0])

    tokens, segments = stored(i32, 2, 3) % 9, stored(i32, 2, 3) % 2
    mask = Fed(i32([[1, 1, 1], [1, 0, 0]]))
    tables = floats(9, 8), floats(5, 8), floats(2, 8)
    yield case("EmbedLayerNormalization", tokens, segments, *tables, gamma, beta, mask, outputs=3)
    rest = *tables[:2], None, gamma, beta, None, Fed(i32([[4, 0, 2]]))
    yield case("EmbedLayerNormalization", tokens, None, *rest, outputs=2)
    tables = [stored(u8, *shape) for shape in [(9, 8), (5, 8), (2, 8), (8,), (8,)]]
    rest = *tables, mask, *scales(5), *stored(u8, 5)
    yield case("QEmbedLayerNormalization", tokens, segments, *rest, outputs=2)


def attention_cases():
    x, weights, bias = floats(2, 3, 16), floats(16, 48) / 4, floats(48)
    flags = i32([[1, 1, 1, 0, 1], [0, 1, 1, 1, 0]])
    for mask in (None, i32([3, 2]), i32([3, 2, 1, 0]), flags[:, 2:], stored(i32, 2, 3, 3) % 3):
        yield case("Attention", x, weights, bias, None if mask is None else Fed(mask), num_heads=2)
    past, term = Fed(floats(2, 2, 2, 2, 8)), floats(1, 2, 3, 3)
    causal = {"num_heads": 2, "unidirectional": 1}
    yield case("Attention", x, weights, bias, flags, past, outputs=2, **causal)
    sizes = {"num_heads": 2, "qkv_hidden_sizes": [12, 12, 24], "scale": 0.2}
    yield case("Attention", x, weights, bias, None, None, term, **sizes)
    rest = stored(i8, 16, 48), bias, Fed(f32(0.01)), scales(48), flags, Fed(u8(60)), i8(0), past
    yield case("QAttention", stored(u8, 2, 3, 16), *rest, outputs=2, **causal)

    k, v = map(Fed, floats(2, 2, 5, 16))
    yield case("MultiHeadAttention", x, k, v, bias, Fed(flags), num_heads=2)
    yield case("MultiHeadAttention", x, *map(Fed, floats(2, 2, 2, 5, 8)), num_heads=2)
    k, v = map(Fed, floats(2, 2, 3, 16))
    pasts = map(Fed, floats(2, 2, 2, 2, 8))
    rest = k, v, None, None, floats(2, 1, 3, 5), *pasts
    yield case("MultiHeadAttention", x, *rest, outputs=3, **causal)

    angles = floats(12, 8)
    cos, sin = np.cos(angles), np.sin(angles)
    positions = Fed(ints([0, 1, 2], [5, 3, 9]))
    yield case("RotaryEmbedding", x, positions, cos[:, :4], sin[:, :4])
    yield case("RotaryEmbedding", floats(2, 2, 3, 16), Fed(ints(4)), cos, sin, interleaved=1)
    part = {"num_heads": 2, "rotary_embedding_dim": 4}
    yield case("RotaryEmbedding", x, positions, cos[:, :2], sin[:, :2], **part)

    def grouped(queries, past, lasts, *rest, packed=False, **attributes):
        batch = len(lasts)
        qkv = [floats(batch, queries, 64), *map(Fed, floats(2, batch, queries, 32))]
        return case(
            "GroupQueryAttention",
            *([floats(batch, queries, 128), None, None] if packed else qkv),
            *map(Fed, floats(2, batch, 2, past, 16)),
            Fed(i32(lasts)),
            Fed(i32(max(lasts) + 1)),
            *rest,
            outputs=3,
            num_heads=4,
            kv_num_heads=2,
            **attributes,
        )

    yield grouped(4, 0, [3, 3], cos, sin, do_rotary=1)
    yield grouped(1, 5, [5, 3], cos, sin, do_rotary=1, rotary_interleaved=1, packed=True)
    yield grouped(3, 4, [6], local_window_size=3, softcap=2.0)
    yield grouped(1, 8, [4], smooth_softmax=1)
    yield grouped(2, 3, [4], None, None, None, floats(1, 4, 2, 5), floats(4))


@pytest.mark.parametrize(("model", "inputs"), [*integer_cases(u8), *integer_cases(i8)])
def test_integer_operators_are_within_a_step(model, inputs):
    (expected,) = onnx_runtime(model, inputs)
    (first,), (second,) = (session_of(model, backend).run(inputs) for backend in BACKENDS)
    assert (first.shape, first.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(f32(first), f32(expected), 1e-5, expected.dtype != f32)
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    ("model", "inputs"), [*product_cases(), *fused_cases(), *attention_cases()]
)
def test_operators_match(model, inputs):
    expected = onnx_runtime(model, inputs)
    for backend in BACKENDS:
        assert_same(session_of(model, backend).run(inputs), expected, atol=1e-4)


def defined_cases():
    """Operators that ONNX Runtime has no CPU kernel for, with results by their definitions."""

    def softmax(x):
        return np.exp(x) / np.exp(x).sum(-1, keepdims=True)

    x, skip = floats(2, 2, 3, 4, 6)
    gamma, beta, bias = floats(3, 6)
    yield case("BiasAdd", x, bias, skip), [x + bias + skip]
    for inner, term in enumerate([skip[:1], skip[:, :1, :1]]):
        yield case("BiasSoftmax", x, term, axis=3, is_inner_broadcast=inner), [softmax(x + term)]
    a, b = np.split(x + bias, 2, -1)
    yield (
        case("BiasSplitGelu", x, bias),
        [a * b * (1 + f32(np.vectorize(math.erf)(b / 2**0.5))) / 2],
    )
    w = floats(6, 6)
    y = x @ w + bias
    gelu = y * (1 + np.tanh((2 / math.pi) ** 0.5 * (y + 0.044715 * y**3))) / 2
    yield case("GemmFastGelu", x, w, bias), [gelu]
    filters = floats(6, 2, 3, 6)
    windows = np.lib.stride_tricks.sliding_window_view(x, (2, 3), (1, 2))
    y = np.einsum("nhwcij,oijc->nhwo", windows, filters) + bias
    yield case("NhwcConv", x, filters, bias, strides=[2, 1]), [y[:, ::2]]
    first = [np.moveaxis(t, 3, 1) for t in (x, filters, y * np.clip(y / 6 + 0.5, 0, 1))]
    yield case("FusedConv", *first[:2], bias, activation="HardSwish"), first[2:]

    packed = floats(2, 4, 2, 3, 5)
    q, k, v = np.moveaxis(packed, 3, 0)
    weights = softmax(np.einsum("bshd,bthd->bhst", q, k) / 5**0.5)
    y = np.einsum("bhst,bthd->bshd", weights, v).reshape(2, 4, 10)
    yield case("MultiHeadAttention", packed, num_heads=2), [y]
    yield case("MultiHeadAttention", q.reshape(y.shape), packed[:, :, :, 1:], num_heads=2), [y]

    total = x + skip + bias
    groups = total.reshape(2, 12, 2, 3)
    y = (groups - groups.mean((1, 3), keepdims=True)) / groups.std((1, 3), keepdims=True)
    y = y.reshape(x.shape) * gamma + beta
    rest = gamma, beta, skip, bias
    swish = y / (1 + np.exp(-y))
    yield case("SkipGroupNorm", x, *rest, groups=2, activation=1, outputs=2), [swish, total]
    first = {"groups": 2, "activation": 0, "channels_last": 0}
    yield case("GroupNorm", np.moveaxis(total, 3, 1), *rest[:2], **first), [np.moveaxis(y, 3, 1)]
    q = stored(u8, 3, 4)
    rest = f32(0.5), u8(0), f32(0.125), u8(0)
    yield case("QLinearReduceMean", q // 4, *rest, axes=[1], keepdims=0), [u8((q // 4).sum(1))]


@pytest.mark.parametrize(("built", "expected"), list(defined_cases()))
def test_operators_follow_their_definitions(built, expected):
    model, inputs = built.values
    for backend in BACKENDS:
        assert_same(session_of(model, backend).run(inputs), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("built", "message"),
    [
        (case("FusedConv", floats(1, 1, 2), floats(1, 1, 1), activation="Odd"), "Odd"),
        (case("Attention", floats(1, 2, 4), floats(4, 12), num_heads=3), "into 3 heads"),
        (
            case("MatMulNBits", floats(32), stored(u8, 2, 16), scales(2), K=32, N=2, block_size=16),
            "1 scales do not suit 32 values",
        ),
    ],
)
def test_bad_nodes_are_named(built, message):
    model, inputs = built.values
    with pytest.raises(twite.Error, match=message):
        session_of(model).run(inputs)
