"""Every real model converts, and gives its source's results in Twite and in LiteRT."""

import json
import os
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from PIL import Image, ImageDraw

import twite

FOLDER = Path(os.environ.get("TWITE_CORPUS", ""), "models")
MODELS = sorted(path.name for path in FOLDER.glob("*") if not path.name.startswith("unsupported"))
RUNS = 3  # In a row, so that state carries over.

# Relative L2 errors. In an integer network, differences of one rounding step grow this much.
FLOAT_TOLERANCE = 1e-4
INTEGER_TOLERANCE = 0.1

WINDOWED = {"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"}


def recipes(corpus, name):
    return json.loads((corpus / "inputs.json").read_text()).get(name, [])


@cache
def samples(corpus, name):
    """For each run, the inputs: photos where the model takes pictures, and otherwise noise."""
    infos = twite.Session(FOLDER / name, backend="reference").inputs
    rng = np.random.default_rng(0)

    def sample(info, recipe, photo):
        shape = tuple(recipe.get("shape", map(abs, info.shape or ())))
        if "value" in recipe:
            return np.full(shape, recipe["value"], info.dtype)
        unit = rng.random(shape)
        if len(shape) == 4 and 3 in (shape[1], shape[3]) and shape[2] >= 32:
            size = shape[2:0:-1] if shape[3] == 3 else shape[:1:-1]
            picture = Image.open(corpus / "photos" / photo).resize(size)
            ImageDraw.Draw(picture).text((4, 4), "Some words", font_size=size[1] / 10)
            unit = np.asarray(picture)[None] / 255
            unit = unit if shape[3] == 3 else unit.transpose(0, 3, 1, 2)
        dtype = np.dtype(info.dtype)
        limits = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.itemsize == 1 else (0, 100)
        low, high = recipe.get("range", (-1, 1) if dtype.kind == "f" else limits)
        return np.array(low + (high - low) * unit, dtype, order="C")

    padded = recipes(corpus, name) + [{}] * len(infos)
    photos = ["parrot.jpg", "face.jpg", "cat.jpg"][:RUNS]
    return [[sample(x, padded[i], photo) for i, x in enumerate(infos)] for photo in photos]


@pytest.fixture(scope="module")
def converted(cli, corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")

    @cache
    def convert(name, suffix):
        inputs = twite.Session(FOLDER / name, backend="reference").inputs
        shapes = [
            f"--shape={x.name}={','.join(map(str, recipe['shape']))}"
            for x, recipe in zip(inputs, recipes(corpus, name), strict=False)
            if "shape" in recipe
        ]
        cli("convert", FOLDER / name, folder / f"{name}.{suffix}", *shapes)
        return folder / f"{name}.{suffix}"

    return convert


def in_twite(path, runs):
    session = twite.Session(path, threads=1)
    return [session.run(inputs) for inputs in runs]


def in_litert(path, runs):
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    if b"Convolution2DTransposeBias" in path.read_bytes():  # Only the delegate has MediaPipe's.
        kernels = OpResolverType.AUTO
    peer = Interpreter(str(path), num_threads=1, experimental_op_resolver_type=kernels)
    peer.allocate_tensors()

    def run(inputs):
        for details, x in zip(peer.get_input_details(), inputs, strict=True):
            peer.set_tensor(details["index"], x)
        peer.invoke()
        return [peer.get_tensor(details["index"]) for details in peer.get_output_details()]

    return [run(inputs) for inputs in runs]


def in_onnxruntime(path, runs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    peer = onnxruntime.InferenceSession(path, options)
    names = [x.name for x in peer.get_inputs()]
    return [peer.run(None, dict(zip(names, inputs, strict=True))) for inputs in runs]


def assert_near(actual, expected, tolerance):
    """Compares each output, over all runs."""
    for ours, theirs in zip(zip(*actual, strict=True), zip(*expected, strict=True), strict=True):
        a, e = np.array(ours), np.array(theirs)
        assert (a.shape, a.dtype) == (e.shape, e.dtype)
        a, e = a.astype(float), e.astype(float)
        assert np.linalg.norm(a - e) <= tolerance * np.linalg.norm(e - np.median(e) * (e.size > 9))


def is_integer(name):
    return any(word in name for word in ["int8", "int16", "qdq"])


@pytest.mark.parametrize("suffix", ["tflite", "circle"])
@pytest.mark.parametrize("name", MODELS)
def test_gives_the_same_results_again(corpus, converted, name, suffix):
    paths, runs = [converted(name, suffix), FOLDER / name], samples(corpus, name)
    ours, theirs = (twite.Session(path, backend="reference") for path in paths)
    for a, e in zip(ours.inputs + ours.outputs, theirs.inputs + theirs.outputs, strict=True):
        assert a.name == e.name
        assert e.quantization is None or a.quantization.scale == e.quantization.scale
    assert [x.shape for x in ours.inputs] == [x.shape for x in runs[0]]
    # Even an integer network may end in float layers, whose rounding is free.
    actual, expected = (in_twite(path, runs) for path in paths)
    assert_near(actual, expected, 1e-6 if is_integer(name) else FLOAT_TOLERANCE)
    for a, e in zip(chain(*actual), chain(*expected), strict=True):
        assert e.dtype.kind == "f" or np.array_equal(a, e)


@pytest.mark.parametrize("name", MODELS)
def test_litert_gives_the_results_of_the_source(corpus, converted, name):
    peer = {".tflite": in_litert, ".onnx": in_onnxruntime, ".circle": in_twite}[Path(name).suffix]
    runs = samples(corpus, name)
    rounds = is_integer(name) or "dynamic_range" in name or name == "yamnet.tflite"
    tolerance = INTEGER_TOLERANCE if rounds else FLOAT_TOLERANCE
    results = in_litert(converted(name, "tflite"), runs), peer(FOLDER / name, runs)
    if name.startswith("ssd_"):  # Weak detections have equal scores, and so no certain order.
        results = ([[y[:, :1] for y in outputs[:3]] for outputs in side] for side in results)
    assert_near(*results, tolerance)


def transposes_between_convolutions(path):
    """Those that depend on a convolution, and on which another one depends."""
    operators = Interpreter(str(path))._get_ops_details()

    def reached(ordered, sources, targets):
        tensors, transposes = set(), set()
        for op in ordered:
            if op["op_name"] in WINDOWED or tensors & set(op[sources]):
                tensors |= set(op[targets]) - {-1}
                transposes |= {op["index"]} if op["op_name"] == "TRANSPOSE" else set()
        return transposes

    return reached(operators, "inputs", "outputs") & reached(operators[::-1], "outputs", "inputs")


# GTCRN turns its tensors itself, for the recurrent layers and caches between its convolutions.
@pytest.mark.parametrize("name", [name for name in MODELS if name != "gtcrn_stream_f32.onnx"])
def test_no_transposes_lie_between_convolutions(converted, name):
    assert not transposes_between_convolutions(converted(name, "tflite"))


@pytest.mark.parametrize("name", [n for n in MODELS if "fp16" in n or "dynamic_range" in n])
def test_narrow_weights_stay_narrow(converted, name):
    growth = 2.5 if "sparse" in name else 1.1
    assert converted(name, "tflite").stat().st_size < growth * (FOLDER / name).stat().st_size
