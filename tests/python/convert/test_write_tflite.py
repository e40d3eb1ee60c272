"""Each form of the TFLite writer: the file runs in LiteRT as its source does in its own runtime."""

import numpy as np
import pytest
import tflite_models as tfl
from ai_edge_litert import schema_py_generated as schema
from onnx import TensorProto, helper
from onnx_models import assert_same, floats, ints, model_of, one_node, onnx_runtime

import twite

KERNEL_SETS = ["BUILTIN_REF", "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "AUTO"]
NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
node = helper.make_node


@pytest.fixture
def convert(cli, save):
    def run(source, status=0):
        path = save("source", source)
        result = cli("convert", path, path.with_name("out.tflite"), status=status)
        return result.stderr if status else path.with_name("out.tflite").read_bytes()

    return run


def parse(written):
    return schema.ModelT.InitFromPackedBuf(written)


def operators(written):
    """Without the steps that only move data into and out of channels-last order."""
    root = parse(written)
    codes = [root.operatorCodes[op.opcodeIndex].builtinCode for op in root.subgraphs[0].operators]
    return " ".join(NAMES[c] for c in codes if NAMES[c] not in ("TRANSPOSE", "RESHAPE"))


@pytest.fixture
def from_onnx(convert):
    def run(model, inputs, atol=1e-4):
        written = convert(model.SerializeToString())
        expected = onnx_runtime(model, inputs)
        for kernels in KERNEL_SETS:
            assert_same(tfl.run_litert(written, inputs.values(), kernels), expected, atol=atol)
        assert_same(twite.Session(written, threads=1).run(inputs), expected, atol=atol)
        return written

    return run


def case(form, op, x, *operands, **attributes):
    """`form` is the builtins that the node must become, if that matters."""
    x = floats(*x) if isinstance(x, tuple) else x
    return pytest.param(form, one_node(op, x, *operands, **attributes), x, id=op)


def whole(dtype, *shape):
    return (floats(*shape) * 20).astype(np.int64).astype(dtype)


LINE, PICTURE, VOLUME = (1, 4, 9), (2, 4, 8, 7), (1, 4, 5, 6, 5)
SEVEN_AXES = (2, 3, 2, 3, 2, 3, 2)
W, DEPTHWISE = floats(6, 4, 3, 3), floats(8, 1, 3, 3)
POOL = {"kernel_shape": [3, 3], "strides": [2, 2]}
TWICE = (None, np.float32([1, 1, 2, 2]))
MAPPINGS = ["half_pixel", "asymmetric", "align_corners"]
FUNCTIONS = """Abs Acos Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid
    HardSwish LeakyRelu Mish Neg Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softplus Tan
    Tanh"""

NODES = [
    case("CONV_2D", "Conv", PICTURE, W, floats(6), pads=[1, 1, 1, 1]),
    case("PAD CONV_2D", "Conv", PICTURE, W, pads=[1, 1, 1, 1], strides=[2, 2]),
    case("CONV_2D", "Conv", PICTURE, floats(6, 2, 3, 2), group=2, dilations=[2, 1]),
    case("DEPTHWISE_CONV_2D", "Conv", PICTURE, DEPTHWISE, group=4, dilations=[2, 2]),
    case("PAD CONV_2D", "Conv", LINE, floats(3, 4, 3), pads=[2, 0]),
    case("CONV_3D", "Conv", VOLUME, floats(3, 4, 2, 3, 1), floats(3), strides=[1, 2, 3]),
    case(None, "Conv", VOLUME, floats(4, 2, 2, 3, 1), group=2, pads=[1, 0, 0, 0, 2, 1]),
    case("TRANSPOSE_CONV", "ConvTranspose", PICTURE, floats(4, 3, 2, 2), strides=[2, 2]),
    case("TRANSPOSE_CONV", "ConvTranspose", LINE, floats(4, 3, 4), strides=[2], pads=[1, 1]),
    case(None, "ConvTranspose", PICTURE, floats(4, 3, 3, 3), floats(3), pads=[1, 1, 0, 0],
         strides=[2, 3], output_padding=[1, 2]),
    case(None, "ConvTranspose", PICTURE, floats(4, 3, 3, 2), group=2, strides=[2, 1],
         dilations=[1, 2], pads=[1, 0, 0, 3]),
    case(None, "ConvTranspose", VOLUME, floats(4, 2, 2, 3, 2), strides=[2, 2, 1]),
    case("FULLY_CONNECTED", "MatMul", (2, 3, 5), floats(5, 4)),
    case("FULLY_CONNECTED", "Gemm", (3, 5), floats(4, 5), floats(4), transB=1),
    case("BATCH_MATMUL", "MatMul", (2, 1, 3, 5), floats(4, 5, 2)),
    case(None, "MatMul", (2, 1, 2, 2, 3, 5), floats(3, 1, 2, 5, 2)),
    case(None, "MatMulInteger", whole("u1", 3, 600), whole("u1", 600, 2), np.uint8(3), np.uint8(9)),
    case("MAX_POOL_2D", "MaxPool", PICTURE, **POOL, auto_pad="SAME_UPPER"),
    case("PADV2 MAX_POOL_2D", "MaxPool", PICTURE, **POOL, pads=[1, 1, 1, 1], ceil_mode=1),
    case(None, "MaxPool", PICTURE, **POOL, dilations=[2, 1], pads=[1, 0, 1, 1]),
    case(None, "MaxPool", VOLUME, kernel_shape=[2, 3, 2], strides=[2, 1, 2], ceil_mode=1),
    case(None, "MaxPool", whole("i1", *PICTURE), **POOL),
    case("AVERAGE_POOL_2D", "AveragePool", PICTURE, **POOL, auto_pad="SAME_UPPER"),
    *[
        case(None, "AveragePool", shape, **window, count_include_pad=counts, ceil_mode=ceil)
        for counts in (0, 1)
        for ceil in (0, 1)
        for shape, window in [
            (PICTURE, POOL | {"pads": [1, 1, 1, 1]}),
            (LINE, {"kernel_shape": [3], "pads": [1, 1], "dilations": [2], "strides": [2]}),
            (VOLUME, {"kernel_shape": [3, 2, 3], "pads": [1, 0, 1, 1, 1, 1]}),
        ]
    ],
    *[
        case("RESIZE_BILINEAR", "Resize", PICTURE, *TWICE, mode="linear",
             coordinate_transformation_mode=mapping)
        for mapping in MAPPINGS
    ],
    case("RESIZE_NEAREST_NEIGHBOR", "Resize", PICTURE, *TWICE),
    case("GATHER GATHER", "Resize", PICTURE, *TWICE, nearest_mode="ceil"),
    case(None, "Resize", PICTURE, *TWICE, mode="cubic"),
    case(None, "Resize", PICTURE, None, None, ints(2, 4, 3, 4), mode="linear", antialias=1),
    case(None, "Resize", VOLUME, None, np.float32([1, 1, 2, 2, 2]), mode="linear"),
    *[case(None, name, np.tanh(floats(3, 7))) for name in FUNCTIONS.split()],
    *[case(None, name, np.abs(floats(3, 7)) + 1) for name in ["Acosh", "Log", "Sqrt"]],
    *[case(None, name, whole(t, 9)) for name in ["Abs", "Neg", "Sign"] for t in ["i1", "i8"]],
    case(None, "BitwiseNot", whole("u1", 9)),
    case("RELU6", "Clip", (9,), np.float32(0), np.float32(6)),
    case("MAXIMUM MINIMUM", "Clip", (9,), np.float32(-0.5), np.float32(0.25)),
    *[
        case(None, name, whole(t, 3, 4), np.array([3, -7, 5, 2]).astype(t))
        for name in ["Add", "Mul", "Div", "Mod", "Max", "BitwiseAnd", "BitwiseOr", "BitwiseXor"]
        for t in ["i4", "i8"]
        if t == "i4" or not name.startswith("Bitwise")
    ],
    case(None, "BitwiseAnd", whole("u1", 3, 4), whole("u1", 4)),
    case(None, "Mod", (3, 4), floats(4), fmod=1),
    case(None, "BitShift", whole("u1", 4), np.uint8([0, 1, 3, 7]), direction="LEFT"),
    case("PRELU", "PRelu", PICTURE, floats(4, 1, 1)),
    case("DIV", "Div", (2, 3, 2, 1, 1, 2), floats(2, 4, 3, 2)),
    case(None, "Sub", SEVEN_AXES, floats(3, 1, 3, 1, 3, 1)),
    case("LESS", "Less", (3, 4), floats(4)),
    case(None, "Equal", floats(3, 4) > 0, floats(4) > 0),
    case(None, "Xor", floats(3, 4) > 0, floats(4) > 0),
    case("SELECT_V2", "Where", floats(3, 1) > 0, floats(4), floats(2, 3, 4)),
    *[
        case(None, "Reduce" + name, PICTURE, ints(0, -1))
        for name in ["Sum", "Mean", "Prod", "Min", "Max", "L2"]
    ],
    case("REDUCE_ALL", "ReduceMin", floats(3, 2) > -1, ints(1)),
    case("ARG_MIN", "ArgMin", PICTURE, axis=2),
    case(None, "ArgMax", whole("i8", 4, 30) // 20, axis=1, select_last_index=1),
    case("SOFTMAX", "Softmax", PICTURE, axis=1),
    case("LOG_SOFTMAX", "LogSoftmax", PICTURE, axis=2),
    case(None, "Transpose", SEVEN_AXES, perm=[6, 4, 2, 0, 5, 3, 1]),
    case(None, "Transpose", floats(2, 3).astype("f8")),
    case("SLICE", "Slice", PICTURE, ints(1, 2), ints(3, 5), ints(1, 3)),
    case("STRIDED_SLICE", "Slice", PICTURE, ints(-1, 1), ints(-99, 7), ints(2, 3), ints(-1, 2)),
    case(None, "Slice", SEVEN_AXES, ints(1, 2), ints(3, 0), ints(1, 5), ints(1, -1)),
    case("BROADCAST_TO", "Expand", (3, 1), ints(2, 3, 4)),
    case("CONCATENATION", "Concat", (3, 2), floats(3, 0), floats(3, 4), axis=1),
    *[
        case(None, "Pad", PICTURE, ints(0, 1, 2, 0, 1, 0, 3, 2), mode=mode)
        for mode in ["constant", "edge", "reflect", "wrap"]
    ],
    case(None, "Pad", SEVEN_AXES, ints(*[0, 1] * 7), np.float32(2)),
    case("GATHER", "Gather", PICTURE, ints(-1, 0, 3), axis=2),
    *[
        case(None, "Cast", whole(t, 9) // 4 % 100, to=to)
        for t in ["f4", "i8", "u1"]
        for to in [TensorProto.BOOL, TensorProto.INT8, TensorProto.UINT32, TensorProto.FLOAT16]
    ],
    case("QUANTIZE BITCAST", "QuantizeLinear", (3, 4), np.float32(0.02), np.uint8(100)),
    case(None, "QuantizeLinear", (3, 4), np.float32([0.01, 0.02, 0.3]), np.int8([1, 2, 3]), axis=0),
    case(None, "DequantizeLinear", whole("i1", 2, 3), floats(3) ** 2, np.int8([1, 2, 3])),
    case(None, "DynamicQuantizeLinear", (3, 4), outputs=3),
]  # fmt: skip


@pytest.mark.parametrize(("form", "model", "x"), NODES)
def test_onnx_node(from_onnx, form, model, x):
    written = from_onnx(model, {"x": x})
    assert form in (None, operators(written))


def test_indices_that_arrive_may_count_from_the_end(from_onnx):
    inputs = {"i": ints(-1, 0, -5, 4)}
    from_onnx(model_of([node("Gather", ["t", "i"], ["y"])], inputs, {"t": floats(5, 3)}), inputs)


def test_int64_division_stops_at_a_number_past_32_bits(convert):
    written = convert(one_node("Div", ints(7), ints(2)).SerializeToString())
    with pytest.raises(RuntimeError, match="out of bounds"):
        tfl.run_litert(written, [ints(1 << 40)])


def test_network_keeps_its_names_and_fuses_its_activations(from_onnx):
    inputs = {"x": floats(*PICTURE)}
    nodes = [
        node("Conv", ["x", "w"], ["a"], "stem", pads=[1, 1, 1, 1]),
        node("Relu", ["a"], ["b"], "rectify"),
        node("MaxPool", ["b"], ["c"], "pool", **POOL, pads=[1, 1, 1, 1]),
        node("Conv", ["c", "v"], ["y"], "head"),
    ]
    written = from_onnx(model_of(nodes, inputs, {"w": W, "v": floats(6, 6, 1, 1)}), inputs)
    assert operators(written) == "CONV_2D PAD MAX_POOL_2D CONV_2D"
    root = parse(written)
    names = [tensor.name for tensor in root.subgraphs[0].tensors]
    assert len(set(names)) == len(names)
    assert {b"x", b"stem", b"pool", b"y"} <= set(names)
    (signature,) = root.signatureDefs
    assert [entry.name for entry in signature.inputs + signature.outputs] == [b"x", b"y"]

    stored = [bytes(buffer.data) for buffer in root.buffers[1:]]
    assert len(set(stored)) == len(stored)  # Though there are two biases of zeros.
    assert written.index(W.transpose(0, 2, 3, 1).tobytes()) % 16 == 0


def test_outputs_may_be_inputs_constants_or_each_other(from_onnx):
    inputs = {"x": floats(3)}
    pairs = [("Identity", "x", "a"), ("Neg", "c", "b"), ("Exp", "x", "d"), ("Identity", "d", "e")]
    nodes = [node(op, [x], [y]) for op, x, y in pairs]
    from_onnx(model_of(nodes, inputs, {"c": floats(2)}, outputs="abde"), inputs)


def test_every_layer_without_a_form_is_listed(convert):
    nodes = [node("Sqrt", ["x"], ["a"], "first"), node("Exp", ["a"], ["y"], "second")]
    message = convert(model_of(nodes, {"x": np.ones(3)}).SerializeToString(), status=1)
    assert all(word in message for word in ["2 layers", '"first"', '"second"', "float64"])


@pytest.mark.parametrize("kind", ["FLOAT16", "INT8", "INT4"])
@pytest.mark.parametrize(
    ("op", "x", "shape", "axis", "attributes"),
    [
        ("Conv", floats(1, 32, 6, 6), (32, 32, 3, 3), 0, {}),
        ("Conv", floats(1, 256, 6, 6), (256, 1, 5, 5), 0, {"group": 256}),
        ("MatMul", floats(3, 95), (95, 63), 1, {}),
        ("Gather", ints(3, 0, -1), (90, 64), 0, {}),
    ],
    ids=["conv", "depthwise", "dense", "table"],
)
def test_compact_weights_stay_compact(from_onnx, kind, op, x, shape, axis, attributes):
    if kind == "FLOAT16":
        constants = {"q": floats(*shape).astype("f2")}
        widen = node("Cast", ["q"], ["w"], to=TensorProto.FLOAT)
    else:
        limit = 8 if kind == "INT4" else 127
        constants = {
            "q": whole("i8", *shape).clip(-limit, limit - 1).astype("i1"),
            "s": 0.01 + floats(shape[axis]) ** 2 / 100,
        }
        widen = node("DequantizeLinear", ["q", "s"], ["w"], axis=axis)
    layer = node(op, ["w", "x"] if op == "Gather" else ["x", "w"], ["y"], **attributes)
    root = parse(from_onnx(model_of([widen, layer], {"x": x}, constants), {"x": x}))
    sizes = {t.type: 0 for t in root.subgraphs[0].tensors}
    for t in (t for t in root.subgraphs[0].tensors if t.buffer):
        sizes[t.type] = max(sizes[t.type], len(root.buffers[t.buffer].data))
    if (op, kind) == ("Gather", "INT4"):  # Rows are gathered before they are widened.
        kind = "INT8"
    bits = {"FLOAT16": 16, "INT8": 8, "INT4": 4}[kind]
    assert max(sizes, key=sizes.get) == getattr(schema.TensorType, kind)
    assert max(sizes.values()) == (np.prod(shape) * bits + 7) // 8


@pytest.mark.parametrize("weights", [np.int8, np.uint8])
def test_qdq_uint8_values_with_symmetric_weights_run_as_int8(from_onnx, weights):
    zero = np.iinfo(weights).min + 128
    constants = {
        "s": np.float32(0.04),
        "z": np.uint8(120),
        "q": (whole("i8", 4, 4, 3, 3) + zero).astype(weights),
        "ws": np.float32([0.004, 0.003, 0.002, 0.005]),
        "wz": np.full(4, zero, weights),
    }
    nodes = [node("DequantizeLinear", ["q", "ws", "wz"], ["w"], axis=0)]
    for op, operands, y, attributes in [
        ("Identity", ["x"], "a", {}),
        ("Conv", ["a", "w"], "b", {"pads": [1, 1, 1, 1]}),
        ("Add", ["a", "b"], "c", {}),
        ("MaxPool", ["c"], "d", POOL),
        ("Conv", ["d", "w"], "y", {}),
    ]:
        nodes += [
            node(op, operands, [y + "f"], **attributes),
            node("QuantizeLinear", [y + "f", "s", "z"], [y + "q"]),
            node("DequantizeLinear", [y + "q", "s", "z"], [y]),
        ]
    inputs = {"x": floats(*PICTURE)}
    written = from_onnx(model_of(nodes, inputs, constants), inputs, atol=0.05)
    # The second step changes the sign, after the input's transpose.
    assert operators(written) == "QUANTIZE QUANTIZE CONV_2D ADD MAX_POOL_2D CONV_2D DEQUANTIZE"


def quantized_layers(form):
    """(builtin, operands, result, options), for operators that must come back as they were."""
    x, y = tfl.tensor(form, (1, 7, 6, 4)), tfl.result(form, -5, 3)
    other = tfl.tensor(form, (6, 4), -1, 2)
    steps = {"padding": tfl.SAME, "stride_w": 2, "stride_h": 1}
    pool = steps | {"filter_width": 3, "filter_height": 2}
    relu6 = {"fused_activation_function": tfl.RELU6}
    wide = tfl.result(form, -9, 9)

    def layer(shape, axis=0):
        w = tfl.weights(form, shape, axis)
        return [w, tfl.bias(x, w, shape[axis])]

    w, b = layer((3, 2, 3, 4))
    yield "CONV_2D", [x, w, b], wide, steps | relu6
    yield "DEPTHWISE_CONV_2D", [x, *layer((1, 3, 3, 8), 3)], y, steps | {"depth_multiplier": 2}
    yield "TRANSPOSE_CONV", [tfl.const([1, 7, 12, 3]), w, x, b], y, steps
    yield "FULLY_CONNECTED", [x, *layer((5, 4))], y, {"keep_num_dims": True}
    yield from ((name, [x, other], wide, relu6) for name in ["ADD", "SUB", "MUL"])
    yield "MAXIMUM", [x, x.like(x.data[:, ::-1])], x, {}
    yield from ((name, [x], x, pool) for name in ["MAX_POOL_2D", "AVERAGE_POOL_2D"])
    yield from ((name, [x, tfl.const([1, 2])], y, {"keep_dims": False}) for name in ["MEAN", "SUM"])
    yield "SOFTMAX", [x], tfl.fixed_result(form, 0, 1), {"beta": 0.5}
    yield "LOGISTIC", [x], tfl.fixed_result(form, 0, 1), {}
    yield "TANH", [x], tfl.fixed_result(form, -1, 1), {}
    yield "RELU", [x], y, {}
    yield "LEAKY_RELU", [x], y, {"alpha": 0.2}
    yield "PAD", [x, tfl.const([[0, 0], [1, 2], [0, 1], [0, 0]])], x, {}
    yield "CONCATENATION", [x, x], x, {"axis": 2}
    yield "RESIZE_BILINEAR", [x, tfl.const([9, 11])], x, {"half_pixel_centers": True}
    yield "RESIZE_NEAREST_NEIGHBOR", [x, tfl.const([9, 11])], x, {"align_corners": True}
    yield "QUANTIZE", [x], y, {}
    if form != "q_uint8":
        yield "BATCH_MATMUL", [x, other], wide, {"adj_y": True}
    if form != "q_int16":
        yield "HARD_SWISH", [x], y, {}
        yield "PRELU", [x, tfl.const(other)], y, {}


@pytest.mark.parametrize(
    ("name", "operands", "result", "options"),
    [
        pytest.param(*layer, id=f"{layer[0]}-{form}")
        for form in tfl.QUANTIZED
        for layer in quantized_layers(form)
    ],
)
def test_quantized_layer_comes_back(convert, name, operands, result, options):
    source = tfl.single(name, operands, result, **options)
    written = convert(bytes(source))
    assert operators(written) == name
    runs = [twite.Session(bytes(file), threads=1).run(source.feeds) for file in (written, source)]
    assert_same(*runs)
    assert_same(*(tfl.run_litert(file, source.feeds) for file in (written, source)))
    (fast,) = tfl.run_litert(written, source.feeds, "AUTO")
    # LiteRT's bilinear weights have 10 bits.
    steps = 2 if fast.itemsize == 1 else 512 if name == "RESIZE_BILINEAR" else 64
    np.testing.assert_allclose(fast.astype(int), runs[1][0], atol=steps)


@pytest.mark.parametrize("form", tfl.QUANTIZED)
@pytest.mark.parametrize("name", ["LOGISTIC", "SOFTMAX", "SIN", "MAXIMUM"])
def test_scales_that_no_kernel_takes_give_the_real_result(convert, form, name):
    operands = [tfl.tensor(form, (3, 5)), tfl.tensor(form, (5,), -1, 2)][: 1 + (name == "MAXIMUM")]
    result, options = tfl.result(form, -1, 3), {"beta": 1} if name == "SOFTMAX" else {}
    source = tfl.single(name, operands, result, **options)
    reals = tfl.single(name, list(map(tfl.real, operands)), tfl.result("float32"), **options)
    exact = tfl.run_litert(reals, reals.feeds)[0] / result.scales[0] + result.zero_points[0]
    limits, written = np.iinfo(result.data.dtype), convert(bytes(source))
    for kernels in KERNEL_SETS:
        (stored,) = tfl.run_litert(written, source.feeds, kernels)
        np.testing.assert_allclose(stored, exact.clip(limits.min, limits.max), atol=1)
