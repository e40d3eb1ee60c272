"""The trained models on which quantizers are compared, and their calibration and test samples."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

Samples = list[list[NDArray[np.generic]]]  # The inputs of each run.
Region = tuple[str, float, float, float]  # A photo, a centre, and a share of its shorter side.

CALIBRATION_SAMPLES, TEST_SAMPLES = 48, 40
TOKENS = 24


def whole(*photos: str) -> list[Region]:
    return [(photo, 0.5, 0.5, 1) for photo in photos]


# No photo is in both the calibration and the test set.
SCENES = (
    whole("bird", "cat", "face", "hot_dog", "squat", "sunflower"),
    whole("dragonfly", "grace_hopper", "owl", "parrot", "pets"),
)
FACES = (
    [("face", 0.3, 0.4, 0.45), ("face", 0.57, 0.22, 0.44), ("squat", 0.55, 0.3, 0.2)],
    [("grace_hopper", 0.52, 0.35, 0.68)],
)


def crops(corpus: Path, regions: list[Region], count: int, size: int) -> NDArray[np.float32]:
    """Seeded square crops of each region in turn, every other one mirrored. RGB, from 0 to 1."""
    random = np.random.default_rng(count)
    pictures = []
    for name, x, y, share in regions:
        photo = Image.open(corpus / "photos" / f"{name}.jpg").convert("RGB")
        full = share * min(photo.size)
        for index in range(count // len(regions)):
            side = full * random.uniform(0.65, 1)
            shift = random.uniform(0, full - side, 2) - full / 2
            left, top = np.maximum(np.multiply(photo.size, (x, y)) + shift, 0)
            box = (left, top, left + side, top + side)
            crop = photo.resize((size, size), Image.Resampling.BILINEAR, box)
            pictures.append(ImageOps.mirror(crop) if index % 2 else crop)
    return np.array(pictures, np.float32) / np.float32(255)


def pictures(
    regions: tuple[list[Region], list[Region]],
    size: int,
    prepare: Callable[[NDArray[np.float32]], NDArray[np.floating]],
    corpus: Path,
) -> tuple[Samples, Samples]:
    def samples(part: list[Region], count: int) -> Samples:
        batch = np.ascontiguousarray(prepare(crops(corpus, part, count, size)), np.float32)
        return [[picture[None]] for picture in batch]

    return samples(regions[0], CALIBRATION_SAMPLES), samples(regions[1], TEST_SAMPLES)


def sentences(_: Path) -> tuple[Samples, Samples]:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(length=TOKENS)
    lines = Path(__file__).with_name("sentences.txt").read_text().splitlines()  # Model-written.
    samples: Samples = [
        [np.array([row], np.int64) for row in (text.ids, text.attention_mask, text.type_ids)]
        for text in tokenizer.encode_batch(lines)
    ]
    return samples[:CALIBRATION_SAMPLES], samples[-TEST_SAMPLES:]


def imagenet(x: NDArray[np.float32]) -> NDArray[np.floating]:
    return ((x - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).transpose(0, 3, 1, 2)


@dataclass
class Case:
    file: str  # In the corpus, or else one that make_models.py makes.
    samples: Callable[[Path], tuple[Samples, Samples]]


CASES = {
    "mobilenet": Case(
        "mobilenet_v1_025_224_f32.tflite", partial(pictures, SCENES, 224, lambda x: 2 * x - 1)
    ),
    "fastestdet": Case(
        "fastestdet_f32.onnx",
        partial(pictures, SCENES, 352, lambda x: x[..., ::-1].transpose(0, 3, 1, 2)),
    ),
    "face_landmark": Case("face_landmark_fp16.tflite", partial(pictures, FACES, 192, lambda x: x)),
    "resnet18": Case("resnet18_trained_f32.onnx", partial(pictures, SCENES, 224, imagenet)),
    "minilm": Case("minilm_l6_f32.onnx", sentences),
}
