"""No command writes over a file that it reads."""

import numpy as np
import onnx
import pytest
from PIL import Image

import twite
from float_networks import convolutional, stack
from small_models import identity


@pytest.mark.parametrize(
    ("arguments", "source"),
    [
        ("run same.onnx photo.png -o photo.png", "photo.png"),
        ("run same.onnx x=photo.png -o ./photo.png", "photo.png"),
        ("run model.onnx out/0.npy -o out", "out/0.npy"),
        ("quantize model.onnx out.tflite --data out --html out/0.npy", "out/0.npy"),
        ("convert apart.onnx apart.data --format tflite", "apart.data"),
        ("profile apart.onnx --trace apart.data", "apart.data"),
        ("profile same.onnx photo.png --trace photo.png", "photo.png"),
        ("quantize model.onnx out.tflite --data data.npy --html data.npy", "data.npy"),
        (
            "quantize p.nnpkg p.nnpkg/model.circle --data data.npy",
            "p.nnpkg/model.circle",
        ),
    ],
)
def test_a_source_is_kept(cli, save, tmp_path, monkeypatch, arguments, source):
    monkeypatch.chdir(tmp_path)
    save("same.onnx", identity(np.uint8, [1, 8, 8, 3]))
    twite.convert(save("model.onnx", convolutional()), "p.nnpkg")
    Image.new("RGB", (20, 20), "red").save("photo.png")
    np.save("data.npy", stack())
    (tmp_path / "out").mkdir()
    np.save("out/0.npy", stack(1))
    apart = onnx.load_from_string(convolutional())
    onnx.save(apart, "apart.onnx", save_as_external_data=True, location="apart.data")
    before = (tmp_path / source).read_bytes()
    assert "would overwrite" in cli(*arguments.split(), status=1).stderr
    assert (tmp_path / source).read_bytes() == before
