"""The steps of object detectors."""

from functools import partial

import numpy as np

from case_table import Case, floats
from layer_formulas import on_images, quantize, quantized


def boxes(count, reach):
    first = floats(count, 2, low=0, high=reach)
    return np.hstack([first, first + floats(count, 2, low=reach / 4, high=reach, seed=1)])


def transform(boxes, deltas, pixel=0, inset=0, divisors=1, growth=4.135):
    """For an image of 20 by 24 pixels."""
    sizes = (boxes[:, 2:] - boxes[:, :2] + pixel)[:, None]
    moves = deltas.reshape(len(boxes), -1, 4) / divisors
    centres = boxes[:, None, :2] + sizes * (0.5 + moves[..., :2])
    halves = sizes * np.exp(moves[..., 2:].clip(max=growth)) / 2
    corners = np.concatenate([centres - halves, centres + halves - inset], 2)
    return corners.clip(0, np.array([24, 20, 24, 20]) - pixel).reshape(deltas.shape)


def suppress(boxes, scores, max_overlap, min_score=-np.inf):
    def overlap(a, b):
        common = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
        return common / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - common)

    kept = []
    for i in np.argsort(-scores):
        if scores[i] > min_score and all(overlap(boxes[i], boxes[j]) <= max_overlap for j in kept):
            kept.append(i)
    return np.int64(kept)


def rows(x, count, fill=0):
    x = x[:count]
    return np.concatenate([x, np.full((count - len(x), *x.shape[1:]), fill, x.dtype)])


def non_max_suppression(boxes, scores):
    kept = suppress(boxes, scores, 0.2, -1)
    return rows(kept, 12, -1), rows(scores[kept], 12), np.int32(len(kept))


def propose(scores, deltas, anchors):
    shifted = np.vstack([anchors + 4 * np.array([x, y, x, y]) for y, x in np.ndindex(4, 5)])
    best = np.argsort(-scores, None)[:30]
    found = transform(shifted, deltas.reshape(-1, 4), 1, 1)[best]
    large = (found[:, 2:] - found[:, :2] + 1).min(1) >= 4
    found, merits = found[large], scores.flat[best][large]
    kept = suppress(found + np.array([0, 0, 1, 1]), merits, 0.3)
    return rows(found[kept], 25), rows(merits[kept], 25), np.int32(len(kept))


def prior_boxes():
    root = np.sqrt(2)
    sizes = np.array([(4, 4), (6, 6), (4 * root, 4 / root), (8, 8), (12, 12), (8 * root, 8 / root)])
    centres = np.array([[(8 * x + 4, 10 * y + 5) for x in range(3)] for y in range(2)])[:, :, None]
    corners = np.concatenate([centres - sizes / 2, centres + sizes / 2], 3)
    return (corners / (24, 20, 24, 20)).clip(0, 1)


def decode(encodings, scores, anchors, limit_per_class=None):
    centres = anchors[:, :2] + encodings[:, :2] / 10 * anchors[:, 2:]
    halves = np.exp(encodings[:, 2:] / 5) * anchors[:, 2:] / 2
    corners = np.hstack([centres - halves, centres + halves])
    if limit_per_class:
        pairs = [
            (i, c)
            for c in range(3)
            for i in suppress(corners, scores[:, c], 0.2, 0.5)[:limit_per_class]
        ]
    else:
        pairs = [(i, scores[i].argmax()) for i in suppress(corners, scores.max(1), 0.2, 0.5)]
    kept, classes = np.int64(sorted(pairs, key=lambda pair: -scores[pair])[:8]).T
    return (
        *(rows(x, 8) for x in (corners[kept], classes, scores[kept, classes])),
        np.int32(len(kept)),
    )


def roi_align(images, boxes, indices, **attributes):
    return on_images(
        "RoiAlign", images, boxes, indices, output_height=2, output_width=3, **attributes
    )


def roi_pool(images, boxes, indices):
    regions = np.float32(np.column_stack([indices, boxes]))
    return on_images("MaxRoiPool", images, regions, pooled_shape=(2, 3), spatial_scale=0.5)


REGIONS = [floats(2, 9, 8, 3), boxes(4, 8), np.int64([1, 0, 0, 1])]
SSD = [floats(12, 4), floats(12, 3, low=0, high=1), floats(12, 4, low=0.3, high=0.8, seed=1)]
SSD_SETTINGS = {"limit": 8, "max_overlap": 0.2, "min_score": 0.5}
CASES = [
    Case(
        "transform_boxes",
        [boxes(5, 12), floats(5, 8)],
        partial(transform, pixel=1, divisors=np.array([2, 3, 1, 2]), growth=0.5),
        {
            "image_size": (20, 24),
            "corners": "legacy",
            "divisors": (2, 3, 1, 2),
            "max_log_growth": 0.5,
        },
        arm="BoundingBoxTransform",
    ),
    Case(
        "transform_boxes",
        [boxes(5, 12), floats(5, 4, low=-1, high=1)],
        transform,
        {"image_size": (20, 24)},
    ),
    Case(
        "propose_boxes",
        [
            floats(4, 5, 2),
            floats(4, 5, 8, low=-0.5, high=0.5),
            np.float32([[-2, -2, 5, 5], [0, -3, 3, 6]]),
        ],
        propose,
        {
            "image_size": (20, 24),
            "corners": "inclusive",
            "stride": 4,
            "candidates": 30,
            "min_size": 4,
            "max_overlap": 0.3,
            "limit": 25,
        },
        arm="GenerateProposalsLayer",
    ),
    Case(
        "prior_boxes",
        [],
        prior_boxes,
        {
            "grid_size": (2, 3),
            "image_size": (20, 24),
            "min_sizes": (4, 8),
            "max_sizes": (9, 18),
            "aspect_ratios": 2,
            "clamp": (0, 1),
        },
        arm="PriorBoxLayer",
    ),
    Case(
        "roi_align", REGIONS, partial(roi_align, spatial_scale=0.5), {"size": (2, 3), "scale": 0.5}
    ),
    Case(
        "roi_align",
        [quantized(2, 9, 8, 3, scale=0.1, zero_point=7), *REGIONS[1:]],
        lambda x, *rest: quantize(
            roi_align(
                x.dequantize(),
                *rest,
                sampling_ratio=2,
                coordinate_transformation_mode="output_half_pixel",
            ),
            0.1,
            7,
        ),
        {"size": (2, 3), "samples": 2, "half_pixel": False},
        arm="ROIAlignLayer",
        tolerance=1,
    ),
    Case(
        "roi_pool",
        [REGIONS[0], REGIONS[1].astype(np.uint16), REGIONS[2]],
        roi_pool,
        {"size": (2, 3), "scale": 0.5},
        arm="ROIPoolingLayer",
    ),
    Case(
        "non_max_suppression",
        [boxes(15, 8), floats(15)],
        non_max_suppression,
        {"limit": 12, "max_overlap": 0.2, "min_score": -1},
    ),
    Case("decode_detections", SSD, decode, SSD_SETTINGS, arm="DetectionPostProcessLayer"),
    Case(
        "decode_detections",
        SSD,
        partial(decode, limit_per_class=2),
        {**SSD_SETTINGS, "limit_per_class": 2},
        arm="DetectionPostProcessLayer",
    ),
]
