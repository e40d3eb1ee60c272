"""What a file declares, and what happens when it is damaged or cannot run."""

from dataclasses import replace

import numpy as np
import pytest
from tflite_models import (
    RELU6,
    SAME,
    Model,
    bias,
    const,
    expect,
    result,
    run_litert,
    schema,
    single,
    tensor,
    weights,
)

import twite

each = pytest.mark.parametrize


def network(form="q_int8", signature=None):
    """A small classifier with an operator of each family."""
    model = Model()
    window = {"padding": SAME, "stride_h": 2, "stride_w": 2}
    x = replace(tensor(form, (1, 8, 8, 3)), signature=signature)
    w = weights(form, (4, 3, 3, 3))
    fused = {"fused_activation_function": RELU6}
    x = model.add("CONV_2D", [x, w, bias(x, w, 4)], result(form, 0, 6), **window, **fused)
    w = weights(form, (1, 3, 3, 4), 3)
    x = model.add("DEPTHWISE_CONV_2D", [x, w, bias(x, w, 4)], result(form), **window)
    x = model.add("RESIZE_BILINEAR", [x, const([4, 4])], result(form), align_corners=False)
    x = model.add("PAD", [x, const([[0, 0], [1, 0], [0, 1], [0, 0]])], result(form))
    x = model.add("MAX_POOL_2D", [x], result(form), filter_height=2, filter_width=2, **window)
    x = model.add("ADD", [x, x], result(form, -8, 8), fused_activation_function=0)
    x = model.add("MEAN", [x, const([1, 2])], result(form), keep_dims=False)
    x = model.add("GATHER", [x, const([3, 0, 1])], result(form), axis=1)
    w = weights(form, (5, 3))
    model.add("FULLY_CONNECTED", [x, w, bias(x, w, 5)], result(form), keep_num_dims=False)
    return model


def test_inputs_and_outputs_are_as_declared():
    model = network(signature=(-1, 8, 8, 3))
    session = twite.Session(bytes(model))
    (x,), (y,) = session.inputs, session.outputs
    stored = model.graph.tensors[0].quantization
    assert (x.name, x.shape, x.dynamic_axes, x.dtype) == ("t0", (1, 8, 8, 3), (0,), np.int8)
    assert x.quantization.scale == np.float32(stored.scale[0])
    assert x.quantization.zero_point == stored.zeroPoint[0]
    assert (y.name, y.dtype) == (model.graph.tensors[-1].name, np.int8)


def test_only_marked_dimensions_may_vary():
    model = network("float32", signature=(-1, -1, 8, 3))
    session = twite.Session(bytes(model))
    for shape in [(1, 8, 8, 3), (3, 11, 8, 3), (2, 5, 8, 3)]:
        feeds = [tensor("float32", shape).data]
        np.testing.assert_allclose(session.run(feeds)[0], run_litert(model, feeds)[0], atol=1e-5)
    with pytest.raises(twite.Error, match="t0"):
        session.run([np.zeros((1, 8, 9, 3), "float32")])


def test_old_files_have_only_the_one_byte_code():
    model = network("float32")
    expected = run_litert(model, model.feeds)
    for code in model.root.operatorCodes:
        code.builtinCode = 0
    expect(model, expected)


def test_data_may_follow_the_flatbuffer():
    x, y = tensor("float32", (5,)), const(tensor("float32", (5,), 1, 2))
    model = single("ADD", [x, y], x)
    model.root.buffers[1] = schema.BufferT(offset=1001, size=y.data.nbytes)
    data = bytes(model).ljust(1001, b"\0") + y.data.tobytes()
    np.testing.assert_array_equal(twite.Session(data).run([x.data])[0], x.data + y.data)
    with pytest.raises(twite.Error, match="truncated or damaged"):
        twite.Session(data[:-1])


def test_every_blocker_is_named():
    model = Model()
    x = tensor("float32", (2, 3))
    for name in ["AcmeSharpen", "RELU", "SKIP_GRAM", "edgetpu-custom-op", "FlexErf", "ABS"]:
        x = model.add(name, [x], replace(x))
    model.root.operatorCodes[-1].builtinCode = 9999
    with pytest.raises(twite.Unsupported) as caught:
        twite.Session(bytes(model))
    message = str(caught.value)
    for part in ["AcmeSharpen", "SKIP_GRAM", "Edge TPU", "uncompiled", "FlexErf", "9999"]:
        assert part in message
    assert "RELU" not in message


def test_a_tensor_of_an_unsupported_type_is_a_blocker():
    x = tensor("float32", (4,))
    model = single("ADD", [x, const(x)], x)
    model.graph.tensors[1].type = schema.TensorType.STRING
    with pytest.raises(twite.Unsupported, match=r'ADD.*"t1" has type STRING'):
        twite.Session(bytes(model))


@each(
    "part, field, value, message",
    [
        ("root", "version", 2, "version 2"),
        ("root", "subgraphs", None, "subgraph 0"),
        ("root", "operatorCodes", None, "operator code 0"),
        ("root", "buffers", None, "buffer 1"),
        ("graph", "tensors", None, "tensor 0"),
        ("graph", "inputs", [-1], "tensor -1"),
        ("graph", "inputs", None, '"t0" is read before'),
        ("graph", "outputs", [999], "tensor 999"),
        ("graph", "outputs", None, "no outputs"),
        ("conv", "inputs", [0], "CONV_2D"),
        ("conv", "inputs", [0, -1, 2], "CONV_2D"),
        ("conv", "inputs", [0, -2, 2], "tensor -2"),
        ("conv", "inputs", [0, 1, 3], '"t3" is read before'),
        ("conv", "outputs", None, "no outputs"),
        ("conv", "builtinOptions", None, "CONV_2D.*stride"),
        ("options", "strideW", -1, "CONV_2D.*stride"),
        ("options", "padding", 7, "padding 7"),
        ("options", "fusedActivationFunction", 9, "activation 9"),
        ("weights", "shape", [4, 3, 3, 4], '"t1"'),
        ("weights", "shape", [4, -3, 3, -3], '"t1"'),
        ("weights", "shape", [4, -1, 3, 3], '"t1"'),
        ("weights", "shape", [4] + [2**31 - 1] * 3, '"t1"'),
        ("weights", "shape", [4] + [1] * 40, '"t1"'),
        ("scales", "scale", [1.0] * 3, '"t1"'),
        ("scales", "scale", [float("nan")] * 4, '"t1"'),
        ("scales", "zeroPoint", [2**40] * 4, '"t1".*zero point'),
        ("scales", "quantizedDimension", 4, '"t1"'),
    ],
)
def test_inconsistent_files_name_the_cause(part, field, value, message):
    model = network()
    conv, w = model.graph.operators[0], model.graph.tensors[1]
    parts = {"root": model.root, "graph": model.graph, "conv": conv, "weights": w}
    parts |= {"options": conv.builtinOptions, "scales": w.quantization}
    setattr(parts[part], field, value)
    with pytest.raises(twite.Error, match=message):
        twite.Session(bytes(model))


def test_cut_files_say_so():
    data = bytes(network())
    # The last bytes are padding, which nothing points at.
    for size in range(8, len(data) - 4, 7):
        with pytest.raises(twite.Error, match="truncated or damaged"):
            twite.Session(data[:size])


@each("form", ["float32", "q_int8"])
def test_changed_bytes_give_an_error_or_a_result(form):
    model = network(form)
    original = np.frombuffer(bytes(model), "uint8")
    rng = np.random.default_rng(0)
    outcomes = set()
    for _ in range(1500):
        data = original.copy()
        data[rng.integers(len(data), size=2)] ^= np.uint8(1 << rng.integers(8, size=2))
        try:
            # A larger size is still a valid model, whose kernels would take gigabytes to set up.
            plan = twite.Session(data.tobytes(), backend="reference", threads=1).plan()
            if plan.arena_bytes < 1 << 22:
                twite.Session(data.tobytes(), threads=1).run(model.feeds)
                outcomes.add("result")
        except twite.Error:
            outcomes.add("error")
    assert outcomes == {"result", "error"}
