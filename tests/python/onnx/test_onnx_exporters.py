"""What exporters write and ONNX Runtime accepts, at the edge of the specification or past it."""

import numpy as np
import pytest
from onnx import helper, numpy_helper
from onnx_models import check, check_node, floats, ints, model_of

node = helper.make_node
f32 = np.float32
X, IMAGE = floats(2, 4), floats(1, 3, 4, 5)


@pytest.mark.parametrize(("empty", "axis"), [((0, 0), 0), ((0, 7), 0), ((3, 0), -1)])
def test_an_empty_part_may_have_other_sizes(empty, axis):
    inputs = {"a": floats(*empty), "b": X}
    model = model_of([node("Concat", ["a", "b", "a", "b"], ["y"], axis=axis)], inputs)
    model.graph.input[0].type.tensor_type.ClearField("shape")
    check(model, inputs)


def test_the_later_of_two_initializers_counts():
    model = model_of([node("Add", ["x", "w"], ["y"])], {"x": X}, {"w": X})
    model.graph.initializer.append(numpy_helper.from_array(2 * X, "w"))
    check(model, {"x": X})


def test_an_old_subgraph_lists_its_weights_as_inputs():
    def branch(op):
        return model_of([node(op, ["x", "w"], [op])], {"w": X}, {"w": 3 * X}, [op]).graph

    choice = node("If", ["c"], ["y"], then_branch=branch("Add"), else_branch=branch("Mul"))
    for c in (True, False):
        inputs = {"x": X, "c": np.array([c])}
        model = model_of([choice], inputs, opset=8)
        model.ir_version = 3
        check(model, inputs)


def test_a_tools_own_attribute_is_ignored():
    check_node("Relu", X, **{"__origin": "block 1"})


@pytest.mark.parametrize("names", [["sigmoid", "tanh"], ["hardsigmoid", "RELU"]])
def test_activations_in_any_case(names):
    options = {"activations": names, "hidden_size": 2, "activation_alpha": [0.2]}
    weights = floats(1, 6, 4), floats(1, 6, 2)
    check_node("GRU", floats(3, 2, 4), *weights, activation_beta=[0.5], **options)


@pytest.mark.parametrize(
    ("op", "x", "operands", "options"),
    [
        ("Resize", IMAGE, [f32([]), f32([]), ints(1, 3, 7, 9)], {"opset": 11, "mode": "linear"}),
        ("Resize", IMAGE, [f32([]), f32([1, 1, 2, 2])], {"opset": 11, "nearest_mode": "floor"}),
        ("Upsample", IMAGE, [], {"opset": 7, "scales": [1.0, 1.0, 2.0, 2.0], "mode": "linear"}),
        ("Clip", X, [f32([0]), f32([1])], {"opset": 11}),
        ("Unsqueeze", X, [np.int64(0)], {"opset": 13}),
        ("Expand", X, [np.int64(4)], {}),
        ("CumSum", X, [ints(1)], {}),
        ("Slice", X, [ints(-1), ints(-(2**63)), ints(1), ints(-1)], {}),
        ("MaxPool", IMAGE, [], {"kernel_shape": [2, 2], "auto_pad": "SAME_UPPER", "ceil_mode": 1}),
        ("AveragePool", IMAGE, [], {"kernel_shape": [2, 2], "auto_pad": "VALID", "pads": [0] * 4}),
        ("BatchNormalization", IMAGE, [*floats(3, 3), f32([1, 2, 3])], {"opset": 7, "spatial": 1}),
        ("Conv", floats(0, 3, 4, 5), [floats(2, 3, 3, 3)], {}),
        ("MatMul", floats(2, 0), [floats(0, 3)], {}),
        ("Softmax", floats(0, 4), [], {"opset": 11}),
        ("ReduceMax", floats(0, 4), [], {"opset": 11, "axes": [1]}),
        ("ArgMax", floats(0, 4), [], {"axis": 1}),
        ("Gather", floats(0, 4), [ints()], {}),
        ("GatherND", floats(0, 4), [ints().reshape(0, 1)], {}),
        ("TopK", floats(0), [ints(0)], {"outputs": 2}),
        ("Flatten", floats(0, 3, 4), [], {}),
        ("Split", floats(0, 4), [], {"opset": 11, "outputs": 2, "axis": 1}),
        ("Tile", floats(0, 4), [ints(2, 2)], {}),
        ("Gemm", floats(0, 4), [floats(4, 3), floats(3)], {}),
        ("ConvTranspose", floats(0, 3, 4, 5), [floats(3, 2, 2, 2)], {"strides": [2, 2]}),
        ("RoiAlign", IMAGE, [floats(0, 4), ints()], {"opset": 10}),
        ("NonMaxSuppression", floats(1, 0, 4), [floats(1, 1, 0), ints(9), f32([0.5])], {}),
        ("ScatterElements", floats(0, 4), [ints().reshape(0, 4), floats(0, 4)], {}),
        ("ScatterND", X, [ints().reshape(0, 1), floats(0, 4)], {}),
        ("Resize", floats(0, 1, 2, 2), [None, f32([1, 1, 2, 2])], {}),
    ],
)
def test_unusual_operands(op, x, operands, options):
    check_node(op, x, *operands, **options)
