"""The StableHLO operators that converters leave in a model, against LiteRT."""

import numpy as np
import pytest
from tflite_models import Model, const, expect, fed, run_litert, single, tensor

import twite

each = pytest.mark.parametrize
KERNELS = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"  # The reference set lacks these operators.
MERGES = ["STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MINIMUM", "STABLEHLO_MAXIMUM"]


def compare(model):
    expect(model, run_litert(model, model.feeds, KERNELS), steps=0)


def with_body(model, name, form):
    """Adds subgraph 1: one operator on two scalars, or without a name the second of them."""
    body, (a, b) = Model(), (tensor(form), tensor(form))
    body.root.operatorCodes = model.root.operatorCodes
    body.graph.outputs = [body.operand(a), body.operand(b)][1:]
    if name:
        body.add(name, [a, b], tensor(form))
    model.root.subgraphs.append(body.graph)
    return model


@each("form", ["float32", "int8", "int32"])
@each(
    "low, high, interior",
    [([1, 0, 2], [0, 3, 1], [0, 0, 0]), ([-1, 2, 0], [1, -2, -1], [2, 1, 0])],
)
def test_pad(form, low, high, interior):
    x = tensor(form, (3, 4, 2))
    margins = {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": interior}
    compare(single("STABLEHLO_PAD", [x, const([7], form)], x, **margins))


@each(
    "function, form",
    [(f, form) for f in range(1, 5) for form in ("float32", "int32")] + [(5, "bool"), (6, "bool")],
)
@each("size, strides, dilations", [([2, 3], [2, 3], [1, 1]), ([3, 2], [1, 2], [2, 3])])
def test_reduce_window(function, form, size, strides, dilations):
    x = tensor(form, (7, 8))
    window = [const(values, "int64") for values in (size, strides, dilations)]
    initial = const([function != 6], form)
    compare(single("REDUCE_WINDOW", [x, initial, *window], x, reduce_function=function))


@each("merge", MERGES)
@each("form", ["float32", "int32"])
@each(
    "size, strides, spread, dilations, padding",
    [
        ([1, 3, 2], [1, 2, 2], [1, 1, 1], [1, 1, 1], [0, 0, 1, 1, 0, 1]),
        ([2, 1, 3], [1, 3, 1], [2, 1, 2], [1, 1, 2], [1, 0, -1, 0, 2, -1]),
    ],
)
def test_padded_reduce_window(merge, form, size, strides, spread, dilations, padding):
    x = tensor(form, (2, 6, 5))
    options = {"window_dimensions": size, "window_strides": strides, "base_dilations": spread}
    options |= {"window_dilations": dilations, "padding": padding, "body_subgraph_index": 1}
    model = single("STABLEHLO_REDUCE_WINDOW", [x, const([1], form)], x, **options)
    compare(with_body(model, merge, form))


def test_another_body_is_a_blocker():
    x = tensor("float32", (4,))
    options = {"window_dimensions": [2], "body_subgraph_index": 1}
    model = single("STABLEHLO_REDUCE_WINDOW", [x, const([0], "float32")], x, **options)
    with pytest.raises(twite.Unsupported, match="its body is not one sum"):
        twite.Session(bytes(with_body(model, "SUB", "float32")))


# Indices, their vector axis, the axes that they index, a window's size, the axes that it drops,
# and where its other axes are in the result.
WINDOWS = each(
    "indices, vector_axis, indexed, size, dropped, window_axes",
    [
        ([[2], [0], [2]], 1, [0], [1, 4, 2], [0], [1, 2]),
        ([[[0, 0], [1, 0]], [[2, 1], [0, 2]]], 2, [1, 0], [1, 2, 2], [0], [2, 3]),
        ([[1, 0, 2], [1, 1, 0]], 0, [0, 2], [1, 3, 1], [0, 2], [1]),
        ([[2], [0]], 1, [1], [3, 2, 2], [], [0, 1, 3]),
    ],
)


def gather_model(x, indices, vector_axis, indexed, size, dropped, window_axes):
    options = {"offset_dims": window_axes, "collapsed_slice_dims": dropped, "slice_sizes": size}
    options |= {"start_index_map": indexed, "index_vector_dim": vector_axis}
    model = Model()  # LiteRT wants the result's rank from the file.
    rank = indices.data.ndim - (vector_axis < indices.data.ndim) + len(window_axes)
    model.add("STABLEHLO_GATHER", [x, indices], x.like(np.zeros([1] * rank)), **options)
    return model


def scatter_model(x, indices, updates, merge, vector_axis, indexed, dropped, window_axes):
    options = {"update_window_dims": window_axes, "inserted_window_dims": dropped}
    options |= {"scatter_dims_to_operand_dims": indexed, "index_vector_dim": vector_axis}
    options |= {"update_computation_subgraph_index": 1}
    model = single("STABLEHLO_SCATTER", [x, indices, updates], x, **options)
    return with_body(model, merge, x.data.dtype.name)


@WINDOWS
@each("form, index", [("float32", "int32"), ("int32", "int64")])
def test_gather(form, index, indices, vector_axis, indexed, size, dropped, window_axes):
    x = tensor(form, (3, 4, 2))
    compare(gather_model(x, fed(indices, index), vector_axis, indexed, size, dropped, window_axes))


def test_gather_moves_windows_inside():
    x = tensor("float32", (5, 2))
    model = gather_model(x, fed([-3, 9]), 1, [0], [2, 2], [], [1, 2])
    expect(model, [np.stack([x.data[:2], x.data[3:]])])


@WINDOWS
@each("merge", [None, *MERGES])
def test_scatter(merge, indices, vector_axis, indexed, size, dropped, window_axes):
    x = tensor("float32", (3, 4, 2))
    gather = gather_model(x, fed(indices), vector_axis, indexed, size, dropped, window_axes)
    updates = tensor("float32", run_litert(gather, gather.feeds, KERNELS)[0].shape)
    compare(
        scatter_model(x, fed(indices), updates, merge, vector_axis, indexed, dropped, window_axes)
    )


def test_scatter_drops_what_falls_outside():
    x, updates = fed([1, 2, 3, 4]), fed([[10, 20], [30, 40], [50, 60]])
    model = scatter_model(x, fed([[-1], [3], [7]]), updates, None, 1, [0], [], [1])
    expect(model, [np.int32([20, 2, 3, 30])])
