"""Weights that are sparse, narrower than a byte, quantized by blocks, or far into the file."""

from dataclasses import replace

import numpy as np
import pytest
from tflite_models import (
    SAME,
    Model,
    Tensor,
    bias,
    const,
    expect,
    random,
    result,
    run_litert,
    schema,
    single,
    tensor,
    weights,
)

import twite

each = pytest.mark.parametrize


def store(model, t, data, type_name=None):
    """Replaces a constant's bytes, and returns its entry."""
    stored = model.graph.tensors[model.indices[t]]
    model.root.buffers[stored.buffer].data = np.frombuffer(data.tobytes(), "uint8")
    if type_name:
        stored.type = getattr(schema.TensorType, type_name)
    return stored


def make_sparse(model, t, formats, block=(), order=None, index_type="Int32"):
    """`formats` has d or s for each axis, in the order of traversal; `block` is (axis, size)s."""
    data = t.data
    for axis, size in block:
        split = (*data.shape[:axis], -1, size, *data.shape[axis + 1 :])
        data = np.moveaxis(data.reshape(split), axis + 1, -1)
    order = order or list(range(data.ndim))
    nodes, levels = [data.transpose(order)], []
    for kind in formats + "d" * len(block):
        level = schema.DimensionMetadataT()
        kept = [[i for i, child in enumerate(n) if kind == "d" or child.any()] for n in nodes]
        if kind == "d":
            level.denseSize = len(nodes[0])
        else:
            vector = getattr(schema, index_type + "VectorT")
            tag = getattr(schema.SparseIndexVector, index_type + "Vector")
            level.format = schema.DimensionType.SPARSE_CSR
            level.arraySegmentsType = level.arrayIndicesType = tag
            level.arraySegments = vector(np.cumsum([0, *map(len, kept)]).tolist())
            level.arrayIndices = vector([i for indices in kept for i in indices])
        nodes = [n[i] for n, indices in zip(nodes, kept, strict=True) for i in indices]
        levels.append(level)
    stored = store(model, t, np.array(nodes))
    stored.sparsity = schema.SparsityParametersT(order, [axis for axis, _ in block], levels)
    return stored.sparsity


def pruned(t):
    keep = random((t.data.shape[0] // 2, 1, t.data.shape[1] // 4, 1), 0, 1) > 0.6
    keep = np.broadcast_to(keep, (len(keep), 2, keep.shape[2], 4)).reshape(t.data.shape)
    return t.like(np.where(keep & (random(t.data.shape, 0, 1) > 0.2), t.data, 0))


def densify(dtype="float32"):
    w = pruned(const(tensor(dtype, (24, 24), -100, 100)))
    model = Model()
    model.declare(w)
    model.add("DENSIFY", [w], replace(w, constant=False))
    return model, w


@each("dtype", ["float32", "float16", "int8"])
@each(
    "layout",
    [
        ("dd",),
        ("ds",),
        ("ss",),
        ("sd", (), None, "Uint8"),
        ("ds", (), [1, 0], "Uint16"),
        ("ds", [(1, 4)]),
        ("ds", [(0, 4)], None, "Uint8"),
        ("ss", [(0, 2), (1, 4)]),
    ],
)
def test_densify(dtype, layout):
    model, w = densify(dtype)
    make_sparse(model, w, *layout)
    np.testing.assert_array_equal(run_litert(model, []), [w.data])
    expect(model, [w.data], tolerance=0)


@each("form, block", [("float32", ()), ("float32", [(1, 4)]), ("q_int8", [(1, 16)])])
def test_sparse_fully_connected(form, block):
    x, w = tensor(form, (3, 64)), pruned(weights(form, (12, 64), None))
    model = single("FULLY_CONNECTED", [x, w, bias(x, w, 12)], result(form), keep_num_dims=False)
    expected = run_litert(model, model.feeds)
    make_sparse(model, w, "ds", block)
    expect(model, expected)


@each(
    "damage",
    [
        lambda s: s.dimMetadata[1].arrayIndices.values.__setitem__(0, 6),
        lambda s: s.dimMetadata[1].arrayIndices.values.pop(),
        lambda s: s.dimMetadata[1].arraySegments.values.__setitem__(1, 999),
        lambda s: s.dimMetadata[1].arraySegments.values.pop(),
        lambda s: setattr(s.dimMetadata[2], "denseSize", 0),
        lambda s: setattr(s.dimMetadata[2], "denseSize", 2),
        lambda s: setattr(s, "blockMap", [2]),
        lambda s: setattr(s, "traversalOrder", [0, 0, 2]),
        lambda s: s.dimMetadata.pop(),
    ],
)
def test_damaged_sparse_indices_name_the_tensor(damage):
    model, w = densify()
    damage(make_sparse(model, w, "ds", [(1, 4)]))
    with pytest.raises(twite.Error, match='tensor "t0"'):
        twite.Session(bytes(model))


def pack(values, bits):
    fields = np.unpackbits(values.astype("uint8").reshape(-1, 1), 1, bits, "little")
    return np.packbits(fields.ravel(), bitorder="little")


def narrow(shape, bits, axis=0):
    w = weights("q_int8", shape, axis)
    return replace(w, data=w.data >> (8 - bits), scales=tuple(np.array(w.scales) * 2 ** (8 - bits)))


@each("form", ["q_int8", "q_int16"])
@each(
    "name, shape, axis",
    [
        ("FULLY_CONNECTED", (8, 6), 0),
        ("FULLY_CONNECTED", (8, 6), None),
        ("CONV_2D", (5, 3, 3, 6), 0),
        ("DEPTHWISE_CONV_2D", (1, 3, 3, 6), 3),
    ],
)
def test_int4_weights(form, name, shape, axis):
    x, w = tensor(form, (1, 4, 4, 6)), narrow(shape, 4, axis)
    options = {"padding": SAME, "stride_h": 1, "stride_w": 1} if "CONV" in name else {}
    inputs = [x, w, bias(x, w, shape[axis or 0])]
    model = single(name, inputs, result(form), fused_activation_function=0, **options)
    expected = run_litert(model, model.feeds)
    store(model, w, pack(w.data, 4), "INT4")
    if (form, name) != ("q_int16", "DEPTHWISE_CONV_2D"):  # There, LiteRT does not unpack.
        expected = run_litert(model, model.feeds)
    expect(model, expected)


@each("type_name, bits", [("INT4", 4), ("UINT4", 4), ("INT2", 2)])
@each("shape", [(3, 5), (41, 33)])
def test_narrow_weights_with_float_inputs(type_name, bits, shape):
    x, w = tensor("float32", (2, shape[1])), narrow(shape, bits)
    if type_name == "UINT4":
        w = replace(w, data=w.data + 8, zero_points=(8,) * len(w.scales))
    model = single("FULLY_CONNECTED", [x, w, None], x)
    store(model, w, pack(w.data, bits), type_name)
    reals = (w.data - np.c_[list(w.zero_points)]) * np.c_[list(w.scales)]
    expect(model, [np.float32(x.data @ reals.T)])


def test_int2_is_packed_as_litert_has_it():
    x, w = tensor("q_int8", (2, 8)), narrow((4, 8), 2)
    model = single("FULLY_CONNECTED", [x, w, bias(x, w, 4)], result("q_int8"))
    store(model, w, pack(w.data, 2), "INT2")
    expect(model, run_litert(model, model.feeds))


def test_only_constants_may_be_packed():
    model = single("QUANTIZE", [tensor("float32", (4,))], result("q_int8"))
    model.graph.tensors[1].type = schema.TensorType.INT4
    with pytest.raises(twite.Unsupported, match=r"QUANTIZE.*only a constant"):
        twite.Session(bytes(model))


def blockwise(name, x, block, zero_points=False):
    w = const(Tensor(narrow((8, 64), 4).data))
    blocks = (8 // block[0], 64 // block[1])
    scales = const(tensor("float16", blocks, 0.01, 0.1))
    zeros = const(tensor("int32", blocks)) if zero_points else None
    model = single(name, [x, w, None] if name == "FULLY_CONNECTED" else [x, w], result("float32"))
    details = schema.BlockwiseQuantizationT(
        model.declare(scales), model.declare(zeros) if zeros else -1, block[1]
    )
    details.blockShape = None if block[0] == 1 else block
    store(model, w, pack(w.data, 4), "INT4").quantization = schema.QuantizationParametersT(
        detailsType=schema.QuantizationDetails.BlockwiseQuantization, details=details
    )
    spread = np.ones(block, "float32")
    offsets = np.kron(zeros.data, spread) if zeros else 0
    return model, np.float32((w.data - offsets) * np.kron(scales.data, spread))


@each("block, zero_points", [((1, 32), False), ((1, 16), True), ((4, 8), True)])
def test_blockwise_weights(block, zero_points):
    x = tensor("float32", (3, 64))
    model, reals = blockwise("FULLY_CONNECTED", x, block, zero_points)
    expect(model, [x.data @ reals.T])
    model.graph.tensors[-1].shape = [1, 1]
    with pytest.raises(twite.Error, match='tensor "t1"'):
        twite.Session(bytes(model))


def test_blockwise_embeddings_are_as_in_litert():
    model, _ = blockwise("EMBEDDING_LOOKUP", Tensor(np.int32([7, 0, 3])), (1, 32))
    expect(model, run_litert(model, model.feeds))


@each("offset", [2**31 + 64, 2**32 + 3])
def test_data_past_two_gigabytes(tmp_path, offset):
    x, w = tensor("float32", (2, 64)), weights("float32", (16, 64))
    model = single("FULLY_CONNECTED", [x, w, None], x)
    expected = run_litert(model, model.feeds)
    model.root.buffers[1] = schema.BufferT(offset=offset, size=w.data.nbytes)
    path = tmp_path / "large.tflite"
    with path.open("wb") as file:  # The gap takes no room on the disk.
        file.write(bytes(model))
        file.seek(offset)
        file.write(w.data.tobytes())
    np.testing.assert_allclose(twite.Session(path).run(model.feeds), expected, atol=1e-5)
    path.unlink()
