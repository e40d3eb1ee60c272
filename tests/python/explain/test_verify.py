"""twite verify, and its functions in Python. tests/compiler plants the faults."""

import json

import numpy as np
import onnx
import pytest

import twite
from float_networks import convolutional, stack
from small_models import with_unknown_operators

SOUND_MODELS = [
    "mlperf_kws_int8.tflite",
    "mobilenet_v1_025_224_f32.tflite",
    "face_landmark_fp16.tflite",
    "fastestdet_f32.onnx",
]


@pytest.mark.parametrize("name", SOUND_MODELS)
def test_real_models_raise_no_alarm(corpus, name):
    report = twite.verify(corpus / "models" / name)
    assert report.departure is None, report.departure.message
    assert report.steps > 5
    assert all(output.beyond == 0 for output in report.outputs.values())


def test_the_command_says_what_it_checked(cli, save):
    model = save("model.onnx", convolutional())
    assert "nothing departs" in cli("verify", model).stdout
    report = json.loads(cli("verify", model, "--json", "--backend", "opencl").stdout)
    assert report["departure"] is None
    assert report["steps"] >= 2
    assert [output["name"] for output in report["outputs"]] == ["y"]


# Sums in another order round differently, so with no tolerance a tuned kernel departs.
def test_the_saved_layer_runs_on_its_saved_inputs(cli, save, tmp_path):
    model, folder = save("model.onnx", convolutional()), tmp_path / "found"
    result = cli("verify", model, "--tolerance", 0, "-o", folder, "--json", status=1)
    report = json.loads(result.stdout)
    assert report["departure"]["layers"][0]["name"] in ("first", "second")
    assert "model.onnx" in result.stderr

    (layer,) = folder.glob("layer.*")
    (output,) = twite.Session(layer, backend="reference").run([np.load(folder / "input0.npy")])
    np.testing.assert_array_equal(output, np.load(folder / "expected0.npy"))
    cli("verify", layer, folder / "input0.npy", "--tolerance", 0, status=1)
    cli("verify", layer, folder / "input0.npy")


def test_python_saves_the_same_files(tmp_path):
    departure = twite.verify(convolutional(), [stack(1)], tolerance=0).departure
    assert (departure.kind, departure.backend) == ("step", "cpu")
    session = twite.Session(departure.save(tmp_path), backend="reference")
    np.testing.assert_array_equal(session.run(list(departure.inputs))[0], departure.outputs[0])
    np.testing.assert_array_equal(np.load(tmp_path / "expected0.npy"), departure.outputs[0])


def test_a_model_that_cannot_run_is_refused(cli, save):
    assert "Warp" in cli("verify", save("odd.onnx", with_unknown_operators()), status=1).stderr


def with_scaled(weights, factor):
    model = onnx.load_from_string(convolutional())
    (tensor,) = (tensor for tensor in model.graph.initializer if tensor.name == weights)
    tensor.raw_data = (onnx.numpy_helper.to_array(tensor) * np.float32(factor)).tobytes()
    return model.SerializeToString()


@pytest.mark.parametrize(("weights", "layer"), [("w1", "first"), ("w2", "second")])
def test_against_names_the_changed_layer(cli, save, weights, layer):
    model, other = save("a.onnx", convolutional()), save("b.onnx", with_scaled(weights, 1.3))
    report = json.loads(cli("verify", model, "--against", other, "--json", status=1).stdout)
    assert report["departure"]["layer"]["name"] == layer
    assert twite.compare(model, other).departure.layer == layer


def test_layers_are_paired_across_formats_and_quantization(tmp_path):
    twite.quantize(convolutional(), tmp_path / "int8.tflite", stack(16))
    comparison = twite.compare(convolutional(), tmp_path / "int8.tflite", [stack(1, seed=5)])
    assert comparison.departure is None
    errors = {match.layer: match.error for match in comparison.layers}
    assert 0 < errors["rectify"] < errors["second"] < 0.05


@pytest.mark.parametrize("batch", [1, "n"])
def test_a_layout_is_told_by_the_graph_where_the_shape_cannot(tmp_path, batch):
    model = convolutional((batch, 3, 3, 3))
    twite.convert(model, tmp_path / "last.tflite", channels_last=True)
    assert twite.compare(model, tmp_path / "last.tflite", tolerance=1e-4).departure is None
    assert twite.compare(tmp_path / "last.tflite", model, tolerance=1e-4).departure is None
