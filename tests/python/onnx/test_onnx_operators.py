"""What the node tests leave out: older opsets, constant operands and corner cases."""

import numpy as np
import pytest
from onnx_models import check_node, floats, ints, onnx_reference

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


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize(("op", "operands", "options"), OLD_OPSETS + CORNERS)
def test_operator(op, operands, options, dynamic):
    check_node(op, *operands, dynamic=dynamic, **options)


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
