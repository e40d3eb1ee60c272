"""Small models after ONNX Runtime's quantizers, transformer optimizer and float16 converter."""

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from onnx_models import BACKENDS, assert_same, floats, ints, model_of, onnx_runtime, session_of
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.optimizer import optimize_model


class Net:
    """Builds a model by calls such as `net.Add(x, array)`."""

    def __init__(self):
        self.nodes, self.constants = [], {}

    def __getattr__(self, op):
        def add(*operands, **attributes):
            name = f"{op}{len(self.nodes)}"
            names = [x if isinstance(x, str) else f"{name}_{i}" for i, x in enumerate(operands)]
            pairs = zip(names, operands, strict=True)
            self.constants |= {n: np.asarray(x) for n, x in pairs if not isinstance(x, str)}
            self.nodes.append(helper.make_node(op, names, [name], name + "_node", **attributes))
            return name

        return add

    def weights(self, *shape, inputs=16):
        return floats(*shape, seed=len(self.nodes)) / np.float32(inputs**0.5)

    def finish(self, inputs, *outputs, opset=21):
        model = model_of(self.nodes, inputs, self.constants, outputs, opset)
        return onnx.shape_inference.infer_shapes(model), inputs


def cnn():
    n = Net()

    def conv(x, inputs, outputs, size, **attributes):
        weights = n.weights(outputs, inputs, size, size, inputs=inputs * size**2)
        return n.Conv(x, weights, n.weights(outputs), pads=[size // 2] * 4, **attributes)

    x = n.MaxPool(n.Relu(conv("x", 3, 16, 3)), kernel_shape=[2, 2], strides=[2, 2])
    y = n.Clip(conv(x, 1, 16, 3, group=16), np.float32(0), np.float32(6))
    x = n.Add(x, conv(y, 16, 16, 1))
    x = n.Mul(x, n.Sigmoid(conv(n.GlobalAveragePool(x), 16, 16, 1)))
    y = conv(x, 16, 8, 3)
    x = n.Concat(n.LeakyRelu(conv(x, 16, 8, 1)), n.Mul(y, n.Sigmoid(y)), axis=1)
    x = n.Reshape(n.AveragePool(x, kernel_shape=[4, 4], strides=[4, 4]), ints(1, -1))
    x = n.Gemm(x, n.weights(10, 64, inputs=64), n.weights(10), transB=1)
    return n.finish({"x": floats(1, 3, 16, 16)}, n.Softmax(x))


def transformer():
    n, f32 = Net(), np.float32

    def dense(x, inputs=32, outputs=32):
        return n.Add(n.MatMul(x, n.weights(inputs, outputs, inputs=inputs)), n.weights(outputs))

    def norm(x):
        return n.LayerNormalization(x, 1 + n.weights(32), n.weights(32))

    def heads(x, order):
        return n.Transpose(n.Reshape(dense(x), ints(0, 0, 2, 16)), perm=order)

    x = norm(n.Add(n.Gather(n.weights(50, 32), "tokens"), n.weights(1, 6, 32)))
    mask = n.Cast(n.Unsqueeze(n.Unsqueeze("mask", ints(1)), ints(2)), to=onnx.TensorProto.FLOAT)
    mask = n.Mul(n.Sub(f32(1), mask), f32(-10000))
    scores = n.Div(n.MatMul(heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1])), f32(4))
    y = n.MatMul(n.Softmax(n.Add(scores, mask), axis=3), heads(x, [0, 2, 1, 3]))
    x = norm(n.Add(dense(n.Reshape(n.Transpose(y, perm=[0, 2, 1, 3]), ints(0, 0, 32))), x))
    y = dense(x, 32, 64)
    y = n.Mul(n.Mul(y, n.Add(n.Erf(n.Div(y, f32(2**0.5))), f32(1))), f32(0.5))
    inputs = {"tokens": ints([3, 41, 7, 19, 0, 0]), "mask": ints([1, 1, 1, 1, 0, 0])}
    return n.finish(inputs, norm(n.Add(dense(y, 64, 32), x)))


class Samples(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.left = [inputs]

    def get_next(self):
        return self.left.pop() if self.left else None


def operators(model):
    return {node.op_type for node in model.graph.node}


def steps_if_close(model, inputs, tolerance):
    """The CPU plan's steps, once results are within `tolerance` of the largest expected one."""
    expected = onnx_runtime(model, inputs)
    for backend in BACKENDS:
        actual = session_of(model, backend).run(inputs)
        assert_same(actual, expected, 0, tolerance * float(np.abs(expected[0]).max()))
    return session_of(model).plan().steps


def products(steps):
    return [step for step in steps if step.multiply_adds]


def is_integer_kernel(step):
    return step.backend == "cpu" and "f32" not in step.kernel


def statically_quantized(network, path, form, activations, per_channel=False, **options):
    model, inputs = network()
    quantization.quantize_static(
        model,
        path / "model.onnx",
        Samples(inputs),
        form,
        per_channel=per_channel,
        activation_type=activations,
        reduce_range=True,  # Or ONNX Runtime's sums saturate on some CPUs.
        **options,
    )
    return onnx.load(path / "model.onnx"), inputs


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("activations", [QuantType.QUInt8, QuantType.QInt8])
@pytest.mark.parametrize("form", QuantFormat)
def test_a_static_cnn_stays_in_bytes(tmp_path, form, activations, per_channel):
    model, inputs = statically_quantized(cnn, tmp_path, form, activations, per_channel)
    steps = steps_if_close(model, inputs, 0.04)
    assert [step.operators for step in steps if step.backend != "cpu"] == []
    assert all(map(is_integer_kernel, products(steps)))
    # The tool itself leaves signed ReLUs and max pools in float in its operator form.
    if not operators(model) & {"Relu", "Clip"}:
        assert [step.operators for step in steps if step.dtype == "float32"] == ["dequantize"]


@pytest.mark.parametrize("form", QuantFormat)
def test_a_static_transformer_multiplies_bytes(tmp_path, form):
    options = {"per_channel": True, "op_types_to_quantize": ["MatMul", "Gather"]}
    model, inputs = statically_quantized(transformer, tmp_path, form, QuantType.QUInt8, **options)
    found = products(steps_if_close(model, inputs, 0.04))
    assert [is_integer_kernel(step) for step in found] == [True] * 8


def test_16_bit_activations(tmp_path):
    options = {"extra_options": {"UseQDQContribOps": True}}
    quantized = statically_quantized(cnn, tmp_path, QuantFormat.QDQ, QuantType.QUInt16, **options)
    assert {step.backend for step in products(steps_if_close(*quantized, 1e-3))} == {"cpu"}


def optimized_transformer():
    model, inputs = transformer()
    model = optimize_model(model, "bert", 2, 32, opt_level=0).model
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))  # As saving it would.
    return model, inputs


@pytest.mark.parametrize("network", [cnn, transformer, optimized_transformer])
@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic_quantization_multiplies_bytes(tmp_path, network, per_channel):
    model, inputs = network()
    quantization.quantize_dynamic(
        model,
        tmp_path / "model.onnx",
        per_channel=per_channel,
        reduce_range=True,
        weight_type=QuantType.QUInt8 if network is cnn else QuantType.QInt8,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )
    model = onnx.load(tmp_path / "model.onnx")
    assert session_of(model).plan().complete
    found = products(steps_if_close(model, inputs, 0.02))
    integer = [step for step in found if is_integer_kernel(step)]
    assert len(found) - len(integer) == (0 if network is cnn else 2)  # Attention stays in float.
    assert {step.dtype for step in integer} == {"float32"}


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("form", QuantFormat)
def test_4_bit_weights(form, symmetric):
    model, inputs = transformer()
    kinds = ("MatMul", "Gather") if form == QuantFormat.QOperator else ("MatMul",)
    quantizer = MatMulNBitsQuantizer(
        model, block_size=16, is_symmetric=symmetric, quant_format=form, op_types_to_quantize=kinds
    )
    quantizer.process()
    model = quantizer.model.model
    assert operators(model) & {"GatherBlockQuantized", "DequantizeLinear"}
    assert {step.backend for step in products(steps_if_close(model, inputs, 1e-4))} == {"cpu"}


def test_the_transformer_optimizer():
    model, inputs = optimized_transformer()
    assert operators(model) >= {"Attention", "SkipLayerNormalization", "BiasGelu"}
    assert {step.backend for step in products(steps_if_close(model, inputs, 1e-4))} == {"cpu"}


@pytest.mark.parametrize("network", [cnn, transformer])
def test_saved_optimized_graphs(tmp_path, network):
    model, inputs = network()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "model.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    model = onnx.load(tmp_path / "model.onnx")
    assert operators(model) & {"FusedConv", "FusedMatMul", "Attention"}
    steps_if_close(model, inputs, 1e-4)


@pytest.mark.parametrize("network", [cnn, transformer, optimized_transformer])
def test_float16_models_run_on_f32_kernels(network):
    model, inputs = network()
    steps = steps_if_close(convert_float_to_float16(model, keep_io_types=True), inputs, 5e-3)
    assert {(step.backend, step.dtype) for step in products(steps)} == {("cpu", "float32")}
    narrow = [step.operators for step in steps if step.dtype == "float16"]
    assert set(narrow) <= {"cast", "gather", "transpose"}
    assert narrow.count("cast") <= 2  # The model's own, of an input and of the output.


def test_float16_casts_on_every_value_and_tie():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    finite = np.unique(halves[np.isfinite(halves)]).astype(np.float32)
    ties = np.concatenate([(finite[1:] + finite[:-1]) / 2, np.float32([65520, 1e30, np.nan])])
    near = np.concatenate([finite, ties, np.nextafter(ties, 1e9), np.nextafter(ties, -1e9)])
    for x, to in ((halves, np.float32), (near, np.float16)):
        n = Net()
        y = n.Cast("x", to=helper.np_dtype_to_tensor_dtype(np.dtype(to)))
        model, inputs = n.finish({"x": x}, y)
        with np.errstate(all="ignore"):
            np.testing.assert_array_equal(session_of(model).run(inputs)[0], x.astype(to))


@pytest.mark.parametrize("narrow", [np.float16, ml_dtypes.bfloat16])
def test_rounding_to_16_bits_stays_where_it_shows(narrow):
    n, x = Net(), floats(200) * 40
    rounded = n.Cast("x", to=helper.np_dtype_to_tensor_dtype(np.dtype(narrow)))
    tripled = n.Mul(rounded, narrow(3))
    results = [rounded, n.Floor(tripled)]
    outputs = [n.Cast(y, to=onnx.TensorProto.FLOAT) for y in results]
    model, inputs = n.finish({"x": x}, *outputs, n.Cast(tripled, to=onnx.TensorProto.INT32))
    tripled = (x.astype(narrow) * narrow(3)).astype(np.float32)
    expected = [x.astype(narrow).astype(np.float32), np.floor(tripled), tripled.astype(np.int32)]
    assert_same(session_of(model).run(inputs), expected, 0, 0)
