"""The edges of the entries in cases_shapes.py, and what they refuse."""

import itertools

import numpy as np
import pytest

import twite
from case_table import floats, integers
from cases_shapes import BYTES, CUBE, IMAGE, Q1, Q2, Q_TYPE, A, edges, pairs, saturated, top_k
from twite import ops

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
on_the_host = pytest.mark.parametrize("backend", ["reference", "cpu"])
everywhere = pytest.mark.parametrize("backend", ["reference", "cpu", "opencl"])


@on_the_host
@pytest.mark.parametrize("dtype", INTEGERS)
def test_sums_saturate(dtype, backend):
    b = np.arange(256).astype(dtype) if dtype in (np.int8, np.uint8) else edges(dtype)
    a = b[:, None]
    for call, exact in ((ops.add, np.add), (ops.sub, np.subtract)):
        expected = saturated(exact(a.astype(object), b.astype(object)), dtype)
        np.testing.assert_array_equal(call(a, b, backend=backend), expected, strict=True)


@everywhere
@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.uint64])
def test_integer_totals_widen_as_numpy_does(dtype, backend):
    x = np.array([[100, 100, 7], [3, 120, 90]], dtype)
    wide = x.astype(np.sum(x).dtype)
    for got, expected in [
        (ops.sum(x, axis=1, backend=backend), wide.sum(1)),
        (ops.prod(x, axis=1, backend=backend), wide.prod(1)),
        (ops.sum_of_squares(x, axis=1, backend=backend), (wide * wide).sum(1)),
        (ops.sum(x, axis=1, dtype=dtype, backend=backend), x.sum(1, dtype)),
    ]:
        np.testing.assert_array_equal(got, expected, strict=True)


@everywhere
def test_the_mean_of_uint64_is_unsigned(backend):
    assert ops.mean(np.array([2**63, 2], np.uint64), backend=backend) == 2**62 + 1


@on_the_host
def test_a_score_that_equals_the_minimum_counts(backend):
    boxes, scores = np.float32([[0, 0, 1, 1], [2, 2, 3, 3]]), np.float32([0.5, 0.25])
    kept, _, count = ops.non_max_suppression(boxes, scores, 2, min_score=0.5, backend=backend)
    assert (kept.tolist(), count) == ([0, -1], 1)


@on_the_host
def test_casts_saturate_or_wrap(backend):
    for source, dtype in itertools.product(INTEGERS, repeat=2):
        x = edges(source)
        policies = {"saturate": saturated(x.astype(object), dtype), "wrap": x.astype(dtype)}
        for overflow, expected in policies.items():
            actual = ops.cast(x, dtype=dtype, overflow=overflow, backend=backend)
            np.testing.assert_array_equal(actual, expected, strict=True)


def test_slices_are_pythons():
    x = np.arange(5, dtype=np.int32)
    bounds = [-(2**63), -6, -5, -1, 0, 2, 5, 2**63 - 1]
    for start, end, step in itertools.product(bounds, bounds, [-(2**63) + 1, -2, -1, 1, 3]):
        actual = ops.slice(x, starts=start, ends=end, steps=step)
        np.testing.assert_array_equal(actual, x[start:end:step])


@everywhere
def test_transforms_of_any_length(backend):
    for length in (1, 2, 7, 64, 97, 143, 360, 4096):
        x = floats(3, length, 2).view(np.complex64)[..., 0]
        for inverse, function in ((False, np.fft.fft), (True, np.fft.ifft)):
            actual = ops.fft(x, inverse=inverse, backend=backend)
            expected = function(x.astype(np.complex128))
            assert actual.dtype == np.complex64
            np.testing.assert_allclose(actual, expected, atol=2e-6 * abs(expected).max())


@everywhere
def test_transforms_of_halves_round_once(backend):
    x = floats(2, 6, 10, dtype=np.float16)
    actual = ops.fft2(x, real=True, backend=backend)
    assert actual.dtype == np.float16
    np.testing.assert_allclose(actual, pairs(np.fft.fft2(x.astype(float))), rtol=1e-3, atol=1e-5)


@everywhere
@pytest.mark.parametrize("dtype", [np.float32, np.uint32])
def test_top_k_with_ties(dtype, backend):
    random = np.random.default_rng(1)
    for _ in range(20):
        shape, axis = random.integers(1, 14, 3), int(random.integers(3))
        x = random.integers(-4, 4, shape).astype(dtype)
        if dtype == np.float32:
            x[x == 3] = np.nan
        k, largest = int(random.integers(shape[axis] + 1)), bool(random.integers(2))
        actual = ops.top_k(x, k=k, axis=axis, largest=largest, backend=backend)
        for pair in zip(actual, top_k(x, k, axis, largest), strict=True):
            np.testing.assert_array_equal(*pair, strict=True)


def test_a_score_of_nan_is_in_no_top():
    scores = np.array([[np.nan, 1], [np.nan, 1]], np.float32)
    assert ops.in_top_k(scores, np.array([0, 1]), k=2).tolist() == [False, True]


REFUSED = [
    ("add", [A, BYTES[0]], {}, "its operands are"),
    ("add", [Q1, Q2], {"overflow": "wrap"}, "cannot wrap"),
    ("sub", BYTES, {"dtype": np.int16}, "cannot turn"),
    ("squared_difference", [A, A.astype(np.float16)], {}, "its operands are"),
    ("add_mul_add", [A] * 4, {"clamp": (1, 0)}, "clamp"),
    ("add_mul_add", [Q1] * 4, {"sum_dtype": Q_TYPE}, "needs with_sum"),
    ("bitwise_and", [A, A], {}, "cannot take"),
    ("sum", [A], {"axis": 2}, "axis"),
    ("argmax", [A], {"dtype": Q_TYPE}, "positions cannot be"),
    ("top_k", [A], {"k": 6}, "no top 6"),
    ("in_top_k", [A, integers(4)], {"k": 1}, "are not .N, classes"),
    ("cast", [A], {"dtype": Q_TYPE}, "use quantize"),
    ("cast", [A], {"dtype": np.int8, "overflow": "wrap"}, "floats cannot wrap"),
    ("cast", [A], {"dtype": np.int8, "shift_bits": 1}, "needs integers"),
    ("cast", BYTES[:1], {"dtype": np.int16, "shift_bits": 8}, "from 0 to 7"),
    ("quantize", [A], {"dtype": np.uint8}, "use cast"),
    ("dequantize", [A], {}, "not quantized"),
    ("transpose", [A], {"axes": [0, -2]}, "twice"),
    ("split", [A], {}, "one of count and sizes"),
    ("split", [A], {"count": 2}, "cannot split"),
    ("split", [A], {"count": 0}, "0 parts"),
    ("unstack", [floats(5000)], {}, "5000 parts"),
    ("slice", [A], {"starts": 0, "ends": 1, "steps": 0}, "step is zero"),
    ("slice", [A], {"starts": [0, 0], "ends": 1, "axes": 0}, "differ in length"),
    ("pad", [A], {"before": -1, "after": 0}, "negative"),
    ("pad", BYTES[:1], {"before": 1, "after": 0, "fill": 256}, "does not fit"),
    ("pad", [A], {"before": 1, "after": 0, "mode": "edge", "fill": 1}, "only a constant"),
    ("fill_border", [A], {"before": 2, "after": 2}, "wider than"),
    ("depth_to_space", [IMAGE], {"block": 3}, "not a multiple"),
    ("space_to_depth", [CUBE], {"block": 1}, "four axes"),
    ("space_to_batch", [IMAGE], {"block": 0}, "not positive"),
    ("batch_to_space", [IMAGE], {"block": 1, "crop_before": -1}, "negative"),
    ("channel_shuffle", [IMAGE], {"groups": 5}, "do not make 5 groups"),
    ("full", [], {"shape": 2, "value": 0.5, "dtype": np.int32}, "does not fit"),
    ("full", [], {"shape": 2, "value": 2**53 + 1, "dtype": np.int64}, "not below 2"),
    ("arange", [], {"start": 0, "stop": 1, "step": 0}, "no range"),
    ("arange", [], {"start": 0, "stop": 300, "dtype": np.uint8}, "299 does not fit"),
    ("fft", [A], {}, "real, imaginary"),
    ("fft2", [floats(4, 4, 2)], {"axes": 0}, "not two axes"),
]


@pytest.mark.parametrize(("name", "operands", "settings", "reason"), REFUSED)
def test_refused(name, operands, settings, reason):
    with pytest.raises(twite.Error, match=reason):
        getattr(ops, name)(*operands, **settings)
