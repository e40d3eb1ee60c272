"""Operators that find, scatter or draw elements, against LiteRT."""

from functools import partial

import numpy as np
import pytest
import tflite_models
from tflite_models import Model, const, expect, fed, random, result, run_litert, single, tensor

import twite

each = pytest.mark.parametrize
check = partial(tflite_models.check, steps=0)
sources = each("given", [const, fed])
index_types = each("index", ["int32", "int64"])


@sources
@each("form", ["float32", "q_uint8", "q_int8", "q_int16", "int32", "int64"])
@each("shape, k, index", [((9,), 1, "int32"), ((2, 3, 40), 7, "int32"), ((2, 5), 5, "int16")])
def test_top_k(given, form, shape, k, index):
    x = tensor(form, shape)
    check("TOPK_V2", [x, given(k)], [x, result(index)])


@each("form", ["bool", "float32", "int8", "uint8", "int32", "int64"])
@each("shape", [(7,), (2, 3, 4)])
def test_where(form, shape):
    x = tensor(form, shape)
    check("WHERE", [x.like(x.data * (random(shape, 0, 1) > 0.4))], result("int64"))
    nothing = single("WHERE", [x.like(np.zeros(shape))], result("int64"))
    expect(nothing, [np.zeros((0, len(shape)), "int64")])


def test_layers_follow_a_size_that_data_decides():
    model, x = Model(), tensor("float32", (4, 5))
    mask = model.add("GREATER", [x, const(1, "float32")], result("bool"))
    places = model.add("WHERE", [mask], result("int64"))
    model.add("TANH", [model.add("GATHER_ND", [x, places], result("float32"))], result("float32"))
    session = twite.Session(bytes(model))
    for feed in (x.data, x.data + 2, x.data):
        (expected,) = run_litert(model, [feed])
        np.testing.assert_allclose(session.run([feed])[0], expected, rtol=1e-5)


@index_types
@each("form", ["float32", "q_uint8", "q_int8", "int16", "int32", "int64"])
def test_unique(form, index):
    x = tensor(form, (6,))
    repeated = x.like(x.data[[3, 1, 3, 0, 5, 1, 1, 2]])
    stored = getattr(tflite_models.schema.TensorType, index.upper())
    check("UNIQUE", [repeated], [x, result(index)], idx_out_type=stored)


@each("form, shape", [("float32", (4,)), ("float32", (4, 3)), ("int32", (4, 2, 2))])
def test_hashtable_lookup(form, shape):
    inputs = [fed([7, -3, 5, 40, 7]), const([-3, 0, 7, 40]), const(tensor(form, shape))]
    check("HASHTABLE_LOOKUP", inputs, [result(form), result("uint8")])


@sources
@each("form", ["float32", "q_uint8", "q_int8", "int32", "int64", "bool"])
@each("indices, updates", [([[1], [3], [1]], (3, 2, 3)), ([[[0, 1]], [[3, 0]]], (2, 1, 3))])
def test_scatter_nd(given, form, indices, updates):
    x = tensor(form, updates)
    check("SCATTER_ND", [fed(indices), x, given([4, 2, 3])], x)


def test_scatter_nd_refuses_an_index_out_of_range():
    x = tensor("float32", (2,))
    model = single("SCATTER_ND", [fed([[1], [4]]), x, const([4])], x)
    with pytest.raises(twite.Error, match="out of range"):
        twite.Session(bytes(model)).run(model.feeds)


@index_types
@each("form", ["float32", "int8", "uint8", "int32", "int64"])
@each(
    "indices, shape, values",
    [(2, [5], ()), ([4, 0, 2], [5], (3,)), ([[0, 1, 1], [1, 2, 0]], [2, 3, 2], ())],
)
def test_sparse_to_dense(index, form, indices, shape, values):
    inputs = [fed(indices, index), const(shape, index), tensor(form, values, 2, 9), const(1, form)]
    check("SPARSE_TO_DENSE", inputs, result(form))


@sources
@each("form", ["float32", "int32"])
def test_segment_sum(given, form):
    check("SEGMENT_SUM", [tensor(form, (5, 2, 3)), given([0, 0, 1, 2, 2])], result(form))


@each(
    "name",
    [
        "UNSORTED_SEGMENT_SUM",
        "UNSORTED_SEGMENT_PROD",
        "UNSORTED_SEGMENT_MIN",
        "UNSORTED_SEGMENT_MAX",
    ],
)
@each("form", ["float32", "int32"])
@each("ids", [[3, 0, -2, 3], [[0, 1], [1, -1], [4, 2], [3, 3]]])
def test_unsorted_segments(name, form, ids):
    model = single(name, [tensor(form, (4, 2, 3)), fed(ids), const(5)], result(form))
    expect(model, run_litert(model, model.feeds), tolerance=0)


@each("combiner", range(3))
def test_embedding_lookup_sparse(combiner):
    places = fed([[0, 0], [2, 0], [2, 1], [3, 1]])
    weights, table = tensor("float32", (4,), 1, 2), const(tensor("float32", (6, 3, 2)))
    inputs = [fed([1, 5, 0, 1]), places, fed([4, 2]), weights, table]
    check("EMBEDDING_LOOKUP_SPARSE", inputs, result("float32"), combiner=combiner)


# Twite's generator is not LiteRT's, so it is distributions that are compared.


@each("name", ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"])
def test_random_numbers(name):
    model = single(name, [const([200, 100])], result("float32"), seed=3, seed2=4)
    (theirs,) = run_litert(model, [])
    first, second = (twite.Session(bytes(model)) for _ in range(2))
    (ours,) = first.run([])
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    levels = np.linspace(0.05, 0.95, 19)
    shares = [np.mean(ours < value) for value in np.quantile(theirs, levels)]
    np.testing.assert_allclose(shares, levels, atol=0.02)
    assert np.array_equal(ours, second.run([])[0])
    assert not np.array_equal(ours, first.run([])[0])


def test_without_seeds_sessions_draw_other_numbers():
    model = bytes(single("RANDOM_UNIFORM", [const([50])], result("float32")))
    assert not np.array_equal(*(twite.Session(model).run([])[0] for _ in range(2)))


@index_types
def test_multinomial(index):
    logits = fed([[0, 1, -1, 2], [9, -np.inf, 8, 9]], "float32")
    model = single("MULTINOMIAL", [logits, const(20000)], result(index), seed=1, seed2=2)
    (theirs,), (ours,) = (
        run_litert(model, model.feeds),
        twite.Session(bytes(model)).run(model.feeds),
    )
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    shares = [[np.mean(y == label, axis=1) for label in range(4)] for y in (ours, theirs)]
    np.testing.assert_allclose(*shares, atol=0.02)
    assert 1 not in ours[1]
