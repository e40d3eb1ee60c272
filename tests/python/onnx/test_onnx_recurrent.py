"""RNN, GRU and LSTM against ONNX Runtime."""

import numpy as np
import pytest
from onnx import helper
from onnx_models import (
    BACKENDS,
    assert_same,
    check,
    check_node,
    floats,
    one_node,
    onnx_runtime,
    session_of,
)

import twite

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
STEPS, BATCH, INPUTS, HIDDEN = 5, 3, 7, 6
X = floats(STEPS, BATCH, INPUTS)
DIRECTIONS = ["forward", "reverse", "bidirectional"]


def operands(op, direction="forward", lengths=None, peepholes=False):
    """W, R, B, the lengths, the initial states and the peepholes."""
    count, rows = 1 + (direction == "bidirectional"), GATES[op] * HIDDEN
    values = [floats(count, *shape) / 2 for shape in [(rows, INPUTS), (rows, HIDDEN), (2 * rows,)]]
    values.append(None if lengths is None else np.int32(lengths))
    values += [floats(count, BATCH, HIDDEN, seed=i) for i in range(1 + (op == "LSTM"))]
    return values + [floats(count, 3 * HIDDEN)] * peepholes


def layer(op, direction="forward", lengths=None, peepholes=False, **attributes):
    return one_node(
        op,
        X,
        *operands(op, direction, lengths, peepholes),
        outputs=2 + (op == "LSTM"),
        direction=direction,
        hidden_size=HIDDEN,
        **attributes,
    )


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("lengths", [None, [5, 5, 5], [2, 5, 1]], ids=["none", "full", "ragged"])
@pytest.mark.parametrize(
    ("op", "options"),
    [
        ("RNN", {}),
        ("RNN", {"clip": 0.7}),
        ("GRU", {}),
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"linear_before_reset": 1, "clip": 0.7}),
        ("LSTM", {}),
        ("LSTM", {"peepholes": True}),
        ("LSTM", {"input_forget": 1, "peepholes": True}),
        ("LSTM", {"clip": 0.7}),
    ],
    ids=str,
)
def test_variants(op, options, direction, lengths):
    check(layer(op, direction, lengths, **options), {"x": X})


@pytest.mark.parametrize("op", GATES)
def test_optional_operands_are_zero(op):
    check_node(op, X, *operands(op)[:2], hidden_size=HIDDEN, dynamic=True)


def test_lengths_may_be_an_input():
    model = layer("GRU", "bidirectional", [1, 1, 1])
    model.graph.initializer.pop(3)
    model.graph.input.append(helper.make_tensor_value_info("c3", 6, [BATCH]))
    check(model, {"x": X, "c3": np.int32([4, 1, 5])})


@pytest.mark.parametrize(
    ("op", "names", "alphas", "betas"),
    [
        ("RNN", "Relu Softsign", [], []),
        ("GRU", "HardSigmoid Elu Sigmoid ScaledTanh", [0.3, 0.8, 1.5], [0.4, 0.6]),
        ("GRU", "HardSigmoid LeakyRelu Sigmoid Softplus", [], []),
        (
            "LSTM",
            "HardSigmoid Tanh Affine Sigmoid ThresholdedRelu Tanh",
            [0.3, 0.5, 0.2],
            [0.4, 0.1],
        ),
    ],
)
def test_activations(op, names, alphas, betas):
    parameters = {"activation_alpha": alphas, "activation_beta": betas} if alphas else {}
    check(layer(op, "bidirectional", activations=names.split(), **parameters), {"x": X})


@pytest.mark.parametrize("op", GATES)
def test_the_batch_may_come_first(op):
    """ONNX Runtime lacks this layout, which the specification defines by the other."""
    y, *states = onnx_runtime(layer(op, "bidirectional"), {"x": X})
    values = operands(op, "bidirectional")
    values[4:] = [state.swapaxes(0, 1) for state in values[4:]]
    x = X.swapaxes(0, 1)
    model = one_node(op, x, *values, outputs=1 + len(states), direction="bidirectional", layout=1)
    expected = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    for backend in BACKENDS:
        assert_same(session_of(model, backend).run([x]), expected)


@pytest.mark.parametrize(("op", "options"), [("LSTM", {}), ("GRU", {"linear_before_reset": 1})])
def test_full_lengths_reach_the_fused_operator(op, options):
    """Written out step by step, a sequence this long would be refused."""
    x = floats(12_000, BATCH, INPUTS)
    values = operands(op, lengths=[len(x)] * BATCH)
    values[1] /= 4
    check_node(op, x, *values, hidden_size=HIDDEN, **options)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("scales", [(2,), (2, 4 * HIDDEN)], ids=["per-tensor", "per-channel"])
def test_dynamically_quantized_lstm(dtype, scales):
    random = np.random.default_rng(0)
    zero = np.full(scales, 0 if dtype == np.int8 else 120, dtype)
    values = operands("LSTM", "bidirectional")
    values[:2] = [
        (random.integers(-60, 60, (2, size, 4 * HIDDEN)) + zero.flat[0]).astype(dtype)
        for size in (INPUTS, HIDDEN)
    ]
    w_scale, r_scale = random.uniform(0.004, 0.012, (2, *scales)).astype(np.float32)
    model = one_node(
        "DynamicQuantizeLSTM",
        X,
        *[*values, None, w_scale, zero, r_scale, zero],
        outputs=3,
        domain="com.microsoft",
        direction="bidirectional",
        hidden_size=HIDDEN,
    )
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    # ONNX Runtime also rounds the input and the hidden state to 8 bits.
    assert_same(session_of(model).run([X]), onnx_runtime(model, {"x": X}), 0, 0.03)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (layer("RNN", activations=["Gelu"], dynamic=True), 'activation "Gelu" is unknown'),
        (layer("LSTM", activations=["Tanh"]), "3 activations are needed"),
        (layer("GRU", lengths=[1]), "one length for each"),
        (one_node("LSTM", X, *operands("GRU")), r"should be \[1,48\]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_layers_name_the_cause(model, message):
    with pytest.raises(twite.Error, match=message):
        session_of(model)
