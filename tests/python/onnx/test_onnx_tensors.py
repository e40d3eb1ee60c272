"""External, sparse and narrow tensors."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import assert_same, check, floats, ints, model_of, one_node, session_of

import twite

X, W = floats(3, 40), floats(40, 30)
node = helper.make_node


def external(path, **entries):
    """Saves a product whose weights are where the entries say."""
    model = one_node("MatMul", X, W)
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize("one_file", [False, True])
def test_external_data_as_onnx_writes_it(tmp_path, monkeypatch, one_file):
    nodes = [node("MatMul", ["x", name], [f"y{name}"]) for name in "ab"]
    model = model_of(nodes, {"x": X}, {"a": W, "b": -2 * W}, ["ya", "yb"])
    monkeypatch.chdir(tmp_path)
    onnx.save(model, "m.onnx", save_as_external_data=True, all_tensors_to_one_file=one_file)
    assert (tmp_path / "m.onnx").stat().st_size < W.nbytes
    assert_same(twite.Session("m.onnx").run([X]), [X @ W, X @ W * -2])


def test_external_data_may_be_unaligned_and_in_a_subfolder(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/w").write_bytes(b"odd" + W.tobytes() + b"rest")
    path = external(tmp_path / "m.onnx", location="./data/w", offset=3)
    assert_same(twite.Session(path).run([X]), [X @ W])


def test_a_download_cache_may_link_both_files(tmp_path):
    model = external(tmp_path / "blobs/1", location="m.data")
    W.tofile(tmp_path / "blobs/2")
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/m.onnx").symlink_to(model)
    (tmp_path / "snapshot/m.data").symlink_to("../blobs/2")
    assert_same(twite.Session(tmp_path / "snapshot/m.onnx").run([X]), [X @ W])


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "missing"}, '"missing": cannot open'),
        ({"location": "../outside"}, "not in the model's folder"),
        ({"location": "a/../../outside"}, "not in the model's folder"),
        ({"location": "{}/outside"}, "not in the model's folder"),
        ({"location": "link"}, "links to a file outside"),
        ({"location": ""}, "not in the model's folder"),
        ({"location": "."}, "it is a folder"),
        ({"location": "w", "offset": 4}, "too few"),
        ({"location": "w", "offset": 2**64 - 1}, "too few"),
        ({"location": "w", "offset": -4}, "the offset"),
        ({"location": "w", "length": 8}, "needs 4800 bytes"),
    ],
    ids=str,
)
def test_bad_external_data_names_the_cause(tmp_path, entries, message):
    location = entries["location"].format(tmp_path)
    path = external(tmp_path / "model/m.onnx", **entries | {"location": location})
    W.tofile(tmp_path / "outside")
    W.tofile(tmp_path / "model/w")
    (tmp_path / "model/link").symlink_to("../outside")
    with pytest.raises(twite.Error, match=f'tensor "c0".*{message}'):
        twite.Session(path)


def test_bytes_cannot_have_external_data(tmp_path):
    with pytest.raises(twite.Error, match="load it by its path"):
        twite.Session(external(tmp_path / "m.onnx", location="w").read_bytes())


def sparse_product(indices):
    model = model_of([node("MatMul", ["x", "w"], ["y"])], {"x": X})
    parts = numpy_helper.from_array(floats(3), "w"), numpy_helper.from_array(indices)
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, W.shape))
    return model


@pytest.mark.parametrize("indices", [ints(0, 77, 1199), ints([0, 1], [7, 29], [39, 0])])
def test_sparse_initializers(indices):
    check(sparse_product(indices), {"x": X})


@pytest.mark.parametrize("indices", [ints(0, 1, 1200), ints(0, 1), ints([0, 1], [0, 30], [1, 0])])
def test_bad_sparse_indices_are_refused(indices):
    with pytest.raises(twite.Error, match=r'tensor "w".*ind'):
        session_of(sparse_product(indices))


NARROW = {"INT2": 2, "UINT2": 2, "INT4": 4, "UINT4": 4, "FLOAT4E2M1": 4} | {
    f"FLOAT8{name}": 8 for name in ["E4M3FN", "E4M3FNUZ", "E5M2", "E5M2FNUZ"]
}


def narrow(name, *shape, raw=True):
    """A tensor whose bytes count upwards."""
    data = np.arange((np.prod(shape) * NARROW[name] + 7) // 8).astype(np.uint8)
    stored = {"raw_data": data.tobytes()} if raw else {"int32_data": data.tolist()}
    return TensorProto(name="w", data_type=getattr(TensorProto, name), dims=shape, **stored)


@pytest.mark.parametrize("raw", [False, True], ids=["typed", "raw"])
@pytest.mark.parametrize("name", NARROW)
def test_narrow_weights_have_every_value(name, raw):
    nodes = [node("Cast", ["w"], ["y"], to=1), node("DequantizeLinear", ["w", "s"], ["z"])]
    model = model_of(nodes, {}, {"s": np.float32(0.5)}, ["y", "z"], opset=25)
    model.graph.initializer.append(narrow(name, 41, 27, raw=raw))
    expected = numpy_helper.to_array(narrow(name, 41, 27)).astype(np.float32)
    assert_same(session_of(model).run([]), [expected, expected / 2], 0, 0)


@pytest.mark.parametrize("name", ["INT4", "UINT4"])
def test_blocked_four_bit_weights(name):
    nodes = [
        node("DequantizeLinear", ["w", "s", "zero"], ["real"], axis=0, block_size=16),
        node("MatMul", ["x", "real"], ["y"]),
    ]
    model = model_of(nodes, {"x": X}, {"s": floats(3, 30) / 16})
    model.graph.initializer.extend([narrow(name, 3, 30), narrow(name, 40, 30)])
    model.graph.initializer[1].name = "zero"
    check(model, {"x": X})


def test_nothing_is_quantized_to_a_widened_type():
    model = model_of([node("QuantizeLinear", ["x", "s", "w"], ["y"])], {"x": X}, {"s": X[0, :1]})
    model.graph.initializer.append(narrow("INT4", 1))
    with pytest.raises(twite.Unsupported, match='"w" is int4'):
        session_of(model)
