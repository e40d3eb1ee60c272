"""Arithmetic, reductions, conversions, data movement and signals, against NumPy."""

import math

import numpy as np

from case_table import Case, floats, integers
from twite.ops import Quantized, QuantizedType

A, B = floats(3, 5), floats(5, seed=1)
POSITIVE = floats(3, 5, low=0.1)
HALVES = np.arange(-7, 8, dtype=np.float32).reshape(3, 5) / 2
CUBE = floats(3, 4, 5)
IMAGE = floats(2, 4, 6, 12)
BYTES = [integers(3, 5, dtype=np.uint8, seed=seed) for seed in (0, 1)]
MASKS = [x * (x > 128) for x in BYTES]
Q1, Q2 = Quantized(BYTES[0], 0.25, 120), Quantized(BYTES[1], 0.125, 100)
Q_TYPE = QuantizedType(np.uint8, 0.5, 128)


def real(q):
    return (
        q.values.astype(np.float64) - q.dtype.quantization.zero_point
    ) * q.dtype.quantization.scale


def stored(x, scale=0.5, zero_point=128, dtype=np.uint8):
    return saturated(np.rint(x / scale) + zero_point, dtype)


def saturated(x, dtype):
    return np.clip(x, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def edges(dtype):
    """The numbers around the limits and the middle of an integer type."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    numbers = [low, low + 1, low // 2, max(low, -1), 0, 1, 2, high // 2 + 1, high - 1, high]
    return np.array(numbers, dtype)


def sum_case(name, function, dtype, overflow):
    def expected(a, b):
        if overflow == "wrap":
            return function(a, b)
        return saturated(function(a.astype(object), b.astype(object)), dtype)

    arm = {"add": "ArithmeticAddition", "sub": "ArithmeticSubtraction"}[name]
    operands = [edges(dtype)[:, None], edges(dtype)]
    return Case(name, operands, expected, {"overflow": overflow}, arm=arm)


def table(arm, operands, **functions):
    return [Case(name, operands, function, arm=arm) for name, function in functions.items()]


ARITHMETIC = [
    Case("add", [A, B], np.add, arm="ArithmeticAddition"),
    Case("sub", [A, B], np.subtract, arm="ArithmeticSubtraction"),
    Case("add", [Q1, Q2], lambda a, b: stored(real(a) + real(b)), {"dtype": Q_TYPE}),
    sum_case("add", np.add, np.uint8, "saturate"),
    sum_case("add", np.add, np.int16, "saturate"),
    sum_case("add", np.add, np.int16, "wrap"),
    sum_case("sub", np.subtract, np.uint8, "saturate"),
    sum_case("sub", np.subtract, np.int32, "saturate"),
    sum_case("sub", np.subtract, np.uint8, "wrap"),
    *table(
        "ElementwiseOperations",
        [POSITIVE, B],
        div=np.divide,
        minimum=np.minimum,
        maximum=np.maximum,
        pow=np.power,
        squared_difference=lambda a, b: (a - b) ** 2,
    ),
    *table("", [A, B], floor_div=np.floor_divide, mod=np.mod),
    Case(
        "squared_difference",
        [Q1, Q2],
        lambda a, b: stored((real(a) - real(b)) ** 2, 8, 0),
        {"dtype": QuantizedType(np.uint8, 8, 0)},
    ),
    Case("prelu", [A, B], lambda a, b: np.where(a < 0, a * b, a), arm="PReluLayer"),
    Case("where", [MASKS[0], A, B], np.where, arm="Select"),
    Case(
        "add_mul_add",
        [A, POSITIVE, B, floats(5)],
        lambda a, b, scale, shift: (np.clip((a + b) * scale + shift, 0, 2), a + b),
        {"clamp": (0, 2), "with_sum": True},
        arm="AddMulAdd",
    ),
    Case(
        "add_mul_add",
        [Q1, Q2, HALVES[1], HALVES[0]],
        lambda a, b, scale, shift: stored((real(a) + real(b)) * scale + shift),
        {"dtype": Q_TYPE},
    ),
    *table("ElementwiseUnaryLayer", [HALVES], exp=np.exp, neg=np.negative, abs=np.abs),
    *table("ElementwiseUnaryLayer", [HALVES], round=np.rint, sin=np.sin),
    *table("ElementwiseUnaryLayer", [POSITIVE], rsqrt=lambda x: x**-0.5, log=np.log),
    *table("Floor", [HALVES], floor=np.floor),
    *table("", [HALVES], ceil=np.ceil, sign=np.sign, cos=np.cos),
    *table("", [POSITIVE], sqrt=np.sqrt, erf=np.vectorize(math.erf)),
]

LOGIC = [
    *table(
        "Comparison",
        [HALVES, HALVES[1]],
        equal=np.equal,
        not_equal=np.not_equal,
        less=np.less,
        less_equal=np.less_equal,
        greater=np.greater,
        greater_equal=np.greater_equal,
    ),
    Case("logical_and", MASKS, np.logical_and, arm="Logical LogicalAnd"),
    Case("logical_or", MASKS, np.logical_or, arm="Logical LogicalOr"),
    Case("logical_xor", MASKS, np.logical_xor),
    Case("logical_not", MASKS[:1], np.logical_not, arm="Logical LogicalNot"),
    Case("bitwise_and", BYTES, np.bitwise_and, arm="BitwiseAnd"),
    Case("bitwise_or", BYTES, np.bitwise_or, arm="BitwiseOr"),
    Case("bitwise_xor", BYTES, np.bitwise_xor, arm="BitwiseXor"),
    Case("bitwise_not", BYTES[:1], np.invert, arm="BitwiseNot"),
]


def top_k(x, k, axis, largest):
    """Among equals the first comes first, and NaN is the largest."""
    keys = np.nan_to_num(x.astype(np.float64), nan=np.inf)
    order = np.argsort(-keys if largest else keys, axis, kind="stable").take(range(k), axis)
    return np.take_along_axis(x, order, axis), order


def top_k_case(x, **settings):
    return Case("top_k", [x], lambda x: top_k(x, **settings), settings)


TIES = integers(3, 9, 5, low=-3, high=3).astype(np.float32)
REDUCTIONS = [
    Case("sum", [CUBE], np.sum, arm="ReductionOperation"),
    Case("prod", [CUBE], lambda x: x.prod(1), {"axis": 1}, arm="ReductionOperation"),
    Case("min", [CUBE], lambda x: x.min(1), {"axis": -2}, arm="ReductionOperation"),
    Case("max", [CUBE], lambda x: x.max(0), {"axis": 0}, arm="ReductionOperation"),
    Case("sum_of_squares", [CUBE], lambda x: (x * x).sum(1), {"axis": 1}, arm="ReductionOperation"),
    Case(
        "mean",
        [CUBE],
        lambda x: x.mean((0, 1), keepdims=True),
        {"axis": [1, 0], "keepdims": True},
        arm="ReductionOperation ReduceMean",
    ),
    Case("argmax", [TIES], lambda x: x.argmax(-1), arm="ReductionOperation ArgMinMaxLayer"),
    Case(
        "argmin",
        [TIES],
        lambda x: x.argmin(1, keepdims=True).astype(np.int32),
        {"axis": 1, "keepdims": True, "dtype": np.int32},
        arm="ReductionOperation ArgMinMaxLayer",
    ),
    top_k_case(TIES, k=4, axis=1, largest=True),
    top_k_case(TIES, k=5, axis=-1, largest=False),
    Case(
        "in_top_k",
        [TIES[0], integers(9, dtype=np.uint32, high=4)],
        lambda x, targets: x[range(9), targets] >= np.sort(x)[:, -2],
        {"k": 2},
        arm="TopKV",
    ),
]

SHORTS = edges(np.int16)
CONVERSIONS = [
    Case("cast", [SHORTS], lambda x: saturated(x, np.uint8), {"dtype": np.uint8}, arm="Cast"),
    Case(
        "cast",
        [SHORTS],
        lambda x: x.astype(np.uint8),
        {"dtype": np.uint8, "overflow": "wrap"},
        arm="Cast",
    ),
    Case("cast", [A * 99], lambda x: saturated(x, np.int8), {"dtype": np.int8}, arm="Cast"),
    Case(
        "cast",
        BYTES[:1],
        lambda x: x.astype(np.int16) << 7,
        {"dtype": np.int16, "shift_bits": 7},
        arm="DepthConvertLayer",
    ),
    Case(
        "cast",
        [integers(40, dtype=np.int16, low=-500, high=3000)],
        lambda x: saturated(x >> 3, np.uint8),
        {"dtype": np.uint8, "shift_bits": 3},
        arm="DepthConvertLayer",
    ),
    Case("quantize", [A * 40], stored, {"dtype": Q_TYPE}, arm="QuantizationLayer"),
    Case("quantize", [Q1], lambda x: stored(real(x)), {"dtype": Q_TYPE}, arm="QuantizationLayer"),
    Case("dequantize", [Q1], real, arm="DequantizationLayer"),
]


def space_to_depth(x, block, channel_major=False):
    places = [x[:, i::block, j::block] for i in range(block) for j in range(block)]
    joined = np.stack(places, -1 if channel_major else -2)
    return joined.reshape(*joined.shape[:3], -1)


def space_to_batch(x):
    x = np.pad(x, [(0, 0), (1, 1), (2, 1), (0, 0)])
    return np.concatenate([x[:, i::2, j::3] for i in range(2) for j in range(3)])


def scatter_case(combine, function):
    def expected(x, indices, updates):
        x = x.copy()
        for index, update in zip(indices, updates, strict=True):
            x[tuple(index)] = function(x[tuple(index)], update)
        return x

    indices = np.array([[2, 1], [0, 3], [2, 1]], np.int32)
    return Case("scatter_nd", [CUBE, indices, A], expected, {"combine": combine}, arm="Scatter")


def border_cases(mode, **fill):
    widths = [(0, 0), (1, 0), (1, 2), (0, 0)]
    settings = {"before": [0, 1, 1, 0], "after": [0, 0, 2, 0], "mode": mode, **fill}

    def pad(x):
        return np.pad(x, widths, mode, **({"constant_values": fill["fill"]} if fill else {}))

    return [
        Case("pad", [IMAGE], pad, settings, arm="PadLayer"),
        Case("fill_border", [IMAGE], lambda x: pad(x[:, 1:, 1:-2]), settings, arm="FillBorder"),
    ]


PADDED = {"block": [2, 3], "pad_before": [1, 2], "pad_after": 1}
CROPPED = {"block": [2, 3], "crop_before": [1, 2], "crop_after": 1}
MOVEMENT = [
    Case("copy", [CUBE], np.copy, arm="Copy"),
    Case("reshape", [CUBE], lambda x: x.reshape(6, 10), {"shape": [-1, 10]}, arm="ReshapeLayer"),
    Case("flatten", [IMAGE], lambda x: x.reshape(2, -1), arm="FlattenLayer"),
    Case("transpose", [A], np.transpose, arm="Transpose"),
    Case("transpose", [CUBE], lambda x: x.transpose(2, 0, 1), {"axes": [-1, 0, 1]}, arm="Permute"),
    Case("flip", [CUBE], lambda x: x[::-1, :, ::-1], {"axis": [0, -1]}, arm="Reverse"),
    Case("broadcast_to", [B], lambda x: np.broadcast_to(x, (3, 5)), {"shape": [3, 5]}),
    Case("tile", [A], lambda x: np.tile(x, (2, 3)), {"repeats": [2, 3]}, arm="Tile"),
    Case("concat", [A, floats(3, 2)], lambda *x: np.hstack(x), {"axis": 1}, arm="ConcatenateLayer"),
    Case("stack", [A, POSITIVE], lambda *x: np.stack(x, -1), {"axis": -1}, arm="StackLayer"),
    Case("split", [CUBE], lambda x: tuple(np.split(x, 2, 1)), {"count": 2, "axis": 1}, arm="Split"),
    Case("split", [CUBE], lambda x: (x[:1], x[1:]), {"sizes": [1, 2]}, arm="Split"),
    Case("unstack", [CUBE], lambda x: tuple(x.swapaxes(0, 1)), {"axis": 1}, arm="Unstack"),
    Case("slice", [CUBE], lambda x: x[1:, :-1], {"starts": [1, 0], "ends": [9, -1]}, arm="Slice"),
    Case(
        "slice",
        [CUBE],
        lambda x: x[:, 1::2, ::-2],
        {"starts": [-1, 1], "ends": [-99, 99], "steps": [-2, 2], "axes": [2, 1]},
        arm="StridedSlice",
    ),
    Case(
        "gather",
        [CUBE, integers(2, 3, low=-4, high=3)],
        lambda x, indices: x.take(indices, 1),
        {"axis": 1},
        arm="Gather",
    ),
    scatter_case("replace", lambda _, update: update),
    scatter_case("add", np.add),
    scatter_case("sub", np.subtract),
    scatter_case("mul", np.multiply),
    scatter_case("min", np.minimum),
    scatter_case("max", np.maximum),
    *border_cases("constant", fill=1.5),
    *(case for mode in ("edge", "reflect", "symmetric", "wrap") for case in border_cases(mode)),
    Case(
        "space_to_depth",
        [IMAGE],
        lambda x: space_to_depth(x, 2),
        {"block": 2},
        arm="SpaceToDepthLayer ReorgLayer",
    ),
    Case(
        "depth_to_space",
        [space_to_depth(IMAGE, 2)],
        lambda _: IMAGE,
        {"block": 2},
        arm="DepthToSpaceLayer",
    ),
    Case(
        "depth_to_space",
        [space_to_depth(IMAGE, 2, channel_major=True)],
        lambda _: IMAGE,
        {"block": 2, "channel_major": True},
    ),
    Case("space_to_batch", [IMAGE], space_to_batch, PADDED, arm="SpaceToBatchLayer"),
    Case(
        "batch_to_space", [space_to_batch(IMAGE)], lambda _: IMAGE, CROPPED, arm="BatchToSpaceLayer"
    ),
    Case(
        "channel_shuffle",
        [IMAGE],
        lambda x: x[..., [0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11]],
        {"groups": 3},
        arm="ChannelShuffleLayer",
    ),
]


def pairs(z):
    return np.stack([z.real, z.imag], -1)


WAVES = floats(3, 44, 20, 2)
COMPLEX = WAVES.view(np.complex64)[..., 0]
SIGNALS = [
    Case(
        "full",
        [],
        lambda: np.full((2, 3), 2**31 - 1, np.int32),
        {"shape": [2, 3], "value": 2**31 - 1, "dtype": np.int32},
        arm="Fill",
    ),
    Case(
        "arange",
        [],
        lambda: np.arange(1, 3, 0.3),
        {"start": 1, "stop": 3, "step": 0.3},
        arm="Range",
    ),
    Case(
        "arange",
        [],
        lambda: np.arange(255, -1, -5).astype(np.uint8),
        {"start": 255, "stop": -1, "step": -5, "dtype": np.uint8},
        arm="Range",
    ),
    Case("fft", [WAVES], lambda _: pairs(np.fft.fft(COMPLEX)), arm="FFT1D"),
    Case(
        "fft",
        [WAVES],
        lambda _: pairs(np.fft.ifft(COMPLEX, axis=1)),
        {"axis": 1, "inverse": True},
        arm="FFT1D",
    ),
    Case("fft", [A], lambda x: pairs(np.fft.fft(x)), {"real": True}, arm="FFT1D"),
    Case("fft2", [WAVES], lambda _: pairs(np.fft.fft2(COMPLEX)), arm="FFT2D", tolerance=1e-4),
    Case(
        "fft2",
        [WAVES],
        lambda _: pairs(np.fft.ifft2(COMPLEX, axes=(0, 2))),
        {"axes": [0, 2], "inverse": True},
        arm="FFT2D",
    ),
]

CASES = ARITHMETIC + LOGIC + REDUCTIONS + CONVERSIONS + MOVEMENT + SIGNALS
