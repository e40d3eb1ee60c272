"""Worked examples of mul and complex_mul, whose results were computed with exact fractions."""

import numpy as np
import pytest

from twite import ops

pytestmark = pytest.mark.parametrize("backend", ["reference", "cpu", "opencl"])
U8, I8, I16, I32 = np.uint8, np.int8, np.int16, np.int32


@pytest.mark.parametrize(
    ("a", "b", "scale", "overflow", "rounding", "expected"),
    [
        (U8(200), U8(2), 1, "saturate", "zero", U8(255)),
        (U8(200), U8(2), 1, "wrap", "zero", U8(144)),
        (U8(128), U8(1), 1 / 255, "saturate", "nearest_up", U8(1)),
        (U8(128), U8(1), 1 / 255, "saturate", "zero", U8(0)),
        (U8(255), U8(255), 1 / 255, "wrap", "nearest_even", U8(255)),
        (U8(5), U8(1), 1 / 2, "saturate", "nearest_up", U8(3)),
        (U8(5), U8(1), 1 / 2, "saturate", "nearest_even", U8(2)),
        (U8(7), U8(1), 1 / 2, "saturate", "nearest_even", U8(4)),
        (U8(7), U8(73), 1 / 2, "wrap", "nearest_even", U8(0)),
        (U8(255), U8(255), 1, "saturate", "zero", I16(32767)),
        (U8(255), U8(255), 1, "wrap", "zero", I16(-511)),
        (U8(255), I16(-300), 1, "saturate", "zero", I16(-32768)),
        (I16(-300), U8(255), 1, "wrap", "zero", I16(-10964)),
        (I16(-5), I16(1), 1 / 2, "saturate", "zero", I16(-2)),
        (I16(-7), I16(1), 1 / 2, "saturate", "nearest_up", I16(-3)),
        (I16(-7), I16(1), 1 / 2, "saturate", "nearest_even", I16(-4)),
        (I16(-1), I16(1), 1 / 32768, "saturate", "zero", I16(0)),
        (I16(-32768), I16(-32768), 1 / 32768, "saturate", "zero", I16(32767)),
        (I16(-32768), I16(-32768), 1 / 32768, "wrap", "zero", I16(-32768)),
        (I16(-255), I16(100), 1 / 255, "saturate", "nearest_up", I16(-100)),
        (I16(32767), I16(32766), 1 / 255, "wrap", "nearest_up", I16(16063)),
        (I32(100000), I32(100000), 1, "saturate", "zero", I32(2147483647)),
        (I32(100000), I32(100000), 1, "wrap", "zero", I32(1410065408)),
        (I32(-100001), I32(100001), 1 / 8, "saturate", "zero", I32(-1250025000)),
    ],
)
def test_integers(a, b, scale, overflow, rounding, expected, backend):
    result = ops.mul(a, b, scale, expected.dtype, overflow, rounding, None, backend)
    assert result.dtype == expected.dtype and result == expected


@pytest.mark.parametrize(
    ("stored", "a", "b", "output", "scale", "expected"),
    [
        (U8, (30, 1 / 51, 20), (200, 2 / 255, 10), (1 / 255, 5), 1, 80),
        (U8, (15, 1 / 2, 10), (4, 1 / 2, 3), (1 / 2, 100), 1, 103),
        (U8, (15, 1 / 2, 10), (4, 1 / 2, 3), (1 / 2, 101), 1, 104),
        (U8, (0, 1 / 2, 128), (255, 1 / 2, 0), (1, 10), 1, 0),
        (I8, (-8, 1 / 2, -3), (1, 1 / 2, 0), (1 / 2, 0), 1, -3),
        (I8, (-128, 1 / 128, 0), (-128, 1 / 128, 0), (1 / 128, 0), 1, 127),
        (I16, (-12345, 1 / 32768, 0), (23456, 1 / 16384, 0), (5 / 32768, 0), 1 / 2, -1767),
    ],
)
def test_quantized(stored, a, b, output, scale, expected, backend):
    a, b = (ops.Quantized(stored(value), *quantization) for value, *quantization in (a, b))
    dtype = ops.QuantizedType(stored, *output)
    result = ops.mul(a, b, scale, dtype, backend=backend)
    assert result.dtype == dtype and result.values == expected


def test_quantized_operands_give_their_stored_product(backend):
    a, b = ops.Quantized(I16(-32768), 0.5), ops.Quantized(I16(32767), 0.25)
    assert ops.mul(a, b, dtype=I32, backend=backend) == -1073709056


def test_floats(backend):
    three, five, half = np.float32(3), np.float32(5), np.float16(300)
    assert ops.mul(three, -five, 1 / 255, backend=backend) == np.float32(-0.0588235334)
    assert ops.mul(half, half, 1 / 4, backend=backend) == 22496
    bounded = {"activation": "lu_bounded_relu", "alpha": 6, "beta": -1}
    assert ops.mul(three, five, 1 / 2, backend=backend, **bounded) == 6


def test_complex_numbers(backend):
    a, b = np.complex64([1 + 2j] * 3), np.complex64([3 + 4j])
    assert ops.complex_mul(a, b, None, backend).tolist() == [-5 + 10j] * 3
    assert ops.complex_mul(a, b, "relu", backend).tolist() == [10j] * 3


@pytest.mark.parametrize("dtype", [np.complex64, np.float32, np.float16])
def test_complex_numbers_in_place(dtype, backend):
    a = np.arange(-111, 111, dtype=np.float32).reshape(3, 37, 2)
    expected = (a.view(np.complex64) * (3 + 4j)).view(np.float32)
    x, b = (v.view(dtype) if dtype == np.complex64 else dtype(v) for v in (a, np.float32([3, 4])))
    ops.complex_mul(x, b, backend=backend, out=x)
    np.testing.assert_array_equal(x.view(np.float32) if dtype == np.complex64 else x, expected)
