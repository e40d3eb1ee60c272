"""Non-maximum suppression and the SSD post-processing operator, against LiteRT."""

from dataclasses import replace

import numpy as np
import pytest
from flatbuffers import flexbuffers
from tflite_models import check, const, expect, fed, random, result, run_litert, single, tensor

import twite

each = pytest.mark.parametrize
BOXES = 60
OPTIONS = {
    "max_detections": 8,
    "max_classes_per_detection": 1,
    "num_classes": 4,
    "nms_score_threshold": 0.1,
    "nms_iou_threshold": 0.3,
    "y_scale": 10.0,
    "x_scale": 8.0,
    "h_scale": 5.0,
    "w_scale": 4.0,
}


@each("given", [const, fed])
@each("limit, overlap, least", [(10, 0.3, 0), (70, 0.1, 0.5), (5, 0, 0), (4, 0.5, 2)])
@each("sigma", [None, 0, 0.4])
def test_non_max_suppression(given, limit, overlap, least, sigma):
    inputs = [tensor("float32", (BOXES, 4), 0, 1), tensor("float32", (BOXES,), 0, 1), given(limit)]
    inputs += [given(overlap, "float32"), given(least, "float32")]
    if sigma is None:
        check("NON_MAX_SUPPRESSION_V4", inputs, [result("int32"), result("int32")])
    else:
        outputs = [result("int32"), result("float32"), result("int32")]
        check("NON_MAX_SUPPRESSION_V5", [*inputs, given(sigma, "float32")], outputs)


def detector(form="float32", background=1, width=4, scores=None, **options):
    inputs = [
        tensor(form, (1, BOXES, width), -2, 2),
        scores or tensor(form, (1, BOXES, 4 + background), 0, 1),
        const(tensor(form, (BOXES, 4), 0.2, 0.7)),
    ]
    model = single("TFLite_Detection_PostProcess", inputs, [result("float32") for _ in range(4)])
    model.graph.operators[0].customOptions = list(flexbuffers.Dumps(OPTIONS | options))
    return model


def check_detector(model, rows_per_box=1, filled=1):
    """LiteRT leaves the rows that hold no detection unwritten. Twite's are zero."""
    *tables, count = run_litert(model, model.feeds)
    row = np.arange(tables[0].shape[1])
    for table in tables:
        table[0, (row // rows_per_box >= count[0]) | (row % rows_per_box >= filled)] = 0
    expect(model, [*tables, count])
    return count[0]


@each("form", ["float32", "q_uint8"])
@each("background, width", [(1, 4), (0, 6)])
@each("regular", [False, True])
@each("least, limit", [(0.0, 8), (0.97, 30), (2.0, 3)])
def test_detections(form, background, width, regular, least, limit):
    options = {"use_regular_nms": regular, "nms_score_threshold": least, "max_detections": limit}
    count = check_detector(detector(form, background, width, **options))
    assert (count == limit, count == 0) == (least == 0, least == 2)


@each("per_box", [2, 4, 6])
def test_several_classes_for_each_box(per_box):
    check_detector(detector(max_classes_per_detection=per_box), per_box, filled=4)


@each("per_class, per_box", [(1, 1), (3, 1), (3, 2)])
def test_detections_per_class(per_class, per_box):
    options = {"detections_per_class": per_class, "max_classes_per_detection": per_box}
    assert check_detector(detector(use_regular_nms=True, **options)) == min(4 * per_class, 8)


@each("regular", [False, True])
def test_equal_scores_and_scores_on_the_threshold(regular):
    coarse = replace(tensor("q_uint8"), scales=(0.25,), zero_points=(0,))
    scores = coarse.like(random((1, BOXES, 5), 0, 2.2))
    options = {"use_regular_nms": regular, "nms_score_threshold": 0.5}
    assert check_detector(detector("q_uint8", scores=scores, **options)) > 3


@each(
    "options, message",
    [
        ({"num_classes": 2}, "do not suit one image and 2 classes"),
        ({"max_detections": -1}, "max_detections is -1"),
        ({"y_scale": "ten"}, "y_scale is missing or not a number"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(twite.Error, match=message):
        twite.Session(bytes(detector(**options)))


def test_cut_options_are_refused():
    model = detector()
    whole = model.graph.operators[0].customOptions
    for part in (None, whole[-40:], whole[:-1], whole[:50]):
        model.graph.operators[0].customOptions = part
        with pytest.raises(twite.Error, match="options are damaged"):
            twite.Session(bytes(model))
