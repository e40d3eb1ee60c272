"""What the node tests leave out: older opsets, constant operands and corner cases."""

import numpy as np
import pytest
from onnx import helper
from onnx_models import (
    check_node,
    floats,
    ints,
    model_of,
    one_node,
    onnx_reference,
    onnx_runtime,
    session_of,
)

import twite

X = floats(2, 4, 5, 6)
F32 = np.float32
CHANNELS = [floats(4, seed=1), floats(4, seed=2), floats(4, seed=3), floats(4) ** 2]
ELEMENTS = [floats(4, 5, 6, seed=seed) ** 2 for seed in range(4)]
BYTES = (X * 40).astype(np.int8)
INT_MAX = 2**63 - 1


def case(op, opset, *operands, **options):
    return pytest.param(op, operands, options | {"opset": opset}, id=f"{op}-{opset}")


OLD_OPSETS = [
    case("AveragePool", 7, X, kernel_shape=[2, 3], pads=[1, 1, 0, 2], count_include_pad=1),
    case("BatchNormalization", 7, X, *ELEMENTS, spatial=0),
    case("BatchNormalization", 9, X, *CHANNELS, epsilon=0.1),
    case("Clip", 7, X, min=-0.5),
    case("Clip", 10, X, min=-0.5, max=0.25),
    case("Dropout", 7, X, ratio=0.3),
    case("Flatten", 9, X, axis=4),
    case("Gemm", 7, floats(3, 2), floats(4, 3), floats(2, 1), transA=1, transB=1, alpha=0.5),
    case("GroupNormalization", 18, X, floats(2), floats(2, seed=1), num_groups=2),
    case("Hardmax", 11, X, axis=2),
    case("LogSoftmax", 11, X, axis=-2),
    case("Pad", 7, X, pads=[0, 0, 1, 2, 0, 1, 0, -1], value=1.5),
    case("Pad", 10, X, pads=[0, 0, 1, 2, 0, 0, 3, 1], mode="reflect"),
    case("ReduceL2", 13, X, axes=[-1, 1], keepdims=0),
    case("ReduceMax", 11, X),
    case("ReduceMean", 17, X, axes=[2, 3]),
    case("ReduceSum", 12, X, axes=[0], keepdims=0),
    case("ReduceSum", 13, X, ints(1, -1)),
    case("Resize", 10, X, F32([1, 1, 1.5, 0.7])),
    case("Resize", 10, X, F32([1, 1, 2, 0.5]), mode="linear"),
    case("Resize", 11, X, F32([]), F32([]), ints(2, 4, 7, 4), mode="linear"),
    case("Slice", 9, X, starts=[1, -4], ends=[100, -1], axes=[3, 2]),
    case("Slice", 9, X, starts=[1], ends=[2]),
    case("Softmax", 7, X),
    case("Softmax", 12, X, axis=2),
    case("Split", 11, X, axis=-1, split=[1, 5], outputs=2),
    case("Split", 13, X, axis=3, outputs=3),
    case("Squeeze", 11, floats(1, 3, 1), axes=[-1]),
    case("Squeeze", 11, floats(1, 3, 1)),
    case("Unsqueeze", 11, X, axes=[-1, 1]),
    case("Upsample", 7, X, scales=[1.0, 1.0, 2.0, 3.0]),
    case("Upsample", 9, X, F32([1, 1, 1.5, 2]), mode="linear"),
]

CORNERS = [
    case("Clip", 13, X, None, F32(0.5)),
    case("Clip", 13, X, F32(1), F32(-1)),
    case("Clip", 13, ints(2**40 + 1, -5, 2**41), np.int64(0), np.int64(2**40 + 3)),
    case("CumSum", 14, floats(3, 37), np.int64(1), exclusive=1, reverse=1),
    case("DequantizeLinear", 13, BYTES, F32([0.5, 1, 2, 3]), np.int8([1, -2, 3, 0])),
    case("DynamicQuantizeLinear", 11, np.zeros(3, F32), outputs=3),
    case("Einsum", 12, floats(2, 3, 4), floats(4, 5), floats(5, 2), equation="bij,jk,kb->ib"),
    case("Einsum", 12, floats(2, 1, 3, 4), floats(1, 5, 4, 2), equation="...ij,...jk"),
    case("Einsum", 12, floats(3, 4, 3), floats(4), equation="aba,b->a"),
    case("Expand", 13, floats(3, 1), ints(2, 1, 0)),
    case("GatherElements", 13, floats(3, 4), ints([-1, 0], [2, -4]), axis=1),
    case("GatherND", 13, X, ints([[-1, 2]], [[0, -5]]), batch_dims=1),
    case("Gemm", 13, floats(2, 3), floats(3, 4), floats(1, 4), beta=2.0),
    case("InstanceNormalization", 13, floats(2, 4, 7), *CHANNELS[:2]),
    case("LRN", 13, X, size=3, alpha=0.5),
    case("MatMul", 13, floats(5), floats(2, 5, 3)),
    case("MatMulInteger", 10, BYTES, BYTES[0, 0].T, np.int8(3), np.int8([1, 2, 3, 4, 5])),
    case("Pad", 19, X, ints(0, 0, 2, -2, 0, 0, -1, 3), mode="wrap"),
    case("Pad", 19, X, ints(0, 0, 2, -2, 0, 0, -1, 3), mode="reflect"),
    case("Pow", 15, X, np.int64(3)),
    case("PRelu", 16, X, floats(4, 1, 1)),
    case("QuantizeLinear", 13, X, F32([0.01, 0.1, 1, 0.5]), np.uint8([0, 128, 3, 255])),
    case("ReduceLogSumExp", 18, X * 200, ints(1)),
    case("Reshape", 14, X, ints(0, -1, 0)),
    case("Slice", 13, X, ints(-1), ints(-INT_MAX), ints(2), ints(-2)),
    case("Slice", 13, X, ints(1), ints(INT_MAX), ints(3), ints(1000)),
    case("Slice", 13, X, ints(4), ints(2), ints(3)),
    case("Tile", 13, X, ints(2, 1, 0, 3)),
]


CORNER = np.abs(floats(2, 50, 2)) * 3
BOXES = np.concatenate([CORNER, CORNER + np.abs(floats(2, 50, 2, seed=1)) + 2], -1)
SCORES = floats(2, 3, 50)
TIES = np.round(X)
REGIONS = F32([[0.3, 1, 9, 7.5], [-5, -4, 3, 20], [4, 4, 4.2, 4.1], [20, 20, 30, 30]])
BINS = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
POOL = {"kernel_shape": [2, 3], "strides": [2, 1], "pads": [1, 1, 0, 2], "outputs": 2}
HEADS = [floats(2, 2, 7, 6, seed=1), floats(2, 2, 7, 3, seed=2)]
ANGLES = floats(9, 2)

SEARCHES = [
    case("Compress", 9, X, [False, True, True], axis=3),
    case("Compress", 11, X, [False, False]),
    case("MaxPool", 12, TIES, **POOL),
    case("MaxPool", 12, TIES, dilations=[2, 2], storage_order=1, ceil_mode=1, **POOL),
    case("MaxPool", 12, BYTES[0], kernel_shape=[3], auto_pad="SAME_LOWER", outputs=2),
    case("MaxPool", 12, TIES[None], kernel_shape=[2, 2, 3], storage_order=1, outputs=2),
    case(
        "MaxUnpool", 11, X[0, :2, :1, :2], ints([[1, 4]], [[5, 8]]), kernel_shape=[3], strides=[2]
    ),
    case("NonMaxSuppression", 10, BOXES, SCORES, ints(INT_MAX), F32([0.3]), F32([0.1])),
    case("NonMaxSuppression", 11, BOXES, SCORES, ints(4), F32([0.5]), center_point_box=1),
    case("NonMaxSuppression", 11, BOXES, SCORES, ints(4), F32([0.5]), F32([100])),
    case("NonMaxSuppression", 11, BOXES[:, :0], SCORES[..., :0], ints(4)),
    case("NonZero", 13, TIES),
    case("NonZero", 13, X * 0),
    case("Scatter", 9, floats(3, 4), ints([1, 0], [2, 3]), floats(2, 2), axis=1),
    case("ScatterElements", 18, floats(3, 4), ints([-1, 0], [2, 0]), floats(2, 2), reduction="max"),
    case("ScatterND", 16, X, ints([1, -1], [1, 3]), floats(2, 5, 6), reduction="mul"),
    case("ScatterND", 16, X, np.zeros((0, 3), np.int64), floats(0, 6)),
    case(
        "TfIdfVectorizer",
        9,
        ints([1, 2, 1, 1, 2], [2, 3, 3, 1, 3]),
        mode="TFIDF",
        min_gram_length=1,
        max_gram_length=2,
        max_skip_count=1,
        pool_int64s=[1, 3, 1, 2, 3, 3],
        ngram_counts=[0, 2],
        ngram_indexes=[0, 1, 2, 3],
        weights=[0.5, 2.0, 3.0, 4.0],
    ),
    case("TopK", 9, TIES, k=2, axis=1, outputs=2),
    case("TopK", 11, TIES, ints(3), largest=0, outputs=2),
    case("TopK", 11, X, ints(0), outputs=2),
    case("Unique", 11, TIES, sorted=0, outputs=4),
    case("Unique", 11, np.sign(X[:1, :2]), axis=-1, outputs=4),
]

REGIONS_AND_SIGNALS = [
    case("Det", 11, floats(2, 3, 7, 7)),
    case("Det", 11, F32([[0, 1, 2], [0, 3, 4], [0, 5, 7]])),
    case("DFT", 17, floats(2, 12, 3, 1), onesided=1),
    case("DFT", 17, floats(2, 3, 7, 2), np.int64(10), axis=2, inverse=1),
    case("DFT", 20, floats(2, 9, 1), np.int64(5), onesided=1),
    case(
        "MaxRoiPool",
        21,
        X,
        np.c_[F32([0, 1, 1, 0]), REGIONS],
        pooled_shape=[2, 3],
        spatial_scale=0.5,
    ),
    case("MelWeightMatrix", 17, np.array(80), 400, 16000, F32(20), F32(7600)),
    case("RoiAlign", 10, X, REGIONS, ints(0, 1, 1, 0), **BINS),
    case("RoiAlign", 16, X, REGIONS, ints(0, 1, 1, 0), **BINS),
    case("RoiAlign", 16, X, REGIONS, ints(0, 1, 1, 0), sampling_ratio=2, mode="max", **BINS),
    case("RoiAlign", 16, X, REGIONS[:0], ints(), **BINS),
    case("STFT", 17, floats(2, 100, 1), np.int64(7), floats(16)),
    case("STFT", 17, floats(2, 100), np.int64(16), None, np.int64(32), onesided=0),
]

# ONNX Runtime lacks these forms, or is less exact on them.
BY_THE_REFERENCE = [
    case("Attention", 23, X, *HEADS, floats(5, 7) > 1, is_causal=1, softcap=2.0),
    case("Attention", 24, X, *HEADS, floats(4, 5, 6), None, None, ints(3, 6), is_causal=1),
    case(
        "DeformConv",
        19,
        X,
        floats(6, 2, 2, 3),
        floats(2, 24, 3, 4) * 2,
        floats(6),
        floats(2, 12, 3, 4),
        group=2,
        offset_group=2,
        strides=[2, 1],
        pads=[1, 1, 0, 1],
        dilations=[1, 2],
    ),
    case("DFT", 20, floats(2, 5, 2), np.int64(9), inverse=1, onesided=1),
    case("DFT", 20, floats(2, 5, 2), np.int64(6), inverse=1, onesided=1),
    case("Pack", 29, np.uint8(abs(BYTES) % 7), radix=7, group_size=4, axis=2, output_type=12),
    case(
        "RotaryEmbedding",
        23,
        X,
        np.cos(ANGLES),
        np.sin(ANGLES),
        ints([0, 8, 2, 3, 1], [4] * 5),
        rotary_embedding_dim=4,
        interleaved=1,
    ),
    case("STFT", 17, floats(2, 100, 1), np.int64(7), floats(20)),
    case("TensorScatter", 24, X, floats(2, 4, 3, 6), ints(4, 1), mode="circular"),
    case("Unpack", 29, BYTES.view(np.uint8), np.int64(9), bits=5),
]


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize(
    ("op", "operands", "options"), OLD_OPSETS + CORNERS + SEARCHES + REGIONS_AND_SIGNALS
)
def test_operator(op, operands, options, dynamic):
    check_node(op, *operands, dynamic=dynamic, **options)


@pytest.mark.parametrize(("op", "operands", "options"), BY_THE_REFERENCE)
def test_operator_against_the_reference(op, operands, options):
    check_node(op, *operands, peer=onnx_reference, **options)


BLOCK_BYTES = {
    "q4_0": 18,
    "q4_1": 20,
    "q5_0": 22,
    "q5_1": 24,
    "q8_0": 34,
    "q8_1": 36,
    "iq4_nl": 18,
    "mxfp4": 17,
}
LARGE_BLOCK_BYTES = {
    "q2_k": 84,
    "q3_k": 110,
    "q4_k": 144,
    "q5_k": 176,
    "q6_k": 210,
    "q8_k": 292,
    "tq2_0": 66,
}


@pytest.mark.parametrize(("name", "size"), (BLOCK_BYTES | LARGE_BLOCK_BYTES).items())
def test_gguf_blocks(name, size):
    blocks = np.random.default_rng(size).integers(0, 256, 20 * size, np.uint8)
    shape = [10, 64 if name in BLOCK_BYTES else 512]
    with np.errstate(all="ignore"):
        check_node(
            "DequantizePacked",
            blocks,
            opset=29,
            peer=onnx_reference,
            format=f"gguf:{name}",
            shape=shape,
        )


@pytest.mark.parametrize(
    ("op", "operands", "options"),
    [
        case("Attention", 23, X, floats(2, 3, 7, 6), floats(2, 3, 7, 6)),
        case("Compress", 11, X, [False, False, True], axis=0),
        case("DFT", 20, floats(4, 3)),
        case("MaxUnpool", 11, floats(1, 1, 1), ints([[2]]), kernel_shape=[2]),
        case("RoiAlign", 16, X, REGIONS * F32(1e30), ints(0, 1, 1, 0)),
        case("RoiAlign", 16, X, REGIONS * F32("nan"), ints(0, 1, 1, 0)),
        case("RoiAlign", 16, X, REGIONS, ints(0, 1, 2, 0)),
        case("ScatterElements", 18, floats(3, 4), ints([4]), floats(1, 1), axis=1),
        case("STFT", 17, floats(1, 8, 1), np.int64(0)),
        case("TensorScatter", 24, X, floats(2, 4, 3, 6), ints(3, 0)),
        case("TopK", 11, X, ints(7), outputs=2),
        case("Unpack", 29, np.uint8([1, 2]), np.int64(9), bits=5),
    ],
)
def test_bad_operands_are_refused_with_the_node_named(op, operands, options):
    with pytest.raises(twite.Error, match='node "layer"'):
        session_of(one_node(op, *operands, **options)).run([operands[0]])


def test_lrn_of_even_size():
    # ONNX Runtime takes only odd sizes.
    check_node("LRN", floats(4, 4, 2, 3), size=2, alpha=0.5, peer=onnx_reference)


@pytest.mark.parametrize(
    "alignment",
    ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"],
)
@pytest.mark.parametrize(
    "options",
    [
        {"nearest_mode": "floor"},
        {"nearest_mode": "ceil"},
        {"nearest_mode": "round_prefer_floor"},
        {"nearest_mode": "round_prefer_ceil"},
        {"mode": "linear"},
        {"mode": "cubic"},
    ],
    ids=lambda options: next(iter(options.values())),
)
@pytest.mark.parametrize(
    "target",
    [(F32([1, 1, 2, 0.5]),), (F32([1, 1, 0.75, 1.25]),), (None, ints(1, 2, 1, 16))],
    ids=["whole", "fraction", "sizes"],
)
def test_resize(alignment, options, target):
    x = floats(1, 2, 5, 8)
    check_node("Resize", x, None, *target, coordinate_transformation_mode=alignment, **options)


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize("outside", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("align", [0, 1])
def test_grid_sample(mode, outside, align):
    options = {"mode": mode, "padding_mode": outside, "align_corners": align}
    check_node("GridSample", X, floats(2, 7, 3, 2) * 2, opset=16, **options)


def test_resize_by_a_scale_that_is_stored_rounded():
    options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    check_node("Resize", floats(1, 1, 7, 10), None, F32([1, 1, 0.6, 0.7]), **options)


@pytest.mark.parametrize("backend", ["reference", "cpu", "opencl"])
def test_a_masked_key_may_hold_anything(backend):
    """As a stale slot of a cache does."""
    nodes = [
        helper.make_node("MatMul", ["q", "k"], ["scores"]),
        helper.make_node("Where", ["hidden", "fill", "scores"], ["masked"]),
        helper.make_node("Softmax", ["masked"], ["weights"]),
        helper.make_node("MatMul", ["weights", "v"], ["y"]),
    ]
    inputs = {"q": floats(9, 4), "k": floats(4, 6, seed=1), "v": floats(6, 5, seed=2)}
    inputs["k"][:, 4:] = [np.nan, np.inf]
    model = model_of(nodes, inputs, {"hidden": np.arange(6) >= 4, "fill": np.float32(-np.inf)})
    session = session_of(model, backend)
    assert any("attention" in step.operators for step in session.plan().steps)
    np.testing.assert_allclose(session.run(inputs)[0], onnx_runtime(model, inputs)[0], atol=1e-5)
