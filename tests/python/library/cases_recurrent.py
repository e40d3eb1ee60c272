"""Recurrent layers of 3 steps, with a batch of 2, 5 inputs and 4 units."""

from functools import partial

import numpy as np

from case_table import Case, floats
from layer_formulas import by_channel, onnx_runtime, quantize, quantized, standardize
from twite.ops import Quantized, QuantizedType

X = floats(3, 2, 5)
HIDDEN = floats(2, 4, low=-1, high=1)
CELL = floats(2, 4, seed=1)


def weights(gates, width=4):
    return [floats(4 * gates, *rest, low=-1, high=1) for rest in ([5], [width], [])]


def onnx_layer(operator, x, w, r, bias, hidden, recurrent_bias=None, lengths=None, **attributes):
    biases = np.concatenate([bias, 0 * bias if recurrent_bias is None else recurrent_bias])
    inputs = (x, w[None], r[None], biases[None], lengths, hidden[None])
    hiddens, last = onnx_runtime(operator, *inputs, results=2, hidden_size=4, **attributes)
    return hiddens[:, 0], last[0]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def real(x):
    return x.dequantize() if isinstance(x, Quantized) else x


def stored(reals, like):
    if not isinstance(like, Quantized):
        return reals
    return quantize(reals, like.quantization.scale, like.quantization.zero_point, like.values.dtype)


def lstm(
    x,
    w,
    r,
    bias,
    hidden,
    cell,
    peepholes=None,
    scales=None,
    projection=None,
    offset=0,
    *,
    coupled=False,
    cell_limit=np.inf,
    limit=np.inf,
    unprojected=None,
):
    peepholes = np.zeros((3, 4)) if peepholes is None else peepholes
    hiddens = []

    def argument(gate, sums):
        if scales is not None:
            sums = standardize(sums, 1, 1e-8) * scales[gate]
        return sums + np.split(real(bias), 4)[gate]

    for step in real(x).astype(float):
        i, f, g, o = np.split(step @ real(w).T + real(hidden) @ real(r).T, 4, 1)
        forget = sigmoid(argument(1, f + real(cell) * peepholes[1]))
        enter = 1 - forget if coupled else sigmoid(argument(0, i + real(cell) * peepholes[0]))
        mixed = forget * real(cell) + enter * np.tanh(argument(2, g))
        cell = stored(mixed.clip(-cell_limit, cell_limit), cell)
        h = sigmoid(argument(3, o + real(cell) * peepholes[2])) * np.tanh(real(cell))
        if projection is not None:
            h = (real(stored(h, unprojected)) @ real(projection).T + offset).clip(-limit, limit)
        hidden = stored(h, hidden)
        hiddens.append(real(hidden))
    return stored(np.stack(hiddens), hidden), hidden, cell


def byte(*shape, scale=1 / 128, seed=0):
    return quantized(*shape, scale=scale, zero_point=128, dtype=np.uint8, seed=seed)


OPTIONS = [floats(3, 4), floats(4, 4, low=0.5)]
INTEGER_BIAS = quantized(16, scale=2**-14, dtype=np.int32, low=-9000, high=9000)
INTEGER_CELL = quantized(2, 4, scale=2**-11, dtype=np.int16, low=-4000, high=4000)
CASES = [
    Case(
        "rnn",
        [X, *weights(1), HIDDEN],
        partial(onnx_layer, "RNN", activations=["Relu"]),
        {"activation": "relu"},
        arm="RNNLayer",
    ),
    Case(
        "gru",
        [X, *weights(3), HIDDEN, floats(12, seed=1)],
        partial(onnx_layer, "GRU", linear_before_reset=1, direction="reverse"),
        {"reverse": True},
    ),
    Case(
        "gru",
        [X, *weights(3), HIDDEN, None, np.int32([3, 1])],
        partial(onnx_layer, "GRU"),
        {"reset_first": True},
    ),
    Case("lstm", [X, *weights(4)], lambda *x: lstm(*x, 0 * HIDDEN, 0 * CELL), arm="LSTMLayer"),
    Case(
        "lstm",
        [X, *weights(4, 3), HIDDEN[:, :3], CELL, *OPTIONS, floats(3, 4, seed=1), floats(3)],
        partial(lstm, coupled=True, cell_limit=1, limit=1.5),
        {"coupled": True, "cell_clamp": (-1, 1), "projection_clamp": (-1.5, 1.5)},
        arm="LSTMLayer",
        tolerance=1e-4,
    ),
    Case(
        "lstm",
        [byte(3, 2, 5), byte(16, 5), byte(16, 4), INTEGER_BIAS, byte(2, 4), INTEGER_CELL],
        lstm,
        arm="LSTMLayerQuantized",
        tolerance=1,
    ),
    Case(
        "lstm",
        [
            quantized(3, 2, 5, scale=1 / 64, zero_point=3),
            by_channel(16, 5, scale=1 / 256),
            by_channel(16, 3, scale=1 / 256),
            INTEGER_BIAS,
            quantized(2, 3, scale=1 / 64, zero_point=-5),
            INTEGER_CELL,
            *OPTIONS,
            quantized(3, 4, scale=1 / 128),
            floats(3, low=-1, high=1),
        ],
        partial(lstm, unprojected=quantized(1, scale=1 / 16, zero_point=1)),
        {"unprojected_dtype": QuantizedType(np.int8, 1 / 16, 1)},
        arm="QLSTMLayer",
        tolerance=1,
    ),
]
