"""Written circle files and nnpackages, read by Samsung's bindings and run by its runtime."""

import json
import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from circle_models import Model, circle, const, enum, package, random, write
from onert_runner import RefusedError, run_onert

import twite

FOLDER = Path(os.environ.get("TWITE_CORPUS", ""), "models")
MODELS = sorted(path.name for path in FOLDER.glob("*") if not path.name.startswith("unsupported"))
SHAPES = {
    "silero_vad_f32.onnx": {"input": (1, 576), "state": (2, 1, 128)},
    "ppocr_v3_det_f32.onnx": {"x": (1, 3, 96, 96)},
}

# What stops onert 0.1, by the words of its error. It runs none of these sources either.
REFUSED = {
    "arm_ds_cnn_s_int16x8.tflite": "OperationValidator",
    "deeplabv3_mnv2_dm05_uint8.tflite": "Quantize: Unsupported",
    "lstm_mnist_f32.tflite": "status -11",
    "lstm_mnist_int8.tflite": "RESOURCE",
    "microwakeword_okay_nabu_v2_int8.tflite": "RESOURCE",
    "movenet_lightning_int8.tflite": "Logistic",
    "ssd_mobilenet_v1_uint8.tflite": "TOPK_V2",
    "ssd_mobilenet_v3_int8.tflite": "HARD_SWISH",
    "while_loop.circle": "status -11",
    "yamnet.tflite": "COMPLEX64",
}

X = random(1, 2, 3, 8)
NORM = Model().add("RMS_NORM", [X, const(random(8))], X, "RmsNorm", epsilon=0.25)


@pytest.fixture(scope="module")
def converted(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("circle")

    @cache
    def convert(name):
        twite.convert(FOLDER / name, folder / f"{name}.circle", shapes=SHAPES.get(name))
        return folder / f"{name}.circle"

    return convert


def parse(path):
    data = path.read_bytes()
    assert circle.Model.Model.ModelBufferHasIdentifier(data, 0)
    return circle.Model.ModelT.InitFromPackedBuf(data, 0)


@pytest.mark.parametrize("name", MODELS)
def test_corpus_parses_with_samsungs_schema(converted, name):
    model = parse(converted(name))
    assert model.version == 0
    for code in model.operatorCodes:
        assert code.builtinCode in vars(circle.BuiltinOperator.BuiltinOperator).values()
        assert code.deprecatedBuiltinCode == min(code.builtinCode, 127)
    types = {
        number: key for key, number in vars(circle.TensorType.TensorType).items() if key.isupper()
    }
    for graph in model.subgraphs:
        for t in graph.tensors:
            assert t.name
            assert t.compressionType == 0
            if (data := model.buffers[t.buffer].data) is not None:
                assert len(data) == np.prod(t.shape) * np.dtype(types[t.type].lower()).itemsize
        for op in graph.operators:
            assert all(-1 <= index < len(graph.tensors) for index in [*op.inputs, *op.outputs])
            assert (op.builtinOptions is None) == (op.builtinOptionsType == 0)


def feeds_for(session):
    def feed(info):
        if not info.shape:  # A sample rate, or a counter.
            return np.array(16000 if info.name == "sr" else 10, info.dtype)
        unit = random(*info.shape)
        return unit if info.dtype == np.float32 else (abs(unit) * 100).astype(info.dtype)

    return list(map(feed, session.inputs))


@pytest.mark.parametrize("name", MODELS)
def test_corpus_runs_in_onert(converted, name):
    pytest.importorskip("onert")
    session = twite.Session(converted(name), threads=1)
    feeds = feeds_for(session)
    if name in REFUSED:
        with pytest.raises(RefusedError, match=REFUSED[name]):
            run_onert(converted(name), feeds)
        return
    tolerance = 0.1 if "int8" in name or "qdq" in name or name == "yamnet.tflite" else 1e-4
    for ours, theirs in zip(session.run(feeds), run_onert(converted(name), feeds), strict=True):
        difference = np.float64(ours) - theirs.reshape(ours.shape)
        assert np.linalg.norm(difference) <= tolerance * np.linalg.norm(np.float64(ours))


def test_rms_norm_is_one_operator(tmp_path):
    twite.convert(bytes(NORM), tmp_path / "model.circle")
    model = parse(tmp_path / "model.circle")
    codes = [code.builtinCode for code in model.operatorCodes]
    assert set(codes) - {enum("BuiltinOperator", "RESHAPE")} == {
        enum("BuiltinOperator", "RMS_NORM")
    }
    np.testing.assert_allclose(run(tmp_path / "model.circle"), run(bytes(NORM)), atol=1e-6)


def run(source):
    return twite.Session(source).run([X])[0]


def files_in(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_package_has_a_model_and_a_manifest(tmp_path):
    twite.convert(bytes(NORM), tmp_path / "norm.nnpackage")
    files = files_in(tmp_path / "norm.nnpackage")
    manifest = json.loads(files.pop("metadata/MANIFEST"))
    assert (manifest["models"], manifest["model-types"]) == (list(files), ["circle"])
    np.testing.assert_allclose(run(tmp_path / "norm.nnpackage"), run(bytes(NORM)), atol=1e-6)


def test_a_package_runs_in_onert(tmp_path):
    pytest.importorskip("onert")
    twite.convert(bytes(NORM), tmp_path / "norm", format="nnpackage")
    np.testing.assert_allclose(run_onert(tmp_path / "norm", [X])[0], run(bytes(NORM)), atol=1e-5)


def test_only_the_manifest_changes_an_earlier_package_of_several_models(tmp_path):
    tanh = Model().add("TANH", [X], X)
    ends = {"pkg_inputs": ["0:0:0"], "pkg_outputs": ["1:0:0"]}
    link = [{"from": "0:0:0", "to": ["1:0:0"]}]
    earlier = package({"model.circle": tanh, "last.circle": tanh}, **ends, model_connect=link)
    twite.convert(bytes(NORM), write(tmp_path, earlier), format="nnpackage")
    changed = [path for path in earlier if files_in(tmp_path)[path] != earlier[path]]
    assert changed == ["metadata/MANIFEST"]
    np.testing.assert_allclose(run(tmp_path), run(bytes(NORM)), atol=1e-6)


def test_a_package_whose_manifest_cannot_be_written_stays_as_it_was(tmp_path):
    earlier = {"model.circle": b"earlier", "metadata/MANIFEST/note": b"a folder is in the way"}
    with pytest.raises(twite.Error, match="MANIFEST"):
        twite.convert(bytes(NORM), write(tmp_path, earlier), format="nnpackage")
    assert files_in(tmp_path) == earlier
