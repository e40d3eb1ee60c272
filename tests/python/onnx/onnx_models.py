"""Builds small ONNX models, and compares Twite with a peer on them."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import twite

BACKENDS = ["reference", "cpu"]


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def model_of(nodes, inputs, constants=None, outputs=("y",), opset=21, dynamic=False):
    """`inputs` and `constants` map names to arrays. Outputs are left without a type."""
    declared = [
        helper.make_tensor_value_info(
            name,
            helper.np_dtype_to_tensor_dtype(x.dtype),
            [None] * x.ndim if dynamic else x.shape,
        )
        for name, x in inputs.items()
    ]
    graph = helper.make_graph(
        nodes,
        "test",
        declared,
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(x, name) for name, x in (constants or {}).items()],
    )
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])


def one_node(op, x, *operands, opset=21, outputs=1, dynamic=False, **attributes):
    """A model whose input is `x`. The other operands are constants, or None if absent."""
    names = ["" if c is None else f"c{i}" for i, c in enumerate(operands)]
    constants = {name: np.asarray(c) for name, c in zip(names, operands, strict=True) if name}
    results = [f"y{i}" for i in range(outputs)]
    node = helper.make_node(op, ["x", *names], results, name="layer", **attributes)
    return model_of([node], {"x": x}, constants, results, opset, dynamic)


def onnx_runtime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def onnx_reference(model, inputs):
    return ReferenceEvaluator(model).run(None, inputs)


def session_of(model, backend="cpu"):
    return twite.Session(model.SerializeToString(), backend=backend, threads=1)


def assert_same(actual, expected, rtol=1e-4, atol=1e-5):
    for a, e in zip(actual, map(np.asarray, expected), strict=True):
        assert (a.shape, a.dtype) == (e.shape, e.dtype)
        if e.dtype.kind in "biu":
            np.testing.assert_array_equal(a, e)
        else:
            np.testing.assert_allclose(a.astype(np.float64), e.astype(np.float64), rtol, atol)


def check(model, inputs, peer=onnx_runtime):
    expected = peer(model, inputs)
    for backend in BACKENDS:
        assert_same(session_of(model, backend).run(inputs), expected)


def check_node(op, x, *operands, peer=onnx_runtime, **options):
    check(one_node(op, x, *operands, **options), {"x": x}, peer)
