"""Operators that rearrange, index or generate elements, against LiteRT."""

import json
from functools import partial

import numpy as np
import pytest
import tflite_models
from tflite_models import (
    ACTIVATION_FORMS,
    Model,
    const,
    expect,
    fed,
    result,
    schema,
    single,
    tensor,
    weights,
)

import twite

each = pytest.mark.parametrize
forms = each("form", [*ACTIVATION_FORMS, "int32", "int64"])
narrow_forms = each("form", ["float32", "q_uint8", "q_int8", "int32", "int64"])
index_types = each("index", ["int32", "int64"])
check = partial(tflite_models.check, steps=0, tolerance=0)


# An operand that decides a shape may be a constant, or known only at run time.
sources = each("given", [const, fed])


@forms
@sources
@each("shape", [[4, -1], [24], [1, 2, 12, 1]])
def test_reshape(form, given, shape):
    x = tensor(form, (2, 3, 4))
    check("RESHAPE", [x, given(shape)], x)


@each("old, new", [((2, 6), [3, -1]), ((1, 1), []), ((1,), [0])])
def test_reshape_by_option(old, new):
    x = tensor("float32", old)
    check("RESHAPE", [x], x, new_shape=new)


def test_reshape_keeps_stored_numbers_under_another_scale():
    check("RESHAPE", [tensor("q_int8", (2, 6)), const([12])], result("q_int8", -1, 9))


@each("axes", [[], [0], [-2, 0], [2, 2]])
def test_squeeze(axes):
    x = tensor("float32", (1, 3, 1, 2))
    check("SQUEEZE", [x], x, squeeze_dims=axes)


@sources
@each("axis", [0, 2, -1, -3])
def test_expand_dims(given, axis):
    x = tensor("q_int8", (3, 2))
    check("EXPAND_DIMS", [x, given(axis)], x)


@forms
@each("order", [[3, 1, 0, 2], [0, 1, 2, 3], [-1, 0, -2, 1]])
def test_transpose(form, order):
    x = tensor(form, (2, 3, 4, 5))
    check("TRANSPOSE", [x, const(order)], x)


@forms
@sources
@index_types
def test_slice(form, given, index):
    x = tensor(form, (4, 5, 6))
    check("SLICE", [x, given([1, 0, 2], index), given([2, -1, -1], index)], x)


def strided_slice(x, index):
    """The model for x[index]."""
    masks = dict.fromkeys(["begin", "end", "ellipsis", "new_axis", "shrink_axis"], 0)
    rows = []
    for bit, entry in enumerate(index):
        if isinstance(entry, slice):
            rows.append([entry.start or 0, entry.stop or 0, entry.step or 1])
            flags = {"begin": entry.start is None, "end": entry.stop is None}
        elif isinstance(entry, int):
            rows.append([entry, entry + 1, 1])
            flags = {"shrink_axis": True}
        else:
            rows.append([0, 0, 1])
            flags = {"new_axis" if entry is None else "ellipsis": True}
        for name, flag in flags.items():
            masks[name] |= flag << bit
    options = {f"{name}_mask": mask for name, mask in masks.items()}
    return single("STRIDED_SLICE", [x, *map(const, np.transpose(rows))], x, **options)


@each("form", ["float32", "q_int8", "bool"])
@each(
    "index",
    [
        np.s_[1:3, ::2, -4:-1],
        np.s_[::-1, 3:0:-2, 99:-99:-4],
        np.s_[-1, :, 2],
        np.s_[1, 2, 3],
        np.s_[..., 1],
        np.s_[1:, ..., ::3],
        np.s_[None, 1:, None, 2],
        np.s_[..., None],
        np.s_[1:2,],
        np.s_[3:1, :, :],
    ],
    ids=str,
)
def test_strided_slice(form, index):
    x = tensor(form, (4, 5, 6))
    model = strided_slice(x, index)
    expect(model, tflite_models.run_litert(model, model.feeds), 0, 0)
    expect(model, [np.asarray(x.data[index])], 0, 0)


@sources
def test_strided_slice_by_offset(given):
    x = tensor("float32", (6, 7))
    check("STRIDED_SLICE", [x, given([1, -5]), given([3, 4]), given([1, 2])], x, offset=True)


@forms
@each("axes", [[0], [-1], [1, 2]])
def test_reverse(form, axes):
    x = tensor(form, (2, 3, 4))
    check("REVERSE_V2", [x, const(axes)], x)


@forms
@each("axis", [0, 1, -1])
def test_concatenation_and_pack(form, axis):
    parts = [tensor(form, np.where(np.arange(3) == axis % 3, n, 3)) for n in (1, 4, 2)]
    check("CONCATENATION", parts, parts[0], axis=axis)
    x = parts[1]
    check("PACK", [x, x.like(np.flip(x.data))], x, axis=axis, values_count=2)


def test_concatenation_rescales_uint8():
    parts = [tensor("q_uint8", (2, 9), -1, 3), tensor("q_uint8", (2, 5), -6, 2)]
    check("CONCATENATION", parts, result("q_uint8", -5, 3), axis=1, steps=1)


@each("form", [*ACTIVATION_FORMS, "int32"])
@each("axis", [1, -1])
def test_unpack_and_split(form, axis):
    x = tensor(form, (2, 6, 6))
    check("UNPACK", [x], [x] * 6, axis=axis, num=6)
    check("SPLIT", [const(axis), x], [x] * 3, num_splits=3)
    check("SPLIT_V", [x, const([1, -1, 2]), const(axis)], [x] * 3, num_splits=3)


@forms
@sources
@index_types
def test_pad(form, given, index):
    x = tensor(form, (2, 3, 4), -2, 5)
    margins = given([[0, 1], [2, 0], [1, 3]], index)
    check("PAD", [x, margins], x)
    check("PADV2", [x, margins, x.like([3])], x)


@forms
@each("mode", [schema.MirrorPadMode.REFLECT, schema.MirrorPadMode.SYMMETRIC])
def test_mirror_pad(form, mode):
    x = tensor(form, (2, 3, 4))
    check("MIRROR_PAD", [x, const([[0, 1], [2, 0], [1, 3]])], x, mode=mode)


@narrow_forms
@index_types
def test_tile_and_broadcast(form, index):
    x = tensor(form, (2, 1, 3))
    check("TILE", [x, const([2, 3, 1], index)], x)
    check("BROADCAST_TO", [x, const([2, 2, 4, 3], index)], x)


@each("form", ["float32", "int8", "int64"])
def test_dilate(form):
    x = tensor(form, (3, 2, 4))
    check("DILATE", [x, const([2, 1, 3]), const(7, form)], x)


@narrow_forms
@each("block", [1, 2, 3])
def test_depth_and_space(form, block):
    x = tensor(form, (2, 6, 12, 36))
    check("DEPTH_TO_SPACE", [x], x, block_size=block)
    check("SPACE_TO_DEPTH", [x], x, block_size=block)


@narrow_forms
@each(
    "shape, block, margins",
    [((6, 5, 4, 3), [2, 3], [[1, 0], [0, 2]]), ((4, 5, 3), [2], [[2, 1]])],
)
def test_batch_and_space(form, shape, block, margins):
    x = tensor(form, shape, -2, 5)
    check("SPACE_TO_BATCH_ND", [x, const(block), const(margins)], x)
    check("BATCH_TO_SPACE_ND", [x, const(block), const(margins)], x)


@forms
@index_types
@each("axis, batch_dims", [(0, 0), (-1, 0), (1, 1), (2, 1), (2, -1)])
def test_gather(form, index, axis, batch_dims):
    x = tensor(form, (3, 4, 5))
    check("GATHER", [x, tensor(index, (3, 2), 0, 3)], x, axis=axis, batch_dims=batch_dims)


@forms
@index_types
@each("shape", [(1,), (4, 2), (2, 3, 3)])
def test_gather_nd(form, index, shape):
    x = tensor(form, (3, 4, 5))
    check("GATHER_ND", [x, tensor(index, shape, 0, 3)], x)


def test_gather_nd_checks_each_coordinate():
    x = tensor("float32", (3, 4))
    model = single("GATHER_ND", [x, fed([[0, 4]])], x)
    with pytest.raises(twite.Error, match="GATHER_ND"):
        twite.Session(bytes(model)).run(model.feeds)


@each("form, axis", [("float32", 0), ("dynamic_range", 0), ("dynamic_range", None)])
def test_embedding_lookup(form, axis):
    inputs = [fed([3, 0, 3, 6]), weights(form, (7, 5), axis)]
    check("EMBEDDING_LOOKUP", inputs, result("float32"), tolerance=1e-6)


@each("form", ["float32", "int32", "bool"])
@index_types
@each("axis", [0, 1, -1])
def test_one_hot(form, index, axis):
    inputs = [tensor(index, (3, 4), -2, 7), const(5), const(3, form), const(0, form)]
    check("ONE_HOT", inputs, result(form), axis=axis)


@each("form", ["float32", "uint8", "int16", "int64"])
@index_types
@each("batch, steps", [(0, 1), (2, 0)])
def test_reverse_sequence(form, index, batch, steps):
    x = tensor(form, (4, 5, 4), -90, 90)
    check("REVERSE_SEQUENCE", [x, fed([0, 4, 1, 3], index)], x, batch_dim=batch, seq_dim=steps)


@each("form", ["float32", "int8", "int64", "bool"])
@each("shape", [(2, 5, 3), (4, 5, 6), (1, 1, 1)])
@each("starts", [[1, 0, 2], [-3, 9, 9]])
def test_dynamic_update_slice(form, shape, starts):
    x = tensor(form, (4, 5, 6))
    check("DYNAMIC_UPDATE_SLICE", [x, tensor(form, shape, -9, 9), fed(starts)], x)


@each("form", ["float32", "int32", "uint8"])
@each("shape", [(3, 3), (2, 5, 3), (2, 3, 4)])
def test_diagonals(form, shape):
    x, diagonal = tensor(form, shape), tensor(form, (*shape[:-2], 3), 5, 9)
    check("MATRIX_DIAG", [diagonal], x)
    check("MATRIX_SET_DIAG", [x, diagonal], x)


@each("form", ["float32", "int32", "int64"])
@sources
def test_fill_and_zeros_like(form, given):
    check("FILL", [given([2, 3]), tensor(form, (), 2, 9)], result(form))
    check("ZEROS_LIKE", [tensor(form, (2, 3))], result(form))


@sources
@each(
    "form, limits",
    [
        ("int32", (2, 11, 3)),
        ("int32", (4, 5, 7)),
        ("int64", (5, -4, -2)),
        ("float32", (0, 1, 0.1)),
        ("float32", (1.5, -1, -0.75)),
    ],
)
def test_range(given, form, limits):
    check("RANGE", [given(value, form) for value in limits], result(form), tolerance=1e-6)


@index_types
def test_shapes(index):
    x = tensor("float32", (2, 1, 3))
    check("SHAPE", [x], result(index), out_type=getattr(schema.TensorType, index.upper()))
    check("RANK", [x], result("int32"))
    check("BROADCAST_ARGS", [fed([2, 1, 3], index), fed([4, 1], index)], result(index))


def packed(model, *entries):
    """A vector of constants and inputs, as converters build one around a computed index."""
    return model.add("PACK", list(entries), result("int32"), values_count=len(entries))


def plans_once(cli, save, model):
    report = json.loads(cli("inspect", save("m.tflite", bytes(model)), "--plan", "--json").stdout)
    return report["plan"]["complete"]


@each("start", [0, 3])
def test_a_slice_with_a_computed_start_needs_one_plan(cli, save, start):
    model, x = Model(), tensor("q_int8", (3, 5, 4))
    starts = packed(model, const(1), fed(start), const(1))
    model.add("SLICE", [x, starts, const([2, 2, -1])], x.like(0))
    expect(model, [x.data[1:, start : start + 2, 1:]], steps=0)
    assert plans_once(cli, save, model)


@each("start", [-1, -2, 4])
def test_a_computed_start_out_of_range_is_refused(start):
    x = tensor("float32", (5,))
    model = single("SLICE", [x, fed([start]), const([2])], x)
    with pytest.raises(twite.Error, match="out of range"):
        twite.Session(bytes(model)).run(model.feeds)


@each("index", [0, 4, -2])
def test_a_computed_index_needs_one_plan(cli, save, index):
    model, x = Model(), tensor("float32", (3, 5, 4))
    begins = packed(model, const(0), fed(index), const(1))
    ends = packed(model, const(0), fed(index + 1), const(4))
    masks = {"begin_mask": 1, "end_mask": 1, "shrink_axis_mask": 2}
    model.add("STRIDED_SLICE", [x, begins, ends, const([1, 1, 2])], x.like(0), **masks)
    expect(model, [x.data[:, index, 1::2]], tolerance=0)
    assert plans_once(cli, save, model)
