"""The Python package, on models built here."""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import small_models
import twite

DTYPES = [*map(np.dtype, "?bBhHiIlLqQefdF"), np.dtype(ml_dtypes.bfloat16)]
A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = A * A
WEIGHTS = np.random.default_rng(0).integers(-4, 5, (64, 48)).astype(np.float32)


@pytest.fixture
def difference():
    return twite.Session(small_models.difference())


def assert_same(outputs, expected):
    assert isinstance(outputs, list)
    (output,) = outputs
    assert (output.shape, output.dtype) == (expected.shape, expected.dtype)
    assert output.tobytes() == expected.tobytes()


def test_loads_from_paths_and_bytes(tmp_path):
    data = small_models.difference()
    path = tmp_path / "modèle"
    path.write_bytes(data)
    for source in (path, str(path), data, bytearray(data), memoryview(data)):
        assert_same(twite.Session(source).run([A, B]), A - B)


def test_describes_inputs_and_outputs():
    session = twite.Session(small_models.identity(np.int16, [2, "n", 3]), threads=2)
    assert session.inputs == [twite.TensorInfo("x", (2, -1, 3), (1,), np.dtype(np.int16), None)]
    assert [output.name for output in session.outputs] == ["y"]
    assert session.threads == 2


def test_takes_a_list_a_tuple_or_a_dict(difference):
    for inputs in ([A, B], (A, B), {"b": B, "a": A}):
        assert_same(difference.run(inputs), A - B)


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)], ids=str)
@pytest.mark.parametrize("dtype", DTYPES, ids=lambda dtype: dtype.char)
def test_passes_every_dtype(dtype, shape):
    x = np.arange(1, 1 + np.prod(shape, dtype=int)).reshape(shape).astype(dtype)
    session = twite.Session(small_models.identity(dtype.name, shape))
    assert session.inputs[0].dtype == dtype
    assert_same(session.run([x]), x)


def test_takes_numpy_scalars():
    session = twite.Session(small_models.identity(np.float32, []))
    assert_same(session.run([np.float32(1.5)]), np.array(1.5, np.float32))


@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(B),
        np.repeat(B, 2, axis=1)[:, ::2],
        B[::-1].copy()[::-1],
        B.astype(">f4"),
        memoryview(B.astype(">f4")),
        np.frombuffer(b"\0" + B.tobytes(), np.float32, offset=1).reshape(2, 3),
    ],
    ids=["fortran", "strided", "reversed", "big-endian", "buffer", "misaligned"],
)
def test_takes_any_memory_layout(difference, array):
    assert_same(difference.run([A, array]), A - B)


def test_outputs_belong_to_the_caller():
    session = twite.Session(small_models.difference())
    first = session.run([A, B])
    session.run([B, A])
    del session
    gc.collect()
    assert_same(first, A - B)
    assert first[0].flags.writeable


def test_keeps_no_reference_to_arrays(difference):
    before = sys.getrefcount(A)
    (output,) = difference.run([A, B])
    with pytest.raises(twite.Error):
        difference.run([A, "text"])
    assert sys.getrefcount(A) == before
    assert sys.getrefcount(output) <= 2


def test_a_new_shape_just_works(difference):
    for rows in (1, 5, 0, 1):
        x = np.full((rows, 3), rows, np.float32)
        assert_same(difference.run([3 * x, x]), 2 * x)


def test_shapes_replace_the_declared_ones():
    session = twite.Session(small_models.identity(np.float32, [1, 3]), shapes={"x": A.shape})
    assert session.inputs[0].shape == (2, 3)
    assert_same(session.run([A]), A)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([A], r'takes 2 inputs \("a", "b"\), but got 1'),
        ([A, B, B], "but got 3"),
        (A, "list or a dict"),
        ({"a": A}, '"b" is missing'),
        ({"a": A, "b": B, "c": B}, 'no input "c"'),
        ({"a": A, 1: B}, 'no input "1"'),
        ([A, B.astype(np.float64)], '"b".*float64'),
        ([A, B.tolist()], '"b".*float64'),
        ([A, B.astype(np.complex128)], '"b".*complex128'),
        ([A, None], '"b".*object'),
        ([A, [[1], [2, 3]]], '"b"'),
        ([A, B.T], r'"b".*\[3, ?2\]'),
        ([A, B[0]], r'"b".*\[3\]'),
        ([A, np.zeros([1] * 20, np.float32)], '"b"'),
    ],
)
def test_a_wrong_input_is_named(difference, inputs, message):
    with pytest.raises(twite.Error, match=message):
        difference.run(inputs)
    assert_same(difference.run([A, B]), A - B)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "abacus"}, "abacus"),
        ({"precision": "f8"}, "f8"),
        ({"threads": -1}, "thread"),
        ({"shapes": {"c": [1]}}, '"c"'),
        ({"disabled_rules": ["no-such-rule"]}, "no-such-rule"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(twite.Error, match=message):
        twite.Session(small_models.difference(), **options).run([A, B])


def test_a_missing_file_is_named_even_if_its_name_is_not_utf8(tmp_path):
    with pytest.raises(twite.Error, match=r"absent.*No such file"):
        twite.Session(tmp_path / "absent\udcff.onnx")


def test_unsupported_names_every_blocker():
    assert issubclass(twite.Unsupported, twite.Error)
    with pytest.raises(twite.Unsupported, match=r"(?s)first.*Warp.*second.*Weft"):
        twite.Session(small_models.with_unknown_operators())


def test_names_need_not_be_utf8():
    session = twite.Session(small_models.with_hostile_name())
    name = session.inputs[0].name
    assert name.encode(errors="surrogateescape") == small_models.HOSTILE_NAME
    assert_same(session.run({name: A[0, :2]}), A[0, :2])


@pytest.mark.parametrize("cloned", [False, True], ids=["shared", "cloned"])
def test_threads_get_their_own_answers(cloned):
    shared = twite.Session(small_models.dense(WEIGHTS), threads=1)

    def work(seed):
        session = shared.clone() if cloned else shared
        for x in np.random.default_rng(seed).integers(-9, 9, (300, 1, 64)).astype(np.float32):
            assert_array_equal(session.run([x])[0], np.maximum(x @ WEIGHTS, 0))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_plan_and_profile_name_the_source_layers():
    session = twite.Session(small_models.dense(WEIGHTS))
    plan, profile = session.plan(), session.profile([np.ones((1, 64), np.float32)], runs=3)
    for steps in (plan.steps, profile.steps):
        assert {name for step in steps for name in step.layers} == {"project", "rectify"}
        assert sum(step.multiply_adds for step in steps) == WEIGHTS.size
    assert plan.complete
    assert plan.arena_bytes >= plan.peak_live_bytes
    assert all(step.seconds > 0 for step in profile.steps)


def test_plans_for_given_shapes(difference):
    assert difference.plan([(7, 3), (7, 3)]).steps[-1].shape == (7, 3)
