"""Arithmetic, activations, comparisons and conversions, against LiteRT."""

import numpy as np
import pytest
from tflite_models import (
    ACTIVATION_FORMS,
    NONE,
    QUANTIZED,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    Tensor,
    check,
    check_exact,
    const,
    fixed_result,
    result,
    run_litert,
    single,
    tensor,
    weights,
)

import twite

each = pytest.mark.parametrize
broadcasts = each(
    "left, right", [((2, 3, 5), (2, 3, 5)), ((2, 1, 5), (3, 1)), ((), (4, 5)), ((2, 3, 5), (5,))]
)


def pairs(table):
    return [(name, form) for names, forms in table for name in names.split() for form in forms]


@each("name", ["ADD", "SUB", "MUL"])
@each("form", [*ACTIVATION_FORMS, "int32", "int64"])
@broadcasts
def test_arithmetic(name, form, left, right):
    a, b = tensor(form, left, -3, 4), tensor(form, right, -5, 2)
    check(name, [a, b], result(form, -11, 10), fused_activation_function=NONE)
    check(name, [a, const(b)], result(form, -11, 10), fused_activation_function=NONE)


@each("name", ["ADD", "SUB", "MUL", "DIV"])
@each("form", ["float32", "int32", "q_uint8", "q_int8"])
@each("activation", [NONE, RELU, RELU_N1_TO_1, RELU6])
def test_arithmetic_activations(name, form, activation):
    inputs = [tensor(form, (4, 9), -9, 9), tensor(form, (9,), 1, 3)]
    check(name, inputs, result(form, -11, 10), fused_activation_function=activation)


@each("name", ["FLOOR_DIV", "FLOOR_MOD"])
@each("form", ["float32", "int8", "int16", "int32"])
def test_floor_division(name, form):
    x = tensor(form, (20, 1), -30, 30)
    check(name, [x, x.like([-7, -2.5, 1, 3.5])], x)


@each(
    "name, form",
    pairs(
        [
            ("MAXIMUM MINIMUM", [*ACTIVATION_FORMS, "int32", "int64"]),
            ("SQUARED_DIFFERENCE", ["float32", "int32", "q_int8"]),
            ("ATAN2", ["float32", "float64"]),
            ("LOGICAL_AND LOGICAL_OR", ["bool"]),
            ("BITWISE_XOR", ["int8", "uint8", "int16", "uint16", "int32", "uint32"]),
        ]
    ),
)
def test_binary(name, form):
    a = tensor(form, (3, 7))
    b = a.like(np.flip(a.data)) if name == "ATAN2" else tensor(form, (7,))
    check(name, [a, b], result(form, 0, 64) if name == "SQUARED_DIFFERENCE" else a)


@each("form", ["float32", "int32"])
def test_pow(form):
    check("POW", [tensor(form, (4, 5), 0.5, 5), tensor(form, (5,), 0, 4)], result(form))


@each("form", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_right_shift(form):
    x = tensor(form, (9, 1), -120, 120)
    check("RIGHT_SHIFT", [x, x.like([0, 1, 3, 7])], x)


@each("form", ["float32", "q_uint8", "q_int8"])
@each("shape", [(5,), (1, 3, 5), (2, 4, 3, 5)])
def test_prelu(form, shape):
    inputs = [tensor(form, (2, 4, 3, 5)), const(tensor(form, shape, -0.5, 1))]
    check("PRELU", inputs, result(form, -3, 5))


@each("form", ["float32", "int32"])
def test_add_n(form):
    check("ADD_N", [tensor(form, (3, 4), -n, 9) for n in range(3)], result(form))


@each("name", ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"])
@each("form", ["float32", "int32", "int64", "q_uint8", "q_int8"])
def test_comparisons(name, form):
    a = tensor(form, (6, 7))
    check(name, [a, a.like(a.data[0])], result("bool"))
    check(name, [a, tensor(form, (6, 1), -3, 2)], result("bool"))


@each("form", [*ACTIVATION_FORMS, "int32", "int64", "bool"])
@each(
    "name, condition",
    [("SELECT", (3, 4, 3)), ("SELECT", (3,)), ("SELECT", ()), ("SELECT_V2", (3,))],
)
def test_select(form, name, condition):
    a = tensor(form, (3, 4, 3))
    check(name, [tensor("bool", condition), a, a.like(np.flip(a.data))], a, steps=0)


@each(
    "name, form",
    pairs(
        [
            ("ABS RELU", ACTIVATION_FORMS[:1] + ACTIVATION_FORMS[2:]),
            ("RELU6 RELU_N1_TO_1 RELU_0_TO_1 HARD_SWISH", ACTIVATION_FORMS[:3]),
            ("CEIL FLOOR ROUND COS SIN ELU EXP NEG SIGN SQUARE", ["float32"]),
            ("ELU EXP", ["q_int8"]),
            ("ABS NEG SIGN", ["int32"]),
            ("LOGICAL_NOT", ["bool"]),
        ]
    ),
)
def test_unary(name, form):
    check(name, [tensor(form, (4, 50), -7, 8)], result(form, -6, 9))


@each("name", ["LOG", "SQRT", "RSQRT"])
@each("form", ["float32", "q_int8", "q_int16"])
def test_unary_of_positive_numbers(name, form):
    compare = check_exact if form == "q_int16" else check  # LiteRT interpolates in a table.
    compare(name, [tensor(form, (200,), 0.2, 8)], result(form, -2, 3))


@each("name, low", [("LOGISTIC", 0), ("TANH", -1)])
@each("form", ACTIVATION_FORMS)
def test_squashing(name, low, form):
    compare = check_exact if form == "q_int16" else check  # LiteRT interpolates in a table.
    compare(name, [tensor(form, (200,), -6, 7)], fixed_result(form, low, 1))


@each("form", ACTIVATION_FORMS)
@each("alpha", [0.2, 1.5])
def test_leaky_relu(form, alpha):
    check("LEAKY_RELU", [tensor(form, (200,))], result(form, -6, 5), alpha=alpha)


@each("form", ["float32", "q_uint8", "q_int8"])
@each("approximate", [False, True])
def test_gelu(form, approximate):
    check("GELU", [tensor(form, (200,))], result(form, -1, 4), approximate=approximate)


def test_round_takes_ties_to_even():
    x = tensor("float32").like(np.arange(-4, 4, 0.5))
    check("ROUND", [x], x)


CASTS = ["bool", "uint8", "int8", "int16", "int32", "uint32", "int64", "float32", "complex64"]


@each("source", CASTS)
@each("target", CASTS)
def test_cast(source, target):
    check("CAST", [tensor(source, (3, 5), 0 if "u" in target else -9, 9)], result(target))


@each("source, target", [("int32", "uint8"), ("uint8", "float32"), ("float32", "int32")])
def test_bitcast(source, target):
    check("BITCAST", [tensor(source, (3, 4), 1, 60)], result(target))


@each("form", QUANTIZED)
def test_quantize_and_dequantize(form):
    check("QUANTIZE", [tensor("float32", (200,), -5, 5)], result(form, -3, 4))
    check("DEQUANTIZE", [tensor(form, (200,), -3, 4)], result("float32"))


@each(
    "source, target",
    [(a, b) for a in QUANTIZED for b in QUANTIZED if (a, b) != ("q_int16", "q_uint8")],
)
def test_requantize(source, target):
    check("QUANTIZE", [tensor(source, (200,), -5, 3)], result(target, -3, 4))


@each("axis", [0, 2])
def test_dequantize_per_axis(axis):
    w = weights("q_int8", (3, 4, 5), axis)
    check("DEQUANTIZE", [w], result("float32"))


@each("bits, low, high", [(8, -3.1, 2.0), (4, 0.5, 3.0), (16, -1.0, -0.2)])
def test_fake_quant(bits, low, high):
    x = tensor("float32", (100,))
    check("FAKE_QUANT", [x], x, min=low, max=high, num_bits=bits)


@each("name", ["REAL", "IMAG", "COMPLEX_ABS"])
def test_complex_parts(name):
    check(name, [tensor("complex64", (3, 5))], result("float32"))


@each("form", ["float32", "float64", "int32", "int64"])
def test_bucketize(form):
    check("BUCKETIZE", [tensor(form, (4, 9))], result("int32"), boundaries=[-2.0, 0.0, 0.5, 3.0])


@each(
    "name, form",
    pairs(
        [
            (
                "STABLEHLO_ADD STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_MINIMUM",
                ["float32", "int32"],
            ),
            ("STABLEHLO_AND STABLEHLO_SHIFT_LEFT", ["int32"]),
        ]
    ),
)
def test_stablehlo_arithmetic(name, form):
    inputs = [tensor(form, (3, 7), -9, 9), tensor(form, (3, 7), 0, 6)]
    check(name, inputs, result(form))


@each("form", ["q_int8", "q_int16"])
def test_requantize_to_and_from_int32(form):
    wide = Tensor(tensor("int32", (200,), -5000, 5000).data, (0.001,), (0,))
    check("QUANTIZE", [wide], result(form, -3, 4), kernels="BUILTIN_WITHOUT_DEFAULT_DELEGATES")
    model = single("QUANTIZE", [tensor("q_int16", (200,))], wide)
    (theirs,) = run_litert(model, model.feeds)
    (ours,) = twite.Session(bytes(model)).run(model.feeds)
    assert ours.dtype == theirs.dtype
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1)
