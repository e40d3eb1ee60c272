"""Real models, against the runtimes that they were made for."""

import itertools
import json
import platform
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from PIL import Image

import twite

# Each model, with the range of the values that it takes.
MODELS = {
    "mobilenet_v2_int8.tflite": (0, 255),
    "mobilenet_v2_uint8.tflite": (0, 255),
    "mlperf_kws_int8.tflite": (75, 91),
    "mobilenet_v1_025_224_f32.tflite": (-1, 1),
    "face_landmark_fp16.tflite": (0, 1),
    "deeplabv3_257_f32.tflite": (-1, 1),
    "ultraface_rfb_320_f32.onnx": (-1, 1),
    "fastestdet_f32.onnx": (0, 1),
}
INTEGER_MODELS = [name for name in MODELS if "int8" in name]
INSTRUCTION_SETS = {
    "x86_64": ["scalar", "avx2", "avxvnni", "avx512", "avx512vnni"],
    "aarch64": ["scalar", "neon", "dotprod", "i8mm"],
}.get(platform.machine(), ["scalar"])
SUITE = json.loads((Path(__file__).parents[2] / "bench" / "suite.json").read_text())

# Relative L2 errors. In an integer network, differences of one rounding step grow this much.
FLOAT_TOLERANCE = 1e-4
INTEGER_TOLERANCE = 0.1


@cache
def samples(corpus, name):
    """Inputs for a model: photos if it takes pictures, and otherwise seeded noise."""
    (info,) = twite.Session(corpus / "models" / name, backend="reference").inputs
    low, high = MODELS[name]

    def unit_values(seed, photo):
        if 3 not in info.shape:
            return np.random.default_rng(seed).random(info.shape)
        channels_last = info.shape[3] == 3
        height, width = info.shape[1:3] if channels_last else info.shape[2:]
        picture = Image.open(corpus / "photos" / f"{photo}.jpg").resize((width, height))
        pixels = np.asarray(picture)[None] / 255
        return pixels if channels_last else pixels.transpose(0, 3, 1, 2)

    photos = enumerate(["parrot", "face", "cat"])
    return [(low + (high - low) * unit_values(*photo)).astype(info.dtype) for photo in photos]


def litert_runs(path, inputs):
    for kernels in (OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES):
        peer = Interpreter(str(path), num_threads=1, experimental_op_resolver_type=kernels)
        peer.allocate_tensors()

        def run(x, peer=peer):
            peer.set_tensor(peer.get_input_details()[0]["index"], x)
            peer.invoke()
            return [peer.get_tensor(output["index"]) for output in peer.get_output_details()]

        yield [run(x) for x in inputs]


def onnxruntime_runs(path, inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    peer = onnxruntime.InferenceSession(path, options)
    yield [peer.run(None, {peer.get_inputs()[0].name: x}) for x in inputs]


@cache
def peer_runs(corpus, name):
    """For each of the peer's kernel sets, the outputs for each sample."""
    runs = onnxruntime_runs if name.endswith(".onnx") else litert_runs
    return list(runs(corpus / "models" / name, samples(corpus, name)))


def distance(a, b):
    return np.linalg.norm(a - b) / np.linalg.norm(b)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_its_peer(corpus, name, threads):
    session = twite.Session(corpus / "models" / name, threads=threads)
    runs = [[session.run([x]) for x in samples(corpus, name)], *peer_runs(corpus, name)]
    assert [(y.shape, y.dtype) for y in runs[0][0]] == [(y.shape, y.dtype) for y in runs[1][0]]
    for index, info in enumerate(session.outputs):
        zero = info.quantization.zero_point if info.quantization else 0
        ours, *theirs = (np.array([ys[index] for ys in run], float) - zero for run in runs)
        spread = max(distance(a, b) for a, b in itertools.product(theirs, theirs))
        allowed = max(INTEGER_TOLERANCE if name in INTEGER_MODELS else FLOAT_TOLERANCE, 2 * spread)
        assert min(distance(ours, peer) for peer in theirs) <= allowed, info.name


@pytest.mark.parametrize("name", INTEGER_MODELS)
def test_integer_models_give_the_same_bytes_everywhere(cli, corpus, tmp_path, name):
    model, x = corpus / "models" / name, samples(corpus, name)[1]
    (expected,) = twite.Session(model, backend="reference").run([x])
    assert len(np.unique(expected)) > 2
    np.save(tmp_path / "x.npy", x)
    for isa, threads in itertools.product(INSTRUCTION_SETS, [1, 2, 3]):
        out = tmp_path / f"{isa}-{threads}"
        arguments = model, tmp_path / "x.npy", "--threads", threads, "-o", out
        cli("run", *arguments, env={"TWITE_MAX_ISA": isa})
        np.testing.assert_array_equal(np.load(out / "0.npy"), expected, out.name, strict=True)


def test_no_step_of_the_suite_is_on_a_reference_kernel(corpus):
    names = [name for name in SUITE if (corpus / "models" / name).exists()]
    assert len(names) >= 15  # The benchmark builds the others.
    for name in names:
        session = twite.Session(corpus / "models" / name)
        recipes = zip(SUITE[name], session.inputs, strict=True)
        inputs = [
            np.full(
                recipe.get("shape", [abs(size) for size in x.shape]),
                recipe.get("value", 0),
                x.dtype,
            )
            for recipe, x in recipes
        ]
        steps = session.profile(inputs, runs=1).steps
        assert {step.backend for step in steps} - {"runtime"} == {"cpu"}, name


def test_keyword_spotting_accuracy(corpus):
    session = twite.Session(corpus / "models" / "mlperf_kws_int8.tflite")
    data = np.load(corpus / "labels" / "kws_1000.npz")
    answers = [session.run([x[None]])[0].argmax() for x in data["x"]]
    assert np.mean(answers == data["y"]) >= 0.9


def test_describes_quantized_tensors_as_litert_does(corpus):
    path = corpus / "models" / "mlperf_kws_int8.tflite"
    session, peer = twite.Session(path), Interpreter(str(path))
    details = peer.get_input_details() + peer.get_output_details()
    for ours, theirs in zip(session.inputs + session.outputs, details, strict=True):
        assert (ours.name, ours.dtype) == (theirs["name"], theirs["dtype"])
        assert ours.shape == tuple(theirs["shape"])
        assert (ours.quantization.scale, ours.quantization.zero_point) == theirs["quantization"]


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("mobilenet_v2_int8.tflite", []),
        ("mobilenet_v2_int8.tflite", ["--range", "-1,1"]),
        ("mobilenet_v1_025_224_f32.tflite", ["--range", "-1,1"]),
    ],
)
def test_the_parrot_is_a_macaw(cli, corpus, name, flags):
    labels = corpus / "labels" / "imagenet_labels.txt"
    files = corpus / "models" / name, corpus / "photos" / "parrot.jpg"
    lines = cli("run", *files, "--labels", labels, *flags).stdout.splitlines()
    score, _, label = lines[0].split()
    assert (len(lines), label) == (5, "macaw")
    assert 0.5 < float(score) <= 1


@pytest.mark.parametrize("verb", ["run", "bench", "inspect", "profile"])
def test_the_edge_tpu_model_is_refused(cli, corpus, verb):
    model = corpus / "models" / "unsupported_edgetpu_custom_op.tflite"
    assert "edgetpu-custom-op" in cli(verb, model, status=1).stderr


@pytest.mark.parametrize("share", [0.001, 0.5, 0.99])
@pytest.mark.parametrize("name", ["mlperf_kws_int8.tflite", "fastestdet_f32.onnx"])
def test_a_cut_model_is_refused(cli, corpus, save, name, share):
    data = (corpus / "models" / name).read_bytes()
    path = save(name, data[: int(len(data) * share)])
    assert "truncated" in cli("inspect", path, status=1).stderr.replace(str(path), "")
