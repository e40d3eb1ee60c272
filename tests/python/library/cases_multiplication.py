"""mul, complex_mul and the activations."""

import math

import numpy as np

from case_table import Case, floats, integers
from twite.ops import Quantized, QuantizedType

# Each function, with its alpha and beta.
ACTIVATIONS = [
    ("identity", None, None, lambda x: x),
    ("linear", 3, -1, lambda x: 3 * x - 1),
    ("relu", None, None, lambda x: np.maximum(x, 0)),
    ("bounded_relu", 2, None, lambda x: np.clip(x, 0, 2)),
    ("lu_bounded_relu", 2, -1, lambda x: np.clip(x, -1, 2)),
    ("leaky_relu", 0.25, None, lambda x: np.where(x > 0, x, x / 4)),
    ("abs", None, None, np.abs),
    ("square", None, None, np.square),
    ("logistic", None, None, lambda x: 1 / (1 + np.exp(-x))),
    ("tanh", 2, 0.5, lambda x: 2 * np.tanh(x / 2)),
    ("soft_relu", None, None, lambda x: np.logaddexp(x, 0)),
    ("elu", 2, None, lambda x: np.where(x > 0, x, 2 * np.expm1(x))),
    ("hard_swish", None, None, lambda x: x * np.clip(x + 3, 0, 6) / 6),
    ("swish", 2, None, lambda x: x / (1 + np.exp(-2 * x))),
    ("gelu", None, None, lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2),
    ("sqrt", None, None, np.sqrt),
]
BYTES = [integers(5, 1, 37, dtype=np.uint8), integers(3, 37, dtype=np.uint8)]


def numbers(pairs):
    return pairs.astype(np.float32).view(np.complex64)


def quantize(reals, scale, zero_point):
    steps = reals.astype(np.float64) / scale
    stored = np.trunc(steps + np.copysign(0.5, steps)) + zero_point
    return Quantized(stored.clip(0, 255).astype(np.uint8), scale, zero_point)


CASES = [
    Case("mul", [floats(5, 1, 37), floats(3, 1)], np.multiply, arm="PixelWiseMultiplication"),
    Case(
        "mul",
        BYTES,
        lambda a, b: ((a.astype(int) * b + 127) // 255).astype(np.uint8),
        {"scale": 1 / 255, "rounding": "nearest_up"},
    ),
    Case("mul", BYTES, lambda a, b: a.astype(np.int16) * b, {"dtype": "int16", "overflow": "wrap"}),
    Case(
        "mul",
        [Quantized(BYTES[0], 1 / 8, 100), Quantized(BYTES[1], 1 / 16, 30)],
        lambda a, b: quantize(a.dequantize() * b.dequantize(), 2, 128),
        {"dtype": QuantizedType(np.uint8, 2, 128)},
    ),
    Case("complex_mul", [numbers(floats(5, 38)), numbers(floats(38))], np.multiply),
    Case(
        "complex_mul",
        [floats(5, 19, 2, dtype=np.float16), floats(5, 1, 2, dtype=np.float16)],
        lambda a, b: (numbers(a) * numbers(b)).view(np.float32).clip(0).astype(np.float16),
        {"activation": "relu"},
    ),
    *(
        Case(
            "activation",
            [floats(3, 37, low=0 if function == "sqrt" else -5, high=5)],
            expected,
            {"function": function, "alpha": alpha, "beta": beta},
            arm="ActivationLayer",
        )
        for function, alpha, beta, expected in ACTIVATIONS
    ),
    Case(
        "activation",
        [Quantized(BYTES[1], 1 / 4, 128)],
        lambda x: quantize(x.dequantize() ** 2, 4, 3),
        {"function": "square", "dtype": QuantizedType(np.uint8, 4, 3)},
    ),
]
