"""LSTM, RNN and SVDF layers against LiteRT, over several runs, so that their state counts."""

import itertools

import numpy as np
import pytest
from tflite_models import NONE, RELU, RELU6, Tensor, const, real, schema, tensor
from tflite_programs import (
    Program,
    assert_close,
    check_stream,
    frames_of,
    state,
    stream,
    stream_litert,
)

import twite

each = pytest.mark.parametrize
TANH = schema.ActivationFunctionType.TANH
STEPS, BATCH, FEATURES, CELLS = 5, 2, 7, 6
PARTS = ("cifg", "peepholes", "projection", "norm")
VARIANTS = [" ".join(c) for n in range(5) for c in itertools.combinations(PARTS, n)]


class Numbers:
    """Random parameters: floats, or integers with one scale."""

    def __init__(self, form):
        self.form = form
        self.rng = np.random.default_rng(1)

    def weights(self, *shape, dtype="int8"):
        values = self.rng.uniform(-1, 1, shape)
        if self.form == "float":
            return const(values / 2, "float32")
        top = np.iinfo(dtype).max
        scale = self.rng.uniform(0.4, 0.6) / top
        return Tensor((values * top).astype(dtype), (scale,), (0,), constant=True)

    def bias(self, size, scale):
        values = self.rng.uniform(-0.5, 0.5, size)
        if self.form != "integer":
            return const(values, "float32")
        return Tensor(np.int32(values / scale), (scale,), (0,), constant=True)


def scale_of(t):
    return t.scales[0] if t.scales else 1


def zeros(*shape):
    return Tensor(np.zeros(shape, "float32"))


def quantized(shape, dtype, scale, zero=0):
    return Tensor(np.zeros(shape, dtype), (scale,), (zero,))


def layer(name, inputs, outputs, intermediates=(), **options):
    model = Program()
    model.add(name, inputs, outputs, **options)
    model.graph.operators[0].intermediates = [model.declare(t) for t in intermediates]
    return model


def check_layer(name, inputs, outputs, **options):
    """Twite does not round a hybrid layer's activations, so LiteRT gets the real weights."""
    twin = layer(name, [t and real(t) for t in inputs], outputs, **options)
    check_stream(layer(name, inputs, outputs, **options), twin=twin)


HIDDEN = quantized([0], "int8", 1 / 128, -1)


def lstm_operands(numbers, x, variant):
    """The 17 parameters, the 2 states and the 4 scales of the normalisation."""
    integer = numbers.form == "integer"
    wide = "int16" if integer else "int8"
    width = 4 if "projection" in variant else CELLS

    def gates(make, count=4):
        return [None if i == 0 and "cifg" in variant else make(i) for i in range(count)]

    inputs = gates(lambda _: numbers.weights(CELLS, FEATURES))
    recurrent = gates(lambda _: numbers.weights(CELLS, width))
    peepholes, projection, norms = [None] * 3, [None] * 2, [None] * 4
    if "peepholes" in variant:
        peepholes = gates(lambda _: numbers.weights(CELLS, dtype=wide), 3)
    if "projection" in variant:
        w = numbers.weights(width, CELLS)
        projection = [w, numbers.bias(width, scale_of(w) * scale_of(HIDDEN))]
    if "norm" in variant:
        norms = gates(lambda _: numbers.weights(CELLS, dtype=wide))
        norms = norms if integer else [t and real(t) for t in norms]
        biases = gates(lambda i: numbers.bias(CELLS, scale_of(norms[i]) / 1024))
    else:
        biases = gates(lambda i: numbers.bias(CELLS, scale_of(inputs[i]) * scale_of(x)))
    states = [zeros(BATCH, width), zeros(BATCH, CELLS)]
    if integer:
        states = [HIDDEN.like(states[0].data), quantized((BATCH, CELLS), "int16", 2**-12)]
    return inputs + recurrent + peepholes + biases + projection, [*map(state, states)], norms


def sequence(time_major, form="float32", features=FEATURES):
    return tensor(form, (*((STEPS, BATCH) if time_major else (BATCH, STEPS)), features), -1, 2)


def lstm_input(name, time_major, form="float32"):
    if name == "LSTM":
        return tensor(form, (BATCH, FEATURES), -1, 2), {}
    return sequence(time_major, form), {"time_major": time_major}


LSTMS = [("LSTM", True), *(("UNIDIRECTIONAL_SEQUENCE_LSTM", major) for major in (True, False))]


@each("form", ["float", "hybrid"])
@each("name, time_major", LSTMS)
@each("variant", VARIANTS)
def test_lstm(form, name, time_major, variant):
    x, options = lstm_input(name, time_major)
    parameters, states, norms = lstm_operands(Numbers(form), x, variant)
    inputs = [x, *parameters, *states, *norms]
    check_layer(name, inputs, zeros(), fused_activation_function=TANH, **options)


# With no activation, LiteRT multiplies the output gate by a buffer that it has not filled.
@each("activation", [RELU, RELU6, TANH])
@each("variant", ["", "peepholes projection"])
def test_lstm_clips_and_activations(activation, variant):
    x = sequence(False)
    parameters, states, _ = lstm_operands(Numbers("float"), x, variant)
    options = {"cell_clip": 0.4, "proj_clip": 0.2, "fused_activation_function": activation}
    check_layer("UNIDIRECTIONAL_SEQUENCE_LSTM", [x, *parameters, *states], zeros(), **options)


def test_lstm_with_diagonal_recurrence():
    x, numbers = sequence(False), Numbers("float")
    parameters, states, _ = lstm_operands(numbers, x, "")
    parameters[4:8] = [numbers.weights(CELLS) for _ in range(4)]
    options = {"diagonal_recurrent_tensors": True, "fused_activation_function": TANH}
    check_layer("UNIDIRECTIONAL_SEQUENCE_LSTM", [x, *parameters, *states], zeros(), **options)


def check_integer_layer(name, inputs, output, intermediates=(), **options):
    """Within a step of LiteRT, or else nearer than it to the layer computed in floats."""
    model = layer(name, inputs, output, intermediates, **options)
    frames = frames_of(model)
    ours, theirs = np.int32(stream(model, frames)), np.int32(stream_litert(model, frames))
    if np.abs(ours - theirs).max() <= 1:
        return
    floats = [t and (real(t) if type(t) is Tensor else state(real(t))) for t in inputs]
    reals = [[real(inputs[0].like(x)).data] for (x,) in frames]
    exact = np.array(stream_litert(layer(name, floats, zeros(), **options), reals))
    exact = np.clip(exact / output.scales[0] + output.zero_points[0], -128, 127)
    assert np.abs(ours - exact).max() < 2
    assert np.linalg.norm(ours - exact) < np.linalg.norm(theirs - exact)


@each("name, time_major", LSTMS)
@each("variant", VARIANTS)
def test_integer_lstm(name, time_major, variant):
    x, options = lstm_input(name, time_major, "q_int8")
    parameters, states, norms = lstm_operands(Numbers("integer"), x, variant)
    intermediates = [quantized([0], "int16", 2**-12) for _ in range(4)] + [HIDDEN.like([])]
    options |= {"fused_activation_function": TANH, "cell_clip": 0.7, "proj_clip": 0.6}
    inputs = [x, *parameters, *states, *norms]
    check_integer_layer(name, inputs, HIDDEN.like(0), intermediates, **options)


def test_a_new_batch_size_starts_from_cleared_state():
    x = sequence(False)
    parameters, states, _ = lstm_operands(Numbers("float"), x, "")
    inputs = [x, *parameters, *states]
    model = layer("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, zeros(), fused_activation_function=TANH)
    (first,), (second,) = stream_litert(model, [[x.data]] * 2)
    model.graph.tensors[0].shapeSignature = [-1, -1, FEATURES]
    session = twite.Session(bytes(model))
    for rows, expected in [(2, first), (2, second), (1, first), (1, second), (2, first)]:
        np.testing.assert_allclose(session.run([x.data[:rows]])[0], expected[:rows], atol=1e-5)


def two_way(test):
    for name, values in [
        ("form", ["float", "hybrid"]),
        ("time_major", [True, False]),
        ("merge", [True, False]),
        ("auxiliary", ["none", "with weights", "as backward input"]),
    ]:
        test = each(name, values)(test)
    return test


def check_two_ways(name, inputs, time_major, merge):
    """LiteRT gets time-major data where its batch-major kernels go wrong: the LSTM's overruns its
    state when outputs are merged, and the RNN's ignores the backward input."""
    outputs = [zeros() for _ in range(2 - merge)]
    options = {"merge_outputs": merge, "fused_activation_function": TANH}
    model = layer(name, inputs, outputs, time_major=time_major, **options)
    swaps = not time_major and (merge or len(model.feeds) > 1)

    def swapped(arrays):
        return [a.swapaxes(0, 1).copy() if swaps and a.ndim == 3 else a for a in arrays]

    reals = [t and real(t).like(*swapped([real(t).data])) for t in inputs]
    twin = layer(name, reals, outputs, time_major=time_major or swaps, **options)
    frames = frames_of(model)
    assert_close(stream(model, frames), map(swapped, stream_litert(twin, map(swapped, frames))))


def auxiliary_operands(numbers, time_major, auxiliary, count):
    second = sequence(time_major)
    weighted = auxiliary == "with weights"
    return [None if auxiliary == "none" else second.like(-np.flip(second.data))] + [
        numbers.weights(CELLS, FEATURES) if weighted else None for _ in range(count)
    ]


@two_way
def test_bidirectional_lstm(form, time_major, merge, auxiliary):
    x, numbers = sequence(time_major), Numbers(form)
    variant = "peepholes projection" if merge else ""
    forward, backward = (lstm_operands(numbers, x, variant) for _ in range(2))
    inputs = [x, *forward[0], *backward[0], *forward[1], *backward[1]]
    inputs += auxiliary_operands(numbers, time_major, auxiliary, 8)
    check_two_ways("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, time_major, merge)


def rnn_operands(numbers):
    weights = [numbers.weights(CELLS, FEATURES), numbers.weights(CELLS, CELLS)]
    return [*weights, numbers.bias(CELLS, 1), state(zeros(BATCH, CELLS))]


@each("form", ["float", "hybrid"])
@each("activation", [NONE, RELU, TANH])
@each("time_major", [None, True, False])
def test_rnn(form, activation, time_major):
    name, x, options = "RNN", tensor("float32", (BATCH, FEATURES)), {}
    if time_major is not None:
        name, x = "UNIDIRECTIONAL_SEQUENCE_RNN", sequence(time_major)
        options = {"time_major": time_major}
    inputs = [x, *rnn_operands(Numbers(form))]
    check_layer(name, inputs, zeros(), fused_activation_function=activation, **options)


@two_way
def test_bidirectional_rnn(form, time_major, merge, auxiliary):
    numbers = Numbers(form)
    inputs = [sequence(time_major), *rnn_operands(numbers), *rnn_operands(numbers)]
    inputs += auxiliary_operands(numbers, time_major, auxiliary, 2)
    check_two_ways("BIDIRECTIONAL_SEQUENCE_RNN", inputs, time_major, merge)


@each("form", ["float", "hybrid", "integer"])
@each("rank", [1, 2])
@each("memory", [1, 2, 4])
def test_svdf(form, rank, memory):
    numbers, integer = Numbers(form), form == "integer"
    x = tensor("q_int8" if integer else "float32", (BATCH, FEATURES), -1, 2)
    shape = (BATCH, CELLS * memory)
    history = quantized(shape, "int16", 2**-12) if integer else zeros(*shape)
    time = numbers.weights(CELLS, memory, dtype="int16" if integer else "int8")
    bias = numbers.bias(CELLS // rank, scale_of(time) * scale_of(history))
    inputs = [x, numbers.weights(CELLS, FEATURES), time, bias, state(history)]
    options = {"rank": rank, "fused_activation_function": RELU}
    if integer:
        check_integer_layer("SVDF", inputs, quantized((), "int8", 0.01, -128), **options)
    else:
        check_layer("SVDF", inputs, zeros(), **options)
