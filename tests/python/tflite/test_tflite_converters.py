"""What converters write and LiteRT accepts, beyond each operator's usual form."""

from dataclasses import replace

import numpy as np
import pytest
from tflite_models import SAME, VALID, check, const, fed, result, tensor

X, IMAGE = tensor("float32", (2, 4)), tensor("float32", (1, 4, 5, 3))
EMPTY = tensor("float32", (0, 4))
F32, I32, I64, BOOL = map(result, ["float32", "int32", "int64", "bool"])
BYTES = tensor("q_uint8", (2, 4))
SCALED = replace(tensor("int32", (2, 4)), scales=(0.5,), zero_points=(3,))
UNSCALED = replace(tensor("uint8", (2, 4)), scales=(0.0,), zero_points=(0,))


@pytest.mark.parametrize(
    ("name", "inputs", "outputs", "options"),
    [
        ("CAST", [BYTES], F32, {}),
        ("CAST", [UNSCALED], I32, {}),
        ("CAST", [X.like(np.abs(X.data))], BYTES, {}),
        ("ADD", [SCALED, SCALED], SCALED, {}),
        ("RESHAPE", [X, const([8])], replace(F32, scales=(0.5,), zero_points=(1,)), {}),
        ("RESHAPE", [BYTES, const([8])], UNSCALED, {}),
        (
            "GREATER",
            [BYTES, const(tensor("q_uint8", (1,), 0, 1))],
            replace(BOOL, scales=(1.0,), zero_points=(0,)),
            {},
        ),
        ("CONCATENATION", [UNSCALED, UNSCALED], UNSCALED, {"axis": -1}),
        ("MEAN", [IMAGE, const([1, 2, -2])], F32, {"keep_dims": True}),
        ("SUM", [X, const([])], F32, {"keep_dims": False}),
        ("SUM", [X, const(1)], F32, {}),
        ("SUM", [EMPTY, const([0])], F32, {}),
        ("REDUCE_MAX", [EMPTY, const([1])], F32, {}),
        ("EXPAND_DIMS", [X, const([-1])], F32, {}),
        ("ARG_MAX", [BYTES, const([-1])], I64, {"output_type": 4}),
        ("TOPK_V2", [X, const([2])], [F32, I32], {}),
        ("SPLIT", [const([-1]), X], [F32, F32], {"num_splits": 2}),
        ("SPLIT_V", [X, const([0, -1]), const([1])], [F32, F32], {"num_splits": 2}),
        (
            "ONE_HOT",
            [fed([1, -1, 5]), const([3]), const([1], "float32"), const([0], "float32")],
            F32,
            {"axis": -1},
        ),
        ("PADV2", [X, const([[0, 1], [2, 0]], "int64"), const([3], "float32")], F32, {}),
        ("GATHER", [EMPTY, fed([])], F32, {}),
        ("GATHER_ND", [X, fed(np.zeros((0, 1)), "int64")], F32, {}),
        ("CONCATENATION", [EMPTY, X], F32, {"axis": 0}),
        ("RESHAPE", [EMPTY, const([-1, 2, 2])], F32, {}),
        ("RESHAPE", [EMPTY, const([0, -1])], F32, {}),
        ("RESHAPE", [X, const([[4, 2]])], F32, {"new_shape": [4, 2]}),
        ("SLICE", [X, const([2, 0]), const([-1, -1])], F32, {}),
        (
            "STRIDED_SLICE",
            [EMPTY, const([0, 1]), const([0, 2]), const([1, 1])],
            F32,
            {"begin_mask": 1, "end_mask": 1, "shrink_axis_mask": 2},
        ),
        ("TILE", [X, const([0, 2])], F32, {}),
        ("FULLY_CONNECTED", [EMPTY, const(X), None], F32, {}),
        ("SELECT", [fed(True, "bool"), X, X], F32, {}),
        (
            "AVERAGE_POOL_2D",
            [IMAGE],
            F32,
            {"padding": VALID, "stride_h": 9, "stride_w": 9, "filter_height": 4, "filter_width": 5},
        ),
        (
            "AVERAGE_POOL_2D",
            [IMAGE],
            F32,
            {"padding": SAME, "stride_h": 9, "stride_w": 9, "filter_height": 9, "filter_width": 9},
        ),
        (
            "NON_MAX_SUPPRESSION_V4",
            [EMPTY, tensor("float32", (0,)), const(3), const(0.5, "float32"), const(0, "float32")],
            [I32, I32],
            {},
        ),
    ],
)
def test_unusual_operands(name, inputs, outputs, options):
    check(name, inputs, outputs, **options)
