"""Files from the ONNX writer, in ONNX's checker, in ONNX Runtime and in Twite."""

import re
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, parser
from onnx_models import assert_same, floats, ints, model_of, onnx_runtime, session_of
from PIL import Image

import twite

CONVERSIONS = {"QuantizeLinear", "DequantizeLinear"}


def parsed(text, inputs, constants):
    """A model whose nodes are in ONNX's text form, and whose output is y."""
    return model_of(parser.parse_graph(f"g () => () {{{text}}}").node, inputs, constants)


def operators(model):
    return Counter(node.op_type for node in model.graph.node)


@pytest.fixture
def convert(cli, tmp_path):
    """Converts a model or a file, and returns the checked result."""

    def run(source):
        if isinstance(source, onnx.ModelProto):
            onnx.save(source, tmp_path / "source.onnx")
            source = tmp_path / "source.onnx"
        cli("convert", source, tmp_path / "written.onnx")
        model = onnx.load(tmp_path / "written.onnx")
        onnx.checker.check_model(model, full_check=True)
        return model

    return run


@pytest.fixture
def fused(tmp_path):
    """Runs a model in ONNX Runtime with its fusions. Gives the results and the operators run."""

    def run(model, inputs):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(tmp_path / "fused.onnx")
        options.add_session_config_entry("session.x64quantprecision", "1")
        options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
        options.intra_op_num_threads = 1
        results = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)
        return results, operators(onnx.load(tmp_path / "fused.onnx"))

    return run


@pytest.fixture
def float_steps(cli, tmp_path):
    """How many nodes give floats once Twite has optimised the written file."""

    def count():
        graph = cli("inspect", tmp_path / "written.onnx", "--after", "fold-constants").stdout
        return len(re.findall(r"^ *%\d+: float32", graph, re.MULTILINE))

    return count


X = floats(2, 4, 6, 5)
CONSTANTS = {
    "w": floats(4, 4, 3, 3),
    "halves": floats(4, 2, 3, 2),
    "b": floats(4),
    "slopes": floats(4, 1, 1),
    "row": floats(5),
    "m": floats(5, 7),
    "size": ints(2, 4, 9, 8),
    "twice": ints(2, 4, 12, 10),
    "deeper": ints(2, 7, 6, 5),
    "pads": ints(0, 0, 2, 1, 0, 1, 0, 3),
    "picks": ints(3, -1, 0),
    "two": ints(2),
    "back": ints(-2),
    "far": ints(-99),
    "sequence": ints(8, 6, 5),
    "places": ints(1, 0).reshape(2, 1),
    "lstm_w": floats(2, 12, 5),
    "lstm_r": floats(2, 12, 3),
    "lstm_b": floats(2, 24),
    "gru_w": floats(1, 9, 5),
    "gru_r": floats(1, 9, 3),
    "gru_b": floats(1, 18),
    "three": np.array(3, np.int32),
    "ten": np.array(10, np.float32),
}
SAME = "<pads = [1, 1, 1, 1]>"
INTEGERS = "t = Mul(x, ten) i = Cast<to = 6>(t)"
UNARY = "Abs Neg Sign Floor Ceil Round Exp Erf Sin Atan Tanh Sigmoid Softplus HardSwish Relu Elu"
FLOAT_LAYERS = [
    *(f"y = {name}(x)" for name in UNARY.split()),
    *(f"y = {name}(x, row)" for name in ["Add", "Sub", "Mul", "Div", "Min", "Max", "Less"]),
    "y = Gelu(x)",
    'y = Gelu<approximate = "tanh">(x)',
    "y = HardSigmoid<alpha = 0.3>(x)",
    "y = LeakyRelu<alpha = 0.3>(x)",
    "y = PRelu(x, slopes)",
    "y = Mod<fmod = 1>(x, row)",
    "c = Greater(x, row) n = Not(c) a = Xor(c, n) o = And(a, c) y = Where(o, x, slopes)",
    f"{INTEGERS} y = Mod(i, three)",
    f"{INTEGERS} y = BitwiseAnd(i, three)",
    "y = Conv<strides = [2, 1], dilations = [1, 2], pads = [0, 1, 2, 1]>(x, w, b)",
    'y = Conv<group = 2, auto_pad = "SAME_LOWER">(x, halves)',
    "y = ConvTranspose<strides = [2, 3], output_padding = [1, 2], pads = [1, 0, 0, 1]>(x, w, b)",
    "y = ConvTranspose<group = 2, strides = [2, 2]>(x, halves)",
    "y = MaxPool<kernel_shape = [3, 2], strides = [2, 2], ceil_mode = 1>(x)",
    "y = AveragePool<kernel_shape = [2, 2], dilations = [2, 1]>(x)",
    "y = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1,"
    " count_include_pad = 1>(x)",
    "y = MatMul(x, m)",
    "t = Transpose<perm = [0, 1, 3, 2]>(x) s = MatMul(x, t) p = Softmax(s) y = MatMul(p, x)",
    "y = LogSoftmax<axis = 1>(x)",
    "y = LayerNormalization(x, row, row)",
    "y = InstanceNormalization(x, b, b)",
    *(f"y = Reduce{name}(x, two)" for name in ["Sum", "Mean", "Prod", "Min", "Max"]),
    f"{INTEGERS} j = BitwiseNot(i) y = ReduceMax(j, two)",
    "y = ArgMin<axis = 2>(x)",
    "v, y = TopK(x, two)",
    "y = Slice(x, back, far, two, back)",
    "y = Gather<axis = 3>(x, picks)",
    "i = ArgMax<axis = 2>(x) y = GatherElements<axis = 2>(x, i)",
    'y = ScatterND<reduction = "mul">(x, places, x)',
    *(f'y = Pad<mode = "{mode}">(x, pads)' for mode in ["edge", "reflect", "wrap"]),
    "y = Pad(x, pads, ten)",
    *(
        f'y = Resize<mode = "{mode}", coordinate_transformation_mode = "{how}">(x, "", "", size)'
        for mode in ["nearest", "linear", "cubic"]
        for how in ["half_pixel", "asymmetric", "align_corners"]
    ),
    'y = Resize(x, "", "", twice)',
    'y = Resize<mode = "linear">(x, "", "", deeper)',
    "s = Reshape(x, sequence)"
    ' y = LSTM<hidden_size = 3, direction = "bidirectional">(s, lstm_w, lstm_r, lstm_b)',
    "s = Reshape(x, sequence)"
    ' h, l, y = LSTM<hidden_size = 3, direction = "bidirectional">(s, lstm_w, lstm_r, lstm_b)',
    "s = Reshape(x, sequence)"
    " y = GRU<hidden_size = 3, linear_before_reset = 1>(s, gru_w, gru_r, gru_b)",
]


@pytest.mark.parametrize("text", FLOAT_LAYERS)
def test_float_layer(convert, text):
    source = parsed(text, {"x": X}, CONSTANTS)
    expected = session_of(source, "reference").run([X])
    model = convert(source)
    assert_same(onnx_runtime(model, {"x": X}), expected)
    assert_same(session_of(model).run([X]), expected)


def test_no_transposes_between_convolutions(convert):
    model = convert(
        parsed(
            f"""a = Conv{SAME}(x, w) p = PRelu(a, slopes) n = InstanceNormalization(p, b, b)
            c = Conv{SAME}(n, w) s = Add(c, a) r = Resize<mode = "linear">(s, "", "", size)
            m = GlobalAveragePool(r) g = Mul(r, m) y = Conv(g, w)""",
            {"x": X},
            {name: CONSTANTS[name] for name in ["w", "b", "slopes", "size"]},
        )
    )
    assert "Transpose" not in operators(model)
    assert [node.name for node in model.graph.node if node.op_type == "Conv"] == ["a", "c", "y"]
    assert model.opset_import[0].version == 13


def test_inputs_and_outputs_keep_their_names(convert):
    nodes = parser.parse_graph("g () => () {y = Relu(x) z = Identity(y) k = Neg(b)}").node
    source = model_of(nodes, {"unread": X, "x": X}, CONSTANTS, ["z", "x", "k", "y"])
    model = convert(source)
    assert [value.name for value in model.graph.input] == ["unread", "x"]
    assert [value.name for value in model.graph.output] == ["z", "x", "k", "y"]
    expected = [np.maximum(X, 0), X, -CONSTANTS["b"], np.maximum(X, 0)]
    assert_same(onnx_runtime(model, {"unread": -X, "x": X}), expected)


def quantized_layer(text, dtype):
    """The text's x and y become integers, and its constants are dequantized."""
    rng = np.random.default_rng(1)
    step = 1 / 256 if dtype == np.int16 else 1
    zero = {np.int8: -9, np.uint8: 120, np.int16: 0}[dtype]
    limits = np.iinfo(dtype)
    x = rng.integers(limits.min, limits.max, X.shape, dtype, endpoint=True)
    constants = CONSTANTS | {"sx": np.float32(0.02 * step), "zero": np.array(zero, dtype)}
    constants |= {"sy": np.float32((0.004 if "Softmax" in text else 0.037) * step)}
    lines = ["r = DequantizeLinear(x, sx, zero)"]
    scales = rng.uniform(0.001, 0.003, 4).astype(np.float32)
    for name, shape, axis in [("W", (4, 4, 3, 3), 0), ("T", (4, 4, 2, 2), 1), ("M", (5, 4), 1)]:
        constants[f"q{name}"] = rng.integers(-127, 127, shape, np.int8)
        lines.append(f"{name} = DequantizeLinear<axis = {axis}>(q{name}, sw)")
    constants |= {"sw": scales, "sb": scales * constants["sx"], "qC": x[0, :, :1, :1]}
    constants["qB"] = rng.integers(-9000, 9000, 4, np.int32)
    lines += ["B = DequantizeLinear<axis = 0>(qB, sb)", "C = DequantizeLinear(qC, sx, zero)"]
    keeps_scale = text.startswith(("v = Resize", "v = MaxPool", "v = Concat", "v = Pad"))
    lines += [text, f"y = QuantizeLinear(v, {'sx' if keeps_scale else 'sy'}, zero)"]
    return parsed(" ".join(lines), {"x": x}, {k: np.asarray(c) for k, c in constants.items()}), x


# With the integer kernel that ONNX Runtime has for each, if any.
QUANTIZED_LAYERS = {
    "v = Conv(r, W, B)": "QLinearConv",
    "c = Conv(r, W, B) v = Relu(c)": "QLinearConv",
    "v = ConvTranspose<strides = [2, 2]>(r, T, B)": None,
    "v = MatMul(r, M)": "QLinearMatMul",
    "p = MatMul(r, M) v = Add(p, B)": "QGemm",
    "t = Transpose<perm = [0, 1, 3, 2]>(r) v = MatMul(r, t)": "QLinearMatMul",
    "v = Add(r, C)": "QLinearAdd",
    "v = Sub(r, C)": None,
    "v = Mul(r, C)": "QLinearMul",
    "v = PRelu(r, C)": None,
    "v = Softmax(r)": "QLinearSoftmax",
    "t = Mul(r, ten) v = Softmax(t)": None,
    "v = Sigmoid(r)": "QLinearSigmoid",
    "v = LeakyRelu(r)": "QLinearLeakyRelu",
    "v = HardSwish(r)": None,
    "v = Gelu(r)": None,
    "s = Sigmoid(r) v = Mul(r, s)": None,
    "v = Identity(r)": None,
    "v = Concat<axis = 1>(r, r)": "QLinearConcat",
    "v = Pad(r, pads)": None,
    'v = Resize(r, "", "", twice)': None,
    'v = Resize<mode = "linear">(r, "", "", twice)': None,
    "v = MaxPool<kernel_shape = [2, 2]>(r)": None,
    "v = AveragePool<kernel_shape = [3, 3]>(r)": "QLinearAveragePool",
    "v = GlobalAveragePool(r)": "QLinearGlobalAveragePool",
    "v = ReduceSum(r, two)": None,
}


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16])
@pytest.mark.parametrize("text", QUANTIZED_LAYERS)
def test_quantized_layer(convert, fused, float_steps, text, dtype):
    source, x = quantized_layer(text, dtype)
    (expected,) = session_of(source).run([x])
    model = convert(source)
    assert model.opset_import[0].version == (21 if dtype == np.int16 else 13 + ("Hard" in text))
    multiplies_shorts = dtype == np.int16 and "MatMul(r, t)" in text  # No integer kernel does.
    assert float_steps() == 0 or multiplies_shorts
    assert_same(session_of(model).run([x]), [expected])

    (result,), kernels = fused(model, {"x": x})
    assert np.abs(result.astype(int) - expected).max() <= 1
    if dtype != np.int16 and QUANTIZED_LAYERS[text]:
        assert QUANTIZED_LAYERS[text] in kernels


@pytest.mark.parametrize("storage", ["FLOAT16", "INT8", "INT4"])
@pytest.mark.parametrize(("op", "shape"), [("Conv", (64, 4, 3, 3)), ("MatMul", (5, 99))])
def test_compact_weights_stay_compact(convert, op, shape, storage):
    axis = int(op == "MatMul")
    if storage == "FLOAT16":
        text, constants = "w = Cast<to = 1>(q)", {"q": floats(*shape).astype(np.float16)}
    else:
        limit = 8 if storage == "INT4" else 128
        text = f"w = DequantizeLinear<axis = {axis}>(q, s)"
        numbers = np.random.default_rng(0).integers(-limit, limit, shape, np.int8)
        constants = {"q": numbers, "s": np.abs(floats(shape[axis])) / limit}
    source = parsed(f"{text} y = {op}(x, w)", {"x": X}, constants)
    model = convert(source)
    (weights,) = (tensor for tensor in model.graph.initializer if len(tensor.dims) > 1)
    assert weights.data_type == getattr(onnx.TensorProto, storage)
    expected = onnx_runtime(source, {"x": X})
    assert_same(onnx_runtime(model, {"x": X}), expected)
    assert_same(session_of(model).run([X]), expected)


def test_dynamic_quantization_keeps_its_integer_product(convert):
    text = "q, s, z = DynamicQuantizeLinear(x) y = MatMulInteger(q, m, z)"
    source = parsed(text, {"x": X}, {"m": (floats(5, 7) * 20).astype(np.int8)})
    model = convert(source)
    assert "MatMul" not in operators(model)
    assert_same(onnx_runtime(model, {"x": X}), onnx_runtime(source, {"x": X}))


def test_what_onnx_cannot_hold_is_named(cli, tmp_path):
    nodes = [helper.make_node("NonZero", ["x"], ["y"], name="finder")]
    onnx.save(model_of(nodes, {"x": X}), tmp_path / "source.onnx")
    result = cli("convert", tmp_path / "source.onnx", tmp_path / "out.onnx", status=1)
    assert '"finder"' in result.stderr
    assert not (tmp_path / "out.onnx").exists()


def test_a_model_past_two_gigabytes_is_refused(cli, tmp_path):
    constants = {"one": np.float32([1]), "shape": ints(1 << 15, 1 << 14)}
    source = parsed("m = Expand(one, shape) y = MatMul(x, m)", {"x": floats(1, 1 << 15)}, constants)
    onnx.save(source, tmp_path / "source.onnx")
    result = cli("convert", tmp_path / "source.onnx", tmp_path / "out.onnx", status=1)
    assert "2 GB" in result.stderr


def inputs_of(session):
    rng = np.random.default_rng(0)
    return {
        info.name: (rng.random(info.shape) * (1 if info.dtype == np.float32 else 100)).astype(
            info.dtype
        )
        for info in session.inputs
    }


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected.astype(float)) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    "name",
    [
        "face_landmark_fp16.tflite",
        "selfie_segmentation_fp16.tflite",
        "mlperf_kws_dynamic_range.tflite",
        "fastestdet_f32.onnx",
        "gtcrn_stream_f32.onnx",
    ],
)
def test_float_model(convert, corpus, name):
    path = corpus / "models" / name
    source = twite.Session(path, threads=1)
    inputs = inputs_of(source)
    if name.startswith("selfie"):  # On noise its mask is all but zero.
        photo = Image.open(corpus / "photos/face.jpg").resize((256, 256))
        inputs = {source.inputs[0].name: np.float32(photo)[None] / 255}
    model = convert(path)
    assert model.ByteSize() < 1.1 * path.stat().st_size + 20_000
    for results in onnx_runtime(model, inputs), session_of(model).run(inputs):
        for actual, expected in zip(results, source.run(inputs), strict=True):
            assert relative_error(actual, expected) < 1e-3


@pytest.mark.parametrize(
    "name",
    [
        "mobilenet_v2_int8.tflite",
        "mobilenet_v2_uint8.tflite",
        "mlperf_resnet8_int8.tflite",
        "mlperf_ad_int8.tflite",
        "arm_ds_cnn_s_int16x8.tflite",
    ],
)
def test_quantized_model(convert, fused, float_steps, corpus, name):
    source = twite.Session(corpus / "models" / name, threads=1)
    inputs = inputs_of(source)
    expected = source.run(inputs)
    model = convert(corpus / "models" / name)
    assert operators(model)["Transpose"] <= 1
    assert float_steps() == 0
    assert_same(session_of(model).run(inputs), expected)

    results, kernels = fused(model, inputs)
    assert relative_error(results[0], expected[0]) < 0.1
    if "int16" not in name:
        assert not kernels.keys() & {"Conv", "FusedConv", "Gemm", "MatMul", "Add"}
        assert sum(kernels[conversion] for conversion in CONVERSIONS) <= 4
