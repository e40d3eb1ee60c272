"""ONNX models of a few nodes, for testing the Python package and the command."""

import numpy as np
from onnx import helper, numpy_helper


def declare(name, dtype, shape):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def serialize(nodes, inputs, outputs, constants=()):
    graph = helper.make_graph(nodes, "graph", inputs, outputs, constants)
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.acme", 1)]
    return helper.make_model(graph, opset_imports=opsets).SerializeToString()


def identity(dtype, shape, name="x"):
    """Returns its input, and so shows what a client fed to it."""
    node = helper.make_node("Identity", [name], ["y"])
    return serialize([node], [declare(name, dtype, shape)], [declare("y", dtype, shape)])


def difference():
    """a - b, for float32[n, 3]."""
    a, b, y = (declare(name, np.float32, ["n", 3]) for name in "aby")
    return serialize([helper.make_node("Sub", ["a", "b"], ["y"], "subtract")], [a, b], [y])


def dense(weights):
    """relu(x @ weights), for one row."""
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["product"], "project"),
        helper.make_node("Relu", ["product"], ["y"], "rectify"),
    ]
    x = declare("x", np.float32, [1, weights.shape[0]])
    y = declare("y", np.float32, [1, weights.shape[1]])
    return serialize(nodes, [x], [y], [numpy_helper.from_array(weights, "w")])


def with_unknown_operators():
    nodes = [
        helper.make_node("Warp", ["x"], ["t"], "first", domain="com.acme"),
        helper.make_node("Weft", ["t"], ["y"], "second", domain="com.acme"),
    ]
    return serialize(nodes, [declare("x", np.float32, [2])], [declare("y", np.float32, [2])])


# A terminal escape, a quote and a byte that is not UTF-8.
HOSTILE_NAME = b'\x1b[2J"\xff'


def with_hostile_name():
    placeholder = "@" * len(HOSTILE_NAME)
    return identity(np.float32, [2], placeholder).replace(placeholder.encode(), HOSTILE_NAME)
