"""Small float networks and their data, for testing the quantizer's clients."""

import numpy as np
from onnx import helper, numpy_helper

from small_models import declare, serialize

SHAPE = (1, 3, 8, 8)


def convolutional(shape=SHAPE):
    """Two convolutions, "first" and "second", with the tensor "hidden" between them."""
    rng = np.random.default_rng(0)
    sizes = {"w1": (32, 3, 3, 3), "b1": (32,), "w2": (16, 32, 3, 3)}
    weights = [
        numpy_helper.from_array(rng.normal(0, 0.2, size).astype(np.float32), name)
        for name, size in sizes.items()
    ]
    nodes = [
        helper.make_node("Conv", ["x", "w1", "b1"], ["sum"], "first", pads=[1] * 4),
        helper.make_node("Relu", ["sum"], ["hidden"], "rectify"),
        helper.make_node("Conv", ["hidden", "w2"], ["y"], "second", pads=[1] * 4),
    ]
    y = declare("y", np.float32, [shape[0], 16, *shape[2:]])
    return serialize(nodes, [declare("x", np.float32, shape)], [y], weights)


def two_inputs():
    """table[ids] @ weights + offset, for int32[batch, length] and float32[batch, 1, 8]."""
    rng = np.random.default_rng(0)
    weights = [
        numpy_helper.from_array(rng.normal(size=size).astype(np.float32), name)
        for name, size in {"table": (10, 16), "w": (16, 8)}.items()
    ]
    nodes = [
        helper.make_node("Gather", ["table", "ids"], ["rows"], "embed"),
        helper.make_node("MatMul", ["rows", "w"], ["product"], "project"),
        helper.make_node("Add", ["product", "offset"], ["y"], "shift"),
    ]
    inputs = [
        declare("ids", np.int32, ["batch", "length"]),
        declare("offset", np.float32, ["batch", 1, 8]),
    ]
    return serialize(nodes, inputs, [declare("y", np.float32, ["batch", "length", 8])], weights)


def stack(count=6, seed=1):
    """Samples for `convolutional`, along the first axis."""
    return np.random.default_rng(seed).uniform(-1, 1, (count, *SHAPE[1:])).astype(np.float32)


def two_stacks(count=6):
    """Samples for `two_inputs`, in NumPy's default types."""
    rng = np.random.default_rng(2)
    return {"ids": rng.integers(0, 10, (count, 5)), "offset": rng.normal(size=(count, 1, 8))}
