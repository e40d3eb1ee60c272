"""picture, against Pillow and the matrix of BT.709."""

import numpy as np
from PIL import Image

from case_table import Case, integers

PIXELS = integers(37, 74, 3, dtype=np.uint8)
MEAN, DEVIATION = [124, 116, 104], [58, 57, 59]


def resized(pixels, height, width, mode=Image.BILINEAR):
    """Channel by channel in floats, which Pillow does not round."""
    channels = [Image.fromarray(x) for x in np.moveaxis(pixels, -1, 0).astype(np.float32)]
    return np.dstack([channel.resize((width, height), mode) for channel in channels])


def letterboxed(pixels):
    frame = np.pad(resized(pixels, 10, 20), [(3, 3), (0, 0), (0, 0)], constant_values=114)
    return frame.round().astype(np.uint8), np.array([3, 0, 10, 20])


def from_bt709(luma, chroma):
    chroma = chroma.repeat(2, 0).repeat(2, 1)[: luma.shape[0], : luma.shape[1]]
    matrix = [[1, 1, 1], [0, -0.187324, 1.8556], [1.5748, -0.468124, 0]]
    signals = (resized(np.dstack([luma, chroma]), 9, 40) - [16, 128, 128]) / [219, 224, 224]
    return (signals @ matrix).clip(0, 1)


CASES = [
    Case(
        "picture",
        [PIXELS[2:, 5:60]],
        lambda x: np.moveaxis((resized(x[..., ::-1], 12, 90) - MEAN) / DEVIATION, -1, 0),
        {
            "size": (12, 90),
            "format": "bgr",
            "channels_first": True,
            "mean": MEAN,
            "deviation": DEVIATION,
        },
        tolerance=1e-3,
    ),
    Case(
        "picture",
        [PIXELS],
        lambda x: resized(x, 15, 15, Image.NEAREST),
        {"size": 15, "mode": "nearest"},
    ),
    Case(
        "picture",
        [PIXELS],
        letterboxed,
        {"size": (16, 20), "letterbox": True, "fill": 114, "dtype": np.uint8, "return_place": True},
        tolerance=1,
    ),
    Case(
        "picture",
        [integers(23, 31, dtype=np.uint8), integers(12, 16, 2, dtype=np.uint8)],
        from_bt709,
        {"size": (9, 40), "format": "nv12", "standard": "bt709", "deviation": 255},
        tolerance=5e-4,
    ),
]
