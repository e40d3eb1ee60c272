"""twite.convert. ONNX Runtime gives the expected values."""

import os

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

import small_models
import twite
from float_networks import convolutional, stack

MODEL = convolutional()
X = stack(1)
(Y,) = onnxruntime.InferenceSession(MODEL).run(None, {"x": X})


@pytest.mark.parametrize("name", ["m.tflite", "m.circle", "m.onnx", "m.nnpackage"])
def test_the_result_computes_the_same(tmp_path, name):
    size = twite.convert(MODEL, tmp_path / name).bytes
    assert size == sum(file.stat().st_size for file in tmp_path.rglob("*") if file.is_file())
    assert_allclose(twite.Session(tmp_path / name).run({"x": X})[0], Y, atol=1e-5)


def test_it_writes_what_the_command_does(cli, save, tmp_path):
    source = save("source.onnx", MODEL)
    cli("convert", source, tmp_path / "command.circle", "--channels-last")
    twite.convert(str(source), tmp_path / "python", format="circle", channels_last=True)
    assert (tmp_path / "python").read_bytes() == (tmp_path / "command.circle").read_bytes()
    (y,) = twite.Session(tmp_path / "python").run([X.transpose(0, 2, 3, 1)])
    assert_allclose(y, Y.transpose(0, 2, 3, 1), atol=1e-5)


def test_shapes_are_fixed(tmp_path):
    open_model = convolutional(["n", 3, "h", "w"])
    twite.convert(open_model, tmp_path / "m.tflite", shapes={"x": (2, 3, 5, 4)})
    assert twite.Session(tmp_path / "m.tflite").outputs[0].shape == (2, 16, 5, 4)
    (note,) = twite.convert(convolutional(["n", 3, 8, 8]), tmp_path / "m.tflite").notes
    assert '"x"' in note and "[1,3,8,8]" in note


def test_the_source_is_not_overwritten(save):
    source = save("m.onnx", MODEL)
    with pytest.raises(twite.Error, match="would overwrite"):
        twite.convert(source, source)
    os.link(source, linked := source.with_name("linked.onnx"))
    with pytest.raises(twite.Error, match="would overwrite"):
        twite.convert(source, linked)


def test_two_halves_make_the_whole(tmp_path):
    twite.convert(MODEL, tmp_path / "front.tflite", outputs="hidden")
    twite.convert(MODEL, tmp_path / "back.tflite", inputs=["hidden"])
    (hidden,) = twite.Session(tmp_path / "front.tflite").run([X])
    assert np.min(hidden) == 0
    (y,) = twite.Session(tmp_path / "back.tflite").run({"hidden": hidden})
    assert_allclose(y, Y, atol=1e-5)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (small_models.with_unknown_operators(), {}, "com.acme.Warp"),
        (MODEL, {"format": "pb"}, '"pb" is no format'),
        (MODEL, {"outputs": "absent"}, '"absent"'),
        (MODEL, {"disabled_rules": "absent"}, '"absent"'),
    ],
    ids=["blockers", "format", "tensor", "rule"],
)
def test_a_failure_leaves_the_earlier_file(save, tmp_path, source, options, message):
    out = save("m.tflite", b"earlier")
    with pytest.raises(twite.Error, match=message):
        twite.convert(source, out, **options)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]
