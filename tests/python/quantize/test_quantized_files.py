"""Quantized files run in LiteRT and ONNX Runtime, and on Twite's integer kernels."""

import json
from itertools import product

import numpy as np
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter
from onert_runner import run_onert
from onnx import helper
from onnx_models import floats, ints, model_of
from PIL import Image

import twite

# For each scheme, the largest error against the float model on the small networks.
SCHEMES = {
    "int8": 0.08,
    "uint8": 0.1,
    "int16x8": 0.03,
    "f16": 0.002,
    "weights-int8": 0.03,
    "weights-int4": 0.35,
}
INTEGER_SCHEMES = ["int8", "uint8", "int16x8"]
FORMATS = ["tflite", "onnx"]
PRODUCTS = {"conv", "transposed_conv", "matmul"}


class Network:
    """Builds an ONNX model from "x", a call for each layer."""

    def __init__(self, x):
        self.x, self.nodes, self.constants = x, [], {}

    def __call__(self, op, *operands, **attributes):
        names = [x if isinstance(x, str) else self.constant(x) for x in operands]
        name = f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def constant(self, array):
        self.constants[name := f"c{len(self.constants)}"] = np.asarray(array)
        return name

    def weights(self, *shape, terms=4):
        return floats(*shape, seed=len(self.nodes)) * np.float32(terms**-0.5)

    def conv(self, x, inputs, outputs, size=1, group=1, **attributes):
        depth = inputs // group
        w = self.weights(outputs, depth, size, size, terms=depth * size * size)
        pads = [size // 2] * 4
        return self("Conv", x, w, self.weights(outputs), group=group, pads=pads, **attributes)

    def dense(self, x, inputs, outputs):
        product = self("MatMul", x, self.weights(inputs, outputs, terms=inputs))
        return self("Add", product, self.weights(outputs))

    def finish(self, y):
        model = model_of(self.nodes, {"x": self.x}, self.constants, [y])
        return model.SerializeToString()


def pictures():
    return [floats(1, 3, 16, 16, seed=seed) for seed in range(8)]


def classifier():
    n = Network(pictures()[0])
    x = n("Relu", n.conv("x", 3, 32, 3, strides=[2, 2]))
    x = n("Add", x, n.conv(n("Relu", n.conv(x, 32, 32, 3, group=32)), 32, 32))
    return n.finish(n.dense(n("Flatten", n("GlobalAveragePool", x)), 32, 10)), pictures()


def residual():
    n = Network(pictures()[0])
    x = n("Clip", n.conv("x", 3, 32, 3), np.float32(0), np.float32(6))
    x = n("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    y = n("PRelu", n.conv(x, 32, 32, 3, group=32), n.weights(32, 1, 1))
    x = n("Relu", n("Add", x, n.conv(y, 32, 32)))
    x = n("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = n("Flatten", n("GlobalAveragePool", n.conv(x, 32, 48, 3, group=2)))
    return n.finish(n("Softmax", n.dense(x, 48, 10))), pictures()


def gated():
    n = Network(pictures()[0])
    x = n("HardSwish", n.conv("x", 3, 32, 3, strides=[2, 2]))
    x = n("Mul", x, n("HardSigmoid", n.conv(n("GlobalAveragePool", x), 32, 32)))
    x = n.conv(x, 32, 32)
    x = n("Mul", x, n("Sigmoid", x))
    x = n("Sub", n("Tanh", n.conv(x, 32, 32)), n("LeakyRelu", x, alpha=0.1))
    return n.finish(n.conv(n("Max", x, n("Sigmoid", n.conv(x, 32, 32))), 32, 16)), pictures()


def hourglass():
    n = Network(pictures()[0])
    x = n("Relu", n.conv("x", 3, 32, 3))
    small = n.conv(n("Pad", x, ints(0, 0, 0, 0, 0, 0, 0, 0)), 32, 32, 3, strides=[2, 2])
    twice = np.float32([1, 1, 2, 2])
    parts = [
        n("Slice", x, ints(4), ints(20), ints(1)),
        n("Resize", small, "", twice, mode="linear"),
        n("Resize", n("Sigmoid", small), "", twice, mode="nearest"),
        n("ConvTranspose", small, n.weights(32, 16, 2, 2, terms=32), strides=[2, 2]),
    ]
    x = n("Pad", n("Concat", *parts, axis=1), ints(0, 0, 0, 0, 0, 4, 0, 0))
    return n.finish(n.conv(x, 100, 8)), pictures()


def transformer():
    """Token 0 is padding, which a mask hides."""
    samples = [np.random.default_rng(seed).integers(1, 200, (1, 12)) for seed in range(8)]
    for ids in samples:
        ids[:, 9:] = 0
    n = Network(samples[0])

    def norm(x):
        return n("LayerNormalization", x, np.ones(32, np.float32), n.weights(32))

    def heads(x, order):
        return n("Transpose", n("Reshape", n.dense(x, 32, 32), ints(1, 12, 2, 16)), perm=order)

    x = norm(n("Gather", n.weights(200, 32), "x"))
    mask = n("Where", n("Equal", "x", ints(0)), np.float32(-3.4e38), np.float32(0))
    scores = n("MatMul", heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1]))
    weights = n("Softmax", n("Add", n("Mul", scores, np.float32(0.25)), mask))
    mixed = n("Transpose", n("MatMul", weights, heads(x, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
    x = norm(n("Add", x, n.dense(n("Reshape", mixed, ints(1, 12, 32)), 32, 32)))
    return n.finish(norm(n("Add", x, n.dense(n("Gelu", n.dense(x, 32, 64)), 64, 32)))), samples


def run_in_peer(path, x):
    if path.suffix == ".onnx":
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # Without this, its x86 kernels saturate where there is no VNNI.
        options.add_session_config_entry("session.x64quantprecision", "1")
        # And without this, it rounds the activations of a product with int8 weights to int8 too.
        options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
        session = onnxruntime.InferenceSession(path, options)
        return session.run(None, {session.get_inputs()[0].name: x})
    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    return [interpreter.get_tensor(y["index"]) for y in interpreter.get_output_details()]


def run_in_twite(model, x):
    return twite.Session(model, threads=1).run([x])


def distance(got, want):
    assert [(y.shape, y.dtype) for y in got] == [(y.shape, y.dtype) for y in want]
    pairs = zip(got, want, strict=True)
    return max(np.linalg.norm(a.astype(float) - b) / np.linalg.norm(b) for a, b in pairs)


def check_integer_plan(cli, path, float_regions=False):
    steps = json.loads(cli("inspect", path, "--plan", "--json").stdout)["plan"]["steps"]
    heavy = [step for step in steps if PRODUCTS & set(step["operators"].split("+"))]
    assert heavy
    for step in heavy:
        assert step["backend"] == "cpu", step
        assert "f32" not in step["kernel"], step
    if not float_regions:  # Nothing is quantized again once it has been dequantized.
        entries = [s for s in steps if s["kernel"] == "quantize"]
        assert len(entries) == 1, entries
        assert steps.index(entries[0]) < steps.index(heavy[0])


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("network", [residual, gated, hourglass, transformer])
def test_small_networks(cli, tmp_path, network, scheme, format):
    model, samples = network()
    path = tmp_path / f"model.{format}"
    twite.quantize(model, path, samples, scheme=scheme, threads=1)
    want, got = run_in_twite(model, samples[0]), run_in_twite(path, samples[0])
    assert distance(got, want) < SCHEMES[scheme]
    # Runtimes round ties differently, and later layers spread each step that this moves.
    tolerance = {"int8": 0.03, "uint8": 0.03, "int16x8": 0.003}.get(scheme, 1e-4)
    assert distance(run_in_peer(path, samples[0]), got) < tolerance
    if scheme in INTEGER_SCHEMES:
        check_integer_plan(cli, path, float_regions=network is transformer)
    assert path.stat().st_size < len(model)


# onert has no integer kernels for the activations and tables of the others.
@pytest.mark.parametrize(
    ("network", "scheme"),
    [
        *product([classifier, residual, gated, hourglass], [None, "weights-int8"]),
        *[(transformer, None), (classifier, "int8"), (classifier, "uint8")],
    ],
)
def test_circle_runs_in_onert(tmp_path, network, scheme):
    pytest.importorskip("onert")
    model, samples = network()
    path = tmp_path / "model.circle"
    twite.quantize(model, path, samples, scheme=scheme) if scheme else twite.convert(model, path)
    tolerance = 0.03 if scheme in INTEGER_SCHEMES else 1e-4
    assert distance(run_onert(path, samples[:1]), run_in_twite(path, samples[0])) < tolerance


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("scheme", INTEGER_SCHEMES)
def test_integer_inputs_and_outputs_agree_within_steps(tmp_path, scheme, format):
    model, samples = residual()
    path = tmp_path / f"model.{format}"
    twite.quantize(model, path, samples, scheme=scheme, integer_io=True, threads=1)
    dtype = np.dtype(scheme.removesuffix("x8"))
    assert twite.Session(path).inputs[0].dtype == dtype
    middle, spread = (128 if scheme == "uint8" else 0), (4000 if scheme == "int16x8" else 30)
    x = (middle + spread * samples[0].clip(-4, 4)).astype(dtype)
    (got,), (want,) = run_in_twite(path, x), run_in_peer(path, x)
    assert got.dtype == want.dtype == dtype
    assert np.ptp(want.astype(int)) > 20
    np.testing.assert_allclose(got.astype(int), want, atol=16 if scheme == "int16x8" else 2)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(
    "name",
    ["mobilenet_v1_025_224_f32.tflite", "fastestdet_f32.onnx", "face_landmark_fp16.tflite"],
)
def test_corpus(cli, corpus, tmp_path, name, scheme, format):
    source = corpus / "models" / name
    shape = twite.Session(source).inputs[0].shape
    samples = []
    for photo in sorted((corpus / "photos").glob("*.jpg"))[:2]:
        x = np.float32(Image.open(photo).convert("RGB").resize((shape[2], shape[2])))[None] / 255
        samples.append(x if shape[3] == 3 else x.transpose(0, 3, 1, 2).copy())
    path = tmp_path / f"model.{format}"
    data = samples if scheme in INTEGER_SCHEMES else None
    twite.quantize(source, path, data, scheme=scheme, threads=1)
    got = run_in_twite(path, samples[0])
    # Roundings that differ by a step drift apart, but each stays about as near to the floats.
    harm = distance(got, run_in_twite(source, samples[0]))
    assert distance(run_in_peer(path, samples[0]), got) < (3 * harm if data else 1e-3)
    if data:
        check_integer_plan(cli, path)
