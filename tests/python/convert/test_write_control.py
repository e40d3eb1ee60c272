"""State, control flow and rare operators, written as TFLite and circle, against their sources."""

from collections import Counter

import numpy as np
import onnx
import pytest
import tflite_models
from ai_edge_litert.interpreter import Interpreter
from onnx_models import assert_same, floats, ints, model_of, one_node, onnx_reference, onnx_runtime
from test_tflite_recurrent import HIDDEN, TANH, Numbers, layer, lstm_operands, sequence, zeros
from tflite_models import const, tensor
from tflite_programs import Program, assert_close, frames_of, stream, stream_litert

import twite

each = pytest.mark.parametrize
X = floats(2, 4)


@pytest.fixture
def convert(tmp_path):
    def write(model, suffix="tflite"):
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else bytes(model)
        twite.convert(source, tmp_path / f"model.{suffix}")
        return (tmp_path / f"model.{suffix}").read_bytes()

    return write


@pytest.fixture
def check(convert):
    """Compares both formats with a peer on an ONNX model, and counts the TFLite operators."""

    def compare(model, *runs, peer=onnx_runtime, atol=1e-5):
        runs = [list(map(np.asarray, run)) for run in runs]
        names = [info.name for info in model.graph.input]
        expected = [peer(model, dict(zip(names, run, strict=True))) for run in runs]
        tflite, circle = convert(model), convert(model, "circle")
        results = [stream_litert(tflite, runs, kernels) for kernels in ("AUTO", "BUILTIN_REF")]
        results += [
            list(map(twite.Session(file, threads=1).run, runs)) for file in (tflite, circle)
        ]
        for result in results:
            for ours, theirs in zip(result, expected, strict=True):
                assert_same(ours, theirs, atol=atol)
        return operators(tflite)

    return compare


def operators(file):
    return Counter(op["op_name"] for op in Interpreter(model_content=file)._get_ops_details())


def parse(text, **constants):
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, n) for n, x in constants.items())
    return model


def test_variables_start_from_their_values_and_carry_over(convert):
    x, model = tensor("float32", (2, 3)), Program()
    model.initialize(a=const(tensor("float32", (2, 3), 1, 2)), b=const(np.ones((2, 3)), "float32"))
    first, second = model.handle("a"), model.handle("b")
    a, b = model.read(first, x), model.read(second, x)
    model.assign(first, b)
    model.assign(second, model.op("ADD", a, x))
    model.returns(model.op("MUL", a, x), b)
    frames = frames_of(model, 4)
    expected = stream_litert(model, frames)
    assert operators(convert(model))["CALL_ONCE"] == 1
    assert_close(stream_litert(convert(model), frames, "AUTO"), expected)
    for suffix in ("tflite", "circle"):
        assert_close(stream(convert(model, suffix), frames), expected)


@each("time_major", [False, True])
@each("variant, fused", [("", 1), ("cifg", 1), ("peepholes projection", 0)])
def test_an_lstm_with_state(convert, time_major, variant, fused):
    x, name = sequence(time_major), "UNIDIRECTIONAL_SEQUENCE_LSTM"
    parameters, states, _ = lstm_operands(Numbers("float"), x, variant)
    options = {"fused_activation_function": TANH, "time_major": time_major, "cell_clip": 0.7}
    model = layer(name, [x, *parameters, *states], zeros(), **options)
    frames, file = frames_of(model), convert(model)
    assert (operators(file)[name], operators(file)["CALL_ONCE"]) == (fused, 1 - fused)
    for run in (stream, stream_litert):
        assert_close(run(file, frames), stream_litert(model, frames))


@each("suffix", ["tflite", "circle"])
def test_an_integer_lstm_keeps_its_bytes_on_every_back_end(cli, convert, save, suffix):
    x = sequence(False, "q_int8")
    parameters, states, _ = lstm_operands(Numbers("integer"), x, "")
    inputs = [x, *parameters, *states]
    model = layer("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, HIDDEN, fused_activation_function=TANH)
    frames, file = frames_of(model, 20), convert(model, suffix)
    assert_close(stream(file, frames), stream(model, frames), steps=0)
    graph = cli("inspect", save("converted", file), "--graph").stdout.splitlines()
    assert {" exact " in line for line in graph if "sigmoid" in line} == {True}


@each("op, gates", [("LSTM", 4), ("GRU", 3)])
@each("steps, direction", [(1, "forward"), (5, "bidirectional"), (300, "bidirectional")])
def test_recurrent_layers_become_steps_or_a_loop(check, op, gates, steps, direction):
    ways, x = 1 + (direction == "bidirectional"), floats(steps, 2, 3)
    weights = floats(ways, gates * 4, 3), floats(ways, gates * 4, 4) / 2, floats(ways, gates * 8)
    options = {"linear_before_reset": 1} if op == "GRU" else {}
    model = one_node(
        op, x, *weights, outputs=gates - 1, hidden_size=4, direction=direction, **options
    )
    assert check(model, [x], [-x])["WHILE"] == (ways if steps == 300 else 0)


def test_layers_follow_nested_branches(check):
    model = parse(
        """g (float[2,4] x, bool a, bool b) => (y) {
            chosen = If(a) <
                then_branch = t () => (p) { p = If(b) <
                    then_branch = tt () => (q) { q = MatMul(x, w) },
                    else_branch = te () => (r) { r = Identity(x) }> },
                else_branch = e () => (s) { s = Neg(w2) }>
            size = Shape(chosen)
            scale = Cast<to = 1>(size)
            columns = Transpose(chosen)
            y = Mul(columns, scale)
        }""",
        w=floats(4, 4),
        w2=floats(2, 4, seed=1),
    )
    assert check(model, [X, True, True], [X, False, True], [X, True, False])["IF"] == 1


def test_a_branch_that_the_shapes_rule_out_still_fails(check, convert):
    model = parse(
        """g (float[2,4] x, bool c) => (y) { y = If(c) <
            then_branch = t () => (p) { p = Reshape(x, five) },
            else_branch = e () => (q) { q = Tanh(x) }> }""",
        five=ints(5),
    )
    assert check(model, [X, False])["IF"] == 0
    with pytest.raises(twite.Error):
        twite.Session(convert(model)).run([X, np.array(True)])
    with pytest.raises(RuntimeError, match="out of bounds"):
        stream_litert(convert(model), [[X, np.array(True)]])


def looping(trips, inputs="", outputs="y", step="Tanh(sum)"):
    return parse(
        f"""g (float[2,4] x {inputs}) => ({outputs}) {{
            y, rows = Loop({trips}, , x) <body = b (int64 i, bool c, float[?,4] h)
                                                => (bool d, float[?,4] next, float[2,4] row) {{
                d = Identity(c)
                product = MatMul(h, w)
                number = Cast<to = 1>(i)
                row = Mul(x, number)
                sum = Add(product, x)
                next = {step}
            }}> }}""",
        w=floats(4, 4) / 4,
        many=np.array(1200),
    )


def test_data_decides_the_number_of_trips(check):
    assert check(looping("n", ", int64 n"), [X, 3], [X, 0], [-X, 7])["WHILE"] == 1


def test_a_long_loop_collects_its_rows(check):
    assert check(looping("many", outputs="y, rows"), [X], [-X])["WHILE"] == 1


BLOCKED = {
    "Loop": looping("n", ", int64 n", "rows"),
    "If": parse("""g (float[2,4] x, bool c) => (y) { y = If(c) <
        then_branch = t () => (p) { p = Transpose(x) },
        else_branch = e () => (q) { q = Tanh(x) }> }"""),
    "Reshape": parse("g (float[2,4] x, int64[2] shape) => (y) { y = Reshape(x, shape) }"),
    "Shape": parse("g (float[2,4] x) => (y) { places = NonZero(x) y = Shape(places) }"),
    "ReduceSum": parse("g (float[2,4] x) => (y) { places = NonZero(x) y = ReduceSum(places) }"),
}


@each("name", BLOCKED)
def test_a_size_that_the_file_cannot_leave_open_is_named(convert, name):
    with pytest.raises(twite.Error, match=rf"1 layer.*\n.*\({name}, .*depends on data"):
        convert(BLOCKED[name])


def test_non_zero_and_what_follows_it_vary_in_size(check):
    model = parse(
        """g (float[2,4] x) => (places, y) {
            kept = Relu(x)
            places = NonZero(kept)
            columns = Gather(table, places)
            y = Mul(columns, columns)
        }""",
        table=floats(4),
    )
    check(model, [X], [-abs(X)], [abs(X)])


@each("ordered", [0, 1])
@each("dtype", ["float32", "int64", "int8"])
def test_unique(check, ordered, dtype):
    x = np.array([3, -1, 3, 0, 5, -1, -1, 2], dtype)
    check(
        one_node("Unique", x, outputs=4, sorted=ordered), [x], [x * 0], [np.cumsum(x, dtype=dtype)]
    )


@each("largest", [0, 1])
@each("dtype, axis", [("float32", 0), ("float32", 2), ("int64", 1), ("uint8", 1)])
def test_top_k_keeps_the_order_of_ties(check, largest, dtype, axis):
    x = abs(floats(5, 6, 7) * 3).round().astype(dtype)
    model = one_node("TopK", x, ints(3), outputs=2, axis=axis, largest=largest)
    check(model, [x], peer=onnx_reference)


@each("reduction", ["none", "add", "mul", "min", "max"])
@each("fed", [False, True])
@each("places", [[[1]], [[-1], [0], [2], [0]], [[0, -2], [2, 1]]])
def test_scatter(check, reduction, fed, places):
    x, places = floats(3, 4, 2), np.int64(places)
    inputs = {"x": x, "u": floats(len(places), *x.shape[places.shape[1] :])}
    constants = {"i": places}
    if fed:
        inputs, constants = inputs | constants, {}
    node = onnx.helper.make_node("ScatterND", ["x", "i", "u"], ["y"], reduction=reduction)
    check(model_of([node], inputs, constants), inputs.values(), peer=onnx_reference)


def boxes_and_scores(images, classes, count):
    corners = abs(floats(images, count, 2))
    return np.concatenate([corners, corners + 1], -1), floats(images, classes, count)


def test_onnx_suppression_with_equal_scores(check):
    boxes, scores = boxes_and_scores(2, 3, 40)
    inputs = {"b": boxes, "s": scores.round()}
    constants = {"n": ints(6), "iou": np.float32([0.3]), "least": np.float32([0.5])}
    node = onnx.helper.make_node("NonMaxSuppression", [*inputs, *constants], ["y"])
    check(model_of([node], inputs, constants), inputs.values(), [boxes, scores - 1.5])


def test_soft_suppression(convert):
    boxes, scores = boxes_and_scores(1, 1, 30)
    numbers = [const(20), *(const(x, "float32") for x in (0.9, 0.2, 0.5))]
    inputs = [tflite_models.Tensor(boxes[0]), tflite_models.Tensor(scores[0, 0]), *numbers]
    results = [tflite_models.result(form) for form in ("int32", "float32", "int32")]
    model = layer("NON_MAX_SUPPRESSION_V5", inputs, results)
    for run in (stream, stream_litert):
        assert_close(run(convert(model), [model.feeds]), stream_litert(model, [model.feeds]), 0)


@each("inverse", [0, 1])
@each("length, parts", [(2, 2), (16, 1), (16, 2), (15, 1), (67, 2), (400, 2), (512, 1)])
def test_fourier_transform(check, inverse, length, parts):
    x = floats(3, length, parts)
    model = one_node("DFT", x, inverse=inverse)
    found = check(model, [x], peer=lambda *_: [numpy_transform(x, inverse)], atol=1e-4)
    assert (found["RFFT2D"] > 0) == (length in (16, 512))


def numpy_transform(x, inverse):
    y = (np.fft.ifft if inverse else np.fft.fft)(x @ np.array([1, 1j])[: x.shape[-1]])
    return np.float32(np.stack([y.real, y.imag], -1))


def test_half_a_spectrum_is_one_operator(check):
    x = floats(3, 64, 1)
    found = check(one_node("DFT", x, onesided=1), [x])
    assert (found["RFFT2D"], found["CONCATENATION"]) == (1, 0)


@each("op, mean, deviation", [("Uniform", 0.5, 12**-0.5), ("Normal", 0, 1)])
def test_random_numbers_differ_from_run_to_run(convert, op, mean, deviation):
    file = convert(parse(f"g (float[2,4] x) => (y) {{ y = Random{op}<shape = [100, 200]>() }}"))
    for (a,), (b,) in stream_litert(file, [[X]] * 2), map(twite.Session(file).run, [[X]] * 2):
        assert a.shape == (100, 200)
        assert not np.array_equal(a, b)
        np.testing.assert_allclose([a.mean(), a.std()], [mean, deviation], atol=0.05)
