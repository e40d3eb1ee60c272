"""The circle container: its numbers, real files, and damaged ones."""

import contextlib
import re
from pathlib import Path

import numpy as np
import pytest
from circle_models import Decoder, Model, circle, const, enum, random

import twite

FOLDER = Path(__file__).parents[3] / "src/formats/tflite"


class Recorder:
    """Stands in for a FlatBuffers builder, and reports the slot that a binding writes."""

    def __getattr__(self, method):
        return lambda number, *_: setattr(self, "call", (method, number))


def slot(table, field):
    recorder = Recorder()
    getattr(getattr(circle, table), f"{table}Add{field.title().replace('_', '')}")(recorder, 0)
    return recorder.call


def test_schema_matches_samsungs():
    source = re.sub(r"//.*", "", (FOLDER / "circle.fbs").read_text())
    declarations = re.findall(r"(table|enum|union) (\w+)[^{]*\{(.*?)\}", source, re.DOTALL)
    assert len(declarations) == source.count("{")
    stored = {"byte": "Int8", "bool": "Bool", "float": "Float32", "RoPEMode": "Int32"}
    for kind, name, body in declarations:
        if kind == "table":
            for number, (field, of) in enumerate(re.findall(r"(\w+): (\w+);", body)):
                method = f"Prepend{stored.get(of, 'UOffsetTRelative')}Slot"
                assert slot(name, field) == (method, number)
        else:
            value = -1
            for key, given in re.findall(r"(\w+)(?: = (-?\d+))?", body):
                value = int(given) if given else value + 1
                assert enum(name, key) == value
    assert slot("Tensor", "compression_type") == ("PrependInt8Slot", 10)
    assert slot("SubGraph", "debug_metadata_index") == ("PrependInt32Slot", 6)


def test_an_old_file_has_only_the_narrow_operator_code():
    x = random(1, 1, 4)
    model = Model().add("RMS_NORM", [x, const(np.float32([2]))], x)
    model.root.operatorCodes[0].builtinCode = 0
    (y,) = twite.Session(bytes(model)).run([x])
    np.testing.assert_allclose(y, 2 * x / np.sqrt((x * x).mean() + 1e-6), rtol=1e-5)


def test_a_channels_first_file_is_refused(monkeypatch):
    def end_with_data_format(builder):
        builder.PrependInt8Slot(5, 1, 0)  # Today's bindings no longer write this field.
        return builder.EndObject()

    monkeypatch.setattr(circle.SubGraph, "SubGraphEnd", end_with_data_format)
    x = random(4)
    with pytest.raises(twite.Unsupported, match="channels-first"):
        twite.Session(bytes(Model().add("TANH", [x], x)))


def test_damaged_files_fail_cleanly():
    whole, rng = bytes(Decoder().model), np.random.default_rng(0)
    with pytest.raises(twite.Error, match="not a whole circle model"):
        twite.Session(whole[: len(whole) // 2])
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[rng.integers(len(whole))] ^= 1 << rng.integers(3)
        with contextlib.suppress(twite.Error):
            twite.Session(damaged, threads=1)


def test_small_cnn(corpus):
    path = corpus / "models/small_cnn_f32.circle"
    model = circle.Model.ModelT.InitFromPackedBuf(path.read_bytes())
    tensors = model.subgraphs[0].tensors
    w1, w2, b1, b2 = (model.buffers[t.buffer].data.view("f").reshape(t.shape) for t in tensors[3:7])
    x = random(1, 3, 224, 224)
    y = np.float64(x[0].transpose(1, 2, 0))
    for w, b in (w1, b1), (w2, b2):
        windows = np.lib.stride_tricks.sliding_window_view(y, (3, 3), (0, 1))
        y = np.maximum(np.einsum("hwcij,oijc->hwo", windows, w, optimize=True) + b, 0)
    y = y.reshape(110, 2, 110, 2, 3).max((1, 3)).transpose(2, 0, 1)[None]
    assert y.any()
    np.testing.assert_allclose(twite.Session(path).run([x])[0], y, atol=1e-5)


def test_while_loop(corpus):
    """While its counter equals ten, the file adds one to it and multiplies x.T by twos."""
    path, x = corpus / "models/while_loop.circle", random(2, 3)
    session = twite.Session(path)
    assert [session.run([np.array(i, "int32"), x])[0] for i in (3, 10, 12)] == [3, 11, 12]

    model = Model()
    model.root = circle.Model.ModelT.InitFromPackedBuf(path.read_bytes())
    model.root.subgraphs[0].outputs = [3]  # The product, which the file drops.
    (y,) = twite.Session(bytes(model)).run([np.array(10, "int32"), x])
    np.testing.assert_allclose(y, x.T @ np.full((2, 3), 2), atol=1e-6)
