"""The forms that a file may take, and what happens when it is damaged or cannot run."""

import contextlib

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import assert_same, check, floats, ints, model_of, one_node, session_of

import twite

X = floats(1, 2, 6, 6)
node = helper.make_node


def network(**options):
    nodes = [
        node("Conv", ["x", "w", "b"], ["conv"], pads=[1, 1, 1, 1], strides=[1, 1], group=1),
        node("Relu", ["conv"], ["relu"]),
        node("MaxPool", ["relu"], ["pool"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Resize", ["pool", "", "scales"], ["large"], mode="linear"),
        node("Shape", ["x"], ["batch"], end=1),
        node("Constant", [], ["rest"], value=numpy_helper.from_array(ints(-1))),
        node("Concat", ["batch", "rest"], ["shape"], axis=0),
        node("Reshape", ["large", "shape"], ["flat"]),
        node("Softmax", ["flat"], ["y"]),
    ]
    constants = {"w": floats(2, 2, 3, 3), "b": floats(2), "scales": np.float32([1, 1, 2, 2])}
    return model_of(nodes, {"x": X}, constants, **options)


def assert_runs_as_network(model):
    assert_same(session_of(model).run([X]), session_of(network()).run([X]), 0, 0)


def test_shapes_may_change_between_runs():
    for x in (X, floats(3, 2, 4, 10)):
        check(network(dynamic=True), {"x": x})


def branch(*nodes):
    result = helper.make_empty_tensor_value_info(nodes[-1].output[0])
    return helper.make_graph(nodes, "branch", [], [result])


def test_branches_read_outer_scopes():
    inner = node(
        "If",
        ["second"],
        ["inner"],
        then_branch=branch(node("Add", ["negated", "c"], ["sum"])),
        else_branch=branch(node("Concat", ["negated", "relu"], ["joined"], axis=0)),
    )
    outer = node(
        "If",
        ["first"],
        ["y"],
        then_branch=branch(node("Neg", ["x"], ["negated"]), inner),
        else_branch=branch(node("Mul", ["relu", "c"], ["product"])),
    )
    for first, second in np.ndindex(2, 2):
        inputs = {"x": X, "first": np.array(first, bool), "second": np.array(second, bool)}
        check(model_of([node("Relu", ["x"], ["relu"]), outer], inputs, {"c": floats(6)}), inputs)


def test_nodes_may_be_out_of_order():
    model = network()
    model.graph.node.reverse()
    assert_runs_as_network(model)


def test_initializers_listed_as_inputs_are_constants():
    model = network()
    model.graph.input.insert(0, helper.make_tensor_value_info("b", TensorProto.FLOAT, [2]))
    assert [info.name for info in session_of(model).inputs] == ["x"]
    assert_runs_as_network(model)


def test_newer_version_stamps_are_accepted():
    model = network(opset=99)
    model.ir_version = 99
    model.opset_import[0].domain = "ai.onnx"
    assert_runs_as_network(model)


def test_an_unused_initializer_of_any_type_is_harmless():
    model = network()
    model.graph.initializer.append(helper.make_tensor("s", TensorProto.STRING, [1], [b"text"]))
    assert_runs_as_network(model)


@pytest.mark.parametrize("raw", [False, True], ids=["typed", "raw"])
@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "e", "f", "d"]
)
def test_tensor_fields(dtype, raw):
    values = ints(0, 1, -3, 100, -128, 77).astype(dtype).reshape(2, 3)
    data_type = helper.np_dtype_to_tensor_dtype(values.dtype)
    tensor = helper.make_tensor("c", data_type, [2, 3], values.tobytes() if raw else values, raw)
    model = model_of([node("Identity", ["c"], ["y"])], {})
    model.graph.initializer.append(tensor)
    assert_same(session_of(model).run([]), [values], 0, 0)


def field(number, payload):
    """A length-delimited protobuf field."""
    size, length = len(payload), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def with_graph_field(model, extra):
    graph = model.graph.SerializeToString() + extra
    return b"\x08\x0a" + field(7, graph) + field(8, model.opset_import[0].SerializeToString())


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"\x10\x01" + b"".join(b"\x25" + x.tobytes() for x in np.float32([1.5, -2])), [1.5, -2]),
        (b"\x10\x07\x38\x05\x38\x81\x01", [5, 129]),
    ],
    ids=["float", "int64"],
)
def test_numbers_may_be_unpacked_and_dimensions_packed(data, expected):
    tensor = field(1, b"\x02") + data + field(8, b"c")
    file = with_graph_field(model_of([node("Identity", ["c"], ["y"])], {}), field(5, tensor))
    assert twite.Session(file).run([])[0].tolist() == expected


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_every_blocker_is_named_at_load(dynamic):
    nodes = [
        node("FastNms", ["x"], ["a"], name="nms", domain="com.acme"),
        node("Pad", ["a", "pads"], ["b"], name="pad", mode="mirror"),
        node("Relu", ["b"], ["c"], name="relu", leak=0.5),
        node("Cast", ["c"], ["y"], name="cast", to=TensorProto.STRING),
    ]
    with pytest.raises(twite.Unsupported) as error:
        session_of(model_of(nodes, {"x": X}, {"pads": np.zeros(8, np.int64)}, dynamic=dynamic))
    for line in [
        'node "nms" (com.acme.FastNms): unknown operator',
        'node "pad" (Pad, opset 21): mode "mirror"; supported are "constant", "edge", "reflect"',
        'node "relu" (Relu, opset 21): attribute "leak" is not supported',
        'node "cast" (Cast, opset 21): data type string is not supported',
    ]:
        assert line in str(error.value)


def short_weights():
    model = network()
    model.graph.initializer[0].raw_data = bytes(12)
    return model


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (model_of([node("Relu", ["z"], ["y"])], {"x": X}), 'nothing defines "z"'),
        (model_of([node("Add", ["x", "y"], ["y"])], {"x": X}), '"y" depends on itself'),
        (model_of([node("Relu", ["x"], ["y"])] * 2, {"x": X}), '"y" is defined twice'),
        (one_node("Concat", X), '"layer".*attribute "axis" is missing'),
        (one_node("Softmax", X, axis=1.0), '"layer".*attribute "axis" has the wrong type'),
        (one_node("Add", X, floats(5)), '"layer".*broadcast'),
        (one_node("Add", X, X, opset=6), "opsets before 7"),
        (short_weights(), 'tensor "w"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_models_name_the_cause(model, message):
    with pytest.raises(twite.Error, match=message):
        session_of(model)


def test_nesting_is_limited():
    graph = b""
    for _ in range(2000):
        graph = field(1, field(5, field(6, graph)))
    with pytest.raises(twite.Error, match="nested"):
        twite.Session(with_graph_field(network(), graph))


def test_every_truncation_is_reported():
    file = network().SerializeToString()
    for size in range(1, len(file)):
        with pytest.raises(twite.Error, match="truncated or damaged"):
            twite.Session(file[:size], threads=1)


def test_flipped_bytes_give_an_error_or_a_result():
    file = np.frombuffer(network().SerializeToString(), np.uint8)
    random = np.random.default_rng(0)
    attempts, results = 3000, 0
    for _ in range(attempts):
        damaged = file.copy()
        damaged[random.integers(len(file), size=2)] ^= np.uint8(1 << random.integers(8))
        with contextlib.suppress(twite.Error):
            session = twite.Session(damaged.tobytes(), threads=1)
            # A flipped scale may ask, validly, for gigabytes.
            if np.prod(session.outputs[0].shape or 0, dtype=float) < 1e6:
                session.run([X])
                results += 1
    assert 0 < results < attempts
