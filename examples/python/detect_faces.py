"""Draws a box around each face: detect_faces.py MODEL PHOTO RESULT.

The model is Linzaer's UltraFace, version-RFB-320.onnx.
"""

import sys

import numpy as np
from PIL import Image, ImageDraw, ImageOps

import twite


def main(model: str, source: str, result: str) -> None:
    session = twite.Session(model)
    photo = ImageOps.exif_transpose(Image.open(source)).convert("RGB")
    pixels = twite.ops.picture(
        np.asarray(photo), size=(240, 320), channels_first=True, mean=127, deviation=128
    )
    (scores,), (boxes,) = session.run([pixels[None]])
    kept, _, count = twite.ops.non_max_suppression(
        boxes, scores[:, 1], limit=100, max_overlap=0.3, min_score=0.7
    )
    for box in boxes[kept[: count.item()]] * (photo.size * 2):
        print(*box.round().astype(int))
        ImageDraw.Draw(photo).rectangle(box.tolist(), outline="lime", width=3)
    photo.save(result)


if __name__ == "__main__":
    main(*sys.argv[1:])
