"""The C++ examples, which use only the public API."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from onnx import helper
from onnx_models import model_of
from tflite_models import Model, Tensor

import twite

X = np.zeros(5, np.float32)


def onnx_snake(frequency):
    nodes = [
        helper.make_node("Snake", ["x"], ["bent"], domain="com.acme", frequency=frequency),
        helper.make_node("Neg", ["bent"], ["y"]),
    ]
    return model_of(nodes, {"x": X}).SerializeToString()


def tflite_snake(frequency):
    model = Model()
    model.add("NEG", [model.add("com.acme.Snake", [Tensor(X)], Tensor(X))], Tensor(X))
    model.graph.operators[0].customOptions = list(flexbuffers.Dumps({"frequency": frequency}))
    return bytes(model)


@pytest.mark.parametrize("build", [onnx_snake, tflite_snake])
def test_a_registered_operator_runs(example, save, build):
    with pytest.raises(twite.Error, match="register it with twite::register_operator"):
        twite.Session(build(0.5))

    printed = example("custom_operator", save("model", build(0.5))).stdout
    x = np.arange(5)
    np.testing.assert_allclose(np.fromstring(printed, sep="\n"), -x - 2 * np.sin(x / 2) ** 2, 1e-6)

    refusal = example("custom_operator", save("model", build("high"))).stderr
    assert '(com.acme.Snake): attribute "frequency" has the wrong type' in refusal


def test_a_graph_is_built_edited_and_run(example):
    printed = example("build_graph").stdout
    assert "float32[3,2] = matmul(%0" in printed
    assert printed.endswith("y = 0 12\n")


def test_a_registered_pass_changes_the_plan(example):
    assert example("custom_pass").stdout.splitlines() == [
        "without the pass: unary binary -> 0.25",
        "with the pass: unary -> 0.25",
    ]


def test_a_convolution_runs_on_the_callers_arrays(example):
    assert example("convolution").stdout == "float32[1,2,3,1]: 36 36 0 27 27 0\n"


def test_an_operator_runs_on_the_callers_opencl_queue(example):
    faded = np.outer([128, 51], [0, 10, 101, 255]) / 255
    assert example("own_queue").stdout.split()[1:] == [f"{x:.0f}" for x in faded.flat]
