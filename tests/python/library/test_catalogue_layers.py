"""Layers refuse bad operands and settings, with the reason. Their results are in the case table."""

import re

import numpy as np
import pytest

import twite
from case_table import floats, integers
from layer_formulas import quantized
from twite import ops

X = floats(2, 7, 6, 4)
KERNELS = floats(3, 3, 3, 4)
LSTM = [floats(3, 2, 5), floats(16, 5), floats(16, 4)]
HEADS = [floats(2, 4, 3, 8)] * 3
BOXES = floats(5, 4)
INDICES = np.zeros(5, np.int32)

REFUSALS = [
    ("conv", [floats(3, 4), floats(3, 4)], {}, "1 to 3 spatial axes"),
    ("conv", [X, KERNELS], {"groups": 2}, "do not suit 4 input channels"),
    ("conv", [X, KERNELS], {"strides": (1, 1, 1)}, "strides needs 1 or 2 numbers"),
    ("conv", [X, KERNELS], {"padding": "same_upper", "pad_after": 1}, "need explicit padding"),
    ("conv", [X, KERNELS], {"clamp": (6, 0)}, "a least and a greatest"),
    ("transposed_conv", [X, KERNELS], {"output_size": 9, "output_padding": 1}, "no room"),
    ("insert_zeros", [X], {"strides": 0}, "not positive"),
    ("insert_zeros", [X], {"strides": 2, "pad_before": -1}, "is negative"),
    ("fold_batch_norm", [KERNELS, floats(3), floats(3)], {"epsilon": -1}, "epsilon is -1"),
    ("fold_batch_norm", [KERNELS, floats(1), floats(3)], {}, "the shape of mean"),
    ("gemm", [integers(2, 2), integers(2, 2)], {}, "takes floats"),
    ("gemm", [floats(1, 2), floats(2, 2), floats(3, 2)], {}, "does not fit"),
    ("dense", [X, floats(4)], {}, "do not suit"),
    ("rescale_sums", [integers(2, 3)], {"scale": (1, 2)}, "2 scales do not suit 3 columns"),
    ("rescale_sums", [integers(2, 3)], {"scale": 1, "dtype": "int8"}, "cannot give plain"),
    ("convert_dense_weights", [BOXES], {"channels": 3}, "do not read 3 channels"),
    ("attention", [*HEADS, integers(3, 3)], {}, "not bools or floats"),
    ("attention", [HEADS[0], *[floats(2, 3, 3, 8)] * 2], {}, "4 heads do not form 3 groups"),
    ("attention", HEADS, {"causal": True, "first_position": 2**63 - 1}, "out of range"),
    ("max_pool", [X], {"size": 2, "padding": "same_lower", "ceil_mode": True}, "ceil_mode needs"),
    ("max_unpool", [X, INDICES], {"size": 14}, "the shape of indices"),
    ("resize", [X], {"size": -1}, "cannot be resized"),
    ("crop", [X], {"first": -(2**63), "last": 0}, "out of range"),
    ("crop", [np.uint8([[[1]]])], {"first": 0, "last": 1, "fill": 300}, "does not fit uint8"),
    ("crop_and_resize", [X, BOXES, INDICES[:4]], {"size": 2}, "not boxes and their images"),
    ("layer_norm", [integers(2, 3)], {}, "neither of floats nor quantized"),
    ("layer_norm", [X, floats(1)], {}, "the shape of scale"),
    ("rms_norm", [X], {"epsilon": -1}, "epsilon is -1"),
    ("group_norm", [X], {"groups": 3}, "4 channels do not form 3 groups"),
    ("local_response_norm", [X], {"size": (3, 3)}, "does not fit"),
    ("gru", LSTM, {}, "16 rows of weights are not 3 gates"),
    ("lstm", [*LSTM, None, floats(1, 4)], {}, "the shape of hidden"),
    ("lstm", [quantized(3, 2, 5, scale=1), *LSTM[1:]], {}, "all be quantized, or none"),
    ("lstm", LSTM, {"projection_clamp": (-1, 1)}, "the projection is missing"),
    ("transform_boxes", [BOXES, floats(5, 6)], {"image_size": 9}, "do not suit the boxes"),
    ("transform_boxes", [BOXES, BOXES], {"image_size": 9, "divisors": (1, 1, 0, 1)}, "is zero"),
    ("prior_boxes", [], {"grid_size": 2, "image_size": 9, "min_sizes": -1}, "is -1"),
    ("non_max_suppression", [BOXES, floats(5)], {"limit": 2, "max_overlap": 2}, "not from 0 to 1"),
    ("non_max_suppression", [BOXES, floats(5)], {"limit": 2, "min_score": np.nan}, "not a number"),
    ("decode_detections", [BOXES, floats(4, 2), BOXES], {"limit": 2}, "do not suit each other"),
]


@pytest.mark.parametrize(("name", "operands", "settings", "reason"), REFUSALS)
def test_refusal(name, operands, settings, reason):
    with pytest.raises(twite.Error, match=f"{name}: .*{re.escape(reason)}"):
        getattr(ops, name)(*operands, **settings)


@pytest.mark.parametrize("name", ["crop_and_resize", "roi_align", "roi_pool"])
def test_an_image_that_is_not_there_is_an_error(name):
    with pytest.raises(twite.Error, match="index 2 is out of range"):
        getattr(ops, name)(X, BOXES, INDICES + 2, size=2)
