"""How twite.ops takes arrays, settings and threads, whatever the operator."""

import inspect
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import twite
from case_table import floats, integers
from twite import ops

A, B = floats(6, 8), floats(6, 8, seed=1)
backends = pytest.mark.parametrize("backend", ["reference", "cpu", "opencl"])


def same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


class Foreign:
    """Has nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def misaligned(x):
    moved = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    moved[...] = x
    return moved


def field(x):
    records = np.zeros(x.shape, [("x", x.dtype), ("other", np.uint8)])
    records["x"] = x
    return records["x"]


LAYOUTS = {
    "dense": np.copy,
    "fortran": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "stepped": lambda x: x.repeat(3, 0).repeat(2, 1)[1::3, 1::2],
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "misaligned": misaligned,
    "field": field,
}


@pytest.mark.parametrize(
    ("function", "signature"),
    [
        (
            "mul",
            "(a, b, scale=1.0, dtype=None, overflow='saturate', rounding='zero', activation=None, "
            "backend='cpu', *, alpha=None, beta=None, out=None,",
        ),
        ("complex_mul", "(a, b, activation=None, backend='cpu', *, alpha=None, beta=None,"),
    ],
)
def test_the_fixed_signatures(function, signature):
    assert str(inspect.signature(getattr(twite.ops, function))).startswith(signature)


def test_every_name_is_documented():
    assert {"mul", "add", "Operator"} < set(dir(ops))
    for name in ops.__all__:
        assert getattr(ops, name).__name__ == name and getattr(ops, name).__doc__
    assert not hasattr(ops, "no_such_operator")


@backends
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(layout, backend):
    same(ops.sub(layout(A), B, backend=backend), A - B)
    out = layout(np.zeros_like(A))
    assert ops.sub(A, layout(B), out=out, backend=backend) is out
    np.testing.assert_array_equal(out, A - B)
    out = layout(A)
    ops.sub(out, B, out=out, backend=backend)
    np.testing.assert_array_equal(out, A - B)


@backends
def test_nothing_is_written_between_the_elements(backend):
    whole, expected = np.ones((2, 8, 16), np.float32)
    ops.sub(A, B, out=whole[1:7, ::2], backend=backend)
    expected[1:7, ::2] = A - B
    same(whole, expected)


@backends
def test_broadcast_empty_and_rankless_operands(backend):
    rows = np.broadcast_to(B[0], B.shape)
    same(ops.sub(A, rows, backend=backend), A - rows)
    same(ops.sub(A[:0], B[0], backend=backend), A[:0])
    same(ops.sub(np.array(A[0, 0]), B[0, 0], backend=backend), np.array(A[0, 0] - B[0, 0]))


def test_python_numbers_and_lists():
    same(ops.sub(A, 0.5), A - 0.5)
    same(ops.sub(2, A), 2 - A)
    same(ops.sub([5, 7], 1), np.array([4, 6]))
    same(ops.add_mul_add(A, B, 2, 1), (A + B) * 2 + 1)
    same(ops.where(np.uint8([1, 0]), 1, 300), np.array([1, 300]))
    same(ops.gather(A, 2), A[2])
    same(ops.concat(A), np.concatenate(A))
    with pytest.raises(twite.Error, match="not an array"):
        ops.sub([[1], [2, 3]], 1)


def test_dlpack():
    same(ops.sub(Foreign(A.T), Foreign(B.T)), (A - B).T)
    out = np.zeros_like(A)
    ops.sub(A, B, out=Foreign(out))
    same(out, A - B)


def test_results_are_new_and_follow_the_contents():
    a = A.copy()
    first = ops.sub(a, B)
    a += 1
    same(ops.sub(a, B), a - B)
    same(first, A - B)


def test_calls_that_differ_only_slightly_do_not_share_an_operator():
    x = integers(4, 4, dtype=np.uint8, high=15)
    for scale in [*range(80), *range(80)]:  # More than are kept.
        same(ops.mul(x, np.uint8(1), scale), np.minimum(x.astype(int) * scale, 255).astype(x.dtype))
    same(ops.sub(A[:, :6].copy().T, 1), A[:, :6].T - 1)
    same(ops.sub(A[:, :6].copy(), 1), A[:, :6] - 1)
    for zero_point in (0, 1):
        result = ops.mul(ops.Quantized(x + 1, 1, zero_point), ops.Quantized(np.uint8(2), 1))
        same(result.dequantize(), np.float32(x + 1 - zero_point) * 2)


@pytest.mark.parametrize("dtype", ["int16", np.int16, np.dtype(np.int16)])
@pytest.mark.parametrize("scale", [2, 2.0, np.float32(2), np.int8(2), np.array(2.0)])
def test_spellings_of_settings(dtype, scale):
    same(ops.mul(np.uint8([200]), np.uint8([3]), scale, dtype), np.int16([1200]))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"b": B[:, :3]}, "broadcast"),
        ({"b": None}, "b is missing"),
        ({"b": "text"}, "not supported"),
        ({"b": np.ones((1,) * 13, np.float32)}, "12"),
        ({"scale": "2"}, "scale must be a number"),
        ({"scale": object()}, "mul: scale: it cannot be"),
        ({"scale": [1, None]}, "mul: scale: None"),
        ({"rounding": "down"}, "nearest_even"),
        ({"dtype": "real"}, "not a data type"),
        ({"dtype": ops.QuantizedType(np.uint8, -1)}, "scale"),
        ({"backend": "auto"}, "cannot choose"),
        ({"backend": "tpu"}, "tpu"),
        ({"out": np.zeros((6, 8))}, "float64"),
        ({"out": np.zeros((8, 6), np.float32)}, "would be"),
        ({"out": np.broadcast_to(A, A.shape)}, "writable"),
        ({"out": A.tolist()}, "writable"),
        ({"out": ()}, "one for each result"),
        ({"out": (A.copy(), A.copy())}, "2 outputs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests(keywords, message):
    with pytest.raises(twite.Error, match=message):
        ops.mul(**{"a": A, "b": B} | keywords)


def test_overlaps_are_refused():
    x = A.flatten()
    with pytest.raises(twite.Error, match="partly overlaps"):
        ops.sub(x[:-1], 1, out=x[1:])
    with pytest.raises(twite.Error, match="in the place of"):
        ops.sub(x[::-1], 1, out=x)
    same(x, A.ravel())


@pytest.mark.parametrize(
    "options", [{"threads": 1}, {"threads": 2}, {"backend": "opencl"}], ids=str
)
def test_threads_call_at_once(options):
    x = floats(300, 200)
    shared = ops.Operator("sub", x, np.float32(0), **options)

    def work(number):
        same(ops.sub(x, number, **options), x - number)
        same(shared(x, np.float32(number)), x - number)

    with ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(work, range(40)))) == 40


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_goes_on():
    x = floats(500, 500)
    expected = ops.sub(x, 1, threads=2)
    if (child := os.fork()) == 0:
        signal.alarm(60)
        status = 1
        try:
            status = int(not np.array_equal(ops.sub(x, 1, threads=2), expected))
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


@backends
def test_the_life_cycle(backend):
    assert ops.Operator.validate("sub", ops.Spec((6, 8)), B[0], backend=backend)
    sub = ops.Operator("sub", ops.Spec((6, 8)), B[0], backend=backend)
    assert sub.outputs == [ops.Spec((6, 8), np.dtype(np.float32))]
    assert [step.backend for step in sub.plan.steps] == [backend]
    assert sub.scratch_bytes == 0
    same(sub(A[::-1], B[1]), A[::-1] - B[1])
    out = np.zeros((8, 6), np.float32).T
    same(sub(A, B[2], out=out), A - B[2])
    with pytest.raises(twite.Error, match="input 1 must be"):
        sub(A, B)
    with pytest.raises(twite.Error, match="output 0 must be"):
        sub(A, B[0], out=B[0].copy())
    with pytest.raises(twite.Error, match="2 inputs, not 1"):
        sub(A)


def test_validate_gives_the_reason_that_configuring_raises():
    for arguments in [("sub", A, B.T), ("mul", A, B, "2"), ("sub", ops.Spec([-2]), A), ("su",)]:
        status = ops.Operator.validate(*arguments)
        with pytest.raises(twite.Error) as raised:
            ops.Operator(*arguments)
        assert not status and status.reason == str(raised.value)


def test_quantization_along_an_axis():
    x = ops.Quantized(np.int8([[1, 2], [3, -128]]), [0.5, 2], [0, 127], axis=-1)
    same(x.dequantize(), np.float32([[0.5, -250], [1.5, -510]]))
    with pytest.raises(twite.Error, match="not a quantized type"):
        ops.Quantized(x.values, [1, 2], [0, 0, 0])


@backends
def test_weights_are_known_by_their_contents(backend):
    weights = floats(8, 300).T  # Strided, and too large to be folded into a kernel.
    packed = ops.Operator("dense", A, weights, backend=backend)
    before = A @ weights.T
    for _ in range(2):
        np.testing.assert_allclose(ops.dense(A, weights, backend=backend), A @ weights.T, atol=1e-5)
        weights[-1, -1] += 1
    np.testing.assert_allclose(packed(A), before, atol=1e-5)


def test_weights_without_data_are_passed_to_each_call():
    dense = ops.Operator("dense", A, ops.Spec(B.shape))
    np.testing.assert_allclose(dense(A, B), A @ B.T, atol=1e-5)


def test_lists_of_operands_and_of_results():
    same(ops.concat([A, Foreign(B), A[::-2]], axis=0), np.concatenate([A, B, A[::-2]]))
    with pytest.raises(twite.Error, match="must be a list"):
        ops.concat(1)
    (row,) = ops.unstack(A[:1], axis=0)
    same(row, A[0])
    out = tuple(np.zeros((2, 8), np.float32))
    assert ops.unstack(A[:2], axis=0, out=out) is out
    same(np.stack(out), A[:2])
