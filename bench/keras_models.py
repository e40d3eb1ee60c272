"""Keras's MobileNetV2 and ResNet-50, in the operators that TensorFlow's converter gives them.

Each layer is computed on a batch of photos as it is added, to scale and calibrate it.
"""

from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]
LIMITS = {"NONE": (-np.inf, np.inf), "RELU": (0, np.inf), "RELU6": (0, 6)}


@dataclass(frozen=True)
class Value:
    index: int
    samples: Array
    quantization: Any


def table(kind: str, **fields: Any) -> Any:
    return getattr(schema, f"{kind}T")(**fields)


def fused(activation: str) -> dict[str, int]:
    return {"fusedActivationFunction": getattr(schema.ActivationFunctionType, activation)}


def windows(x: Array, size: int, stride: int, same: bool) -> Array:
    """Indexed by photo, row, column, channel, and the row and column in the window."""
    total = max(size - 1 - (x.shape[1] - 1) % stride, 0) if same else 0
    sides = (total // 2, total - total // 2)
    padded = np.pad(x, ((0, 0), sides, sides, (0, 0)))
    return sliding_window_view(padded, (size, size), axis=(1, 2))[:, ::stride, ::stride]


class Network:
    def __init__(self, photos: Array, int8: bool) -> None:
        self.int8, self.random = int8, np.random.default_rng(0)
        self.graph = table("SubGraph", name="main", tensors=[], operators=[])
        self.buffers = [table("Buffer")]
        self.codes: list[int] = []
        self.input = self._value("input", photos)

    def _tensor(self, name: str, like: Array, quantization: Any = None, buffer: int = 0) -> int:
        index, kind = len(self.graph.tensors), getattr(schema.TensorType, like.dtype.name.upper())
        fields = {"shape": list(like.shape), "buffer": buffer, "quantization": quantization}
        self.graph.tensors.append(table("Tensor", name=f"{name}_{index}", type=kind, **fields))
        return index

    def _constant(self, name: str, data: Array, quantization: Any = None) -> int:
        self.buffers.append(table("Buffer", data=np.frombuffer(data.tobytes(), np.uint8)))
        return self._tensor(name, data, quantization, len(self.buffers) - 1)

    def _value(self, name: str, samples: Array, quantization: Any = None) -> Value:
        if self.int8 and not quantization:
            low, high = min(float(samples.min()), 0), max(float(samples.max()), 0)
            scale = (high - low) / 255
            zero = round(-128 - low / scale)
            quantization = table("QuantizationParameters", scale=[scale], zeroPoint=[zero])
        like = samples[:1].astype(np.int8 if self.int8 else np.float32)
        return Value(self._tensor(name, like, quantization), samples, quantization)

    def _operator(self, name: str, inputs: list[int], y: Value, kind: str, **options: Any) -> Value:
        if (code := getattr(schema.BuiltinOperator, name)) not in self.codes:
            self.codes.append(code)
        operator = table("Operator", opcodeIndex=self.codes.index(code), inputs=inputs)
        operator.outputs, operator.builtinOptions = [y.index], table(f"{kind}Options", **options)
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{kind}Options")
        self.graph.operators.append(operator)
        return y

    def _operands(self, x: Value, weights: Array, bias: Array, axis: int) -> list[int]:
        """Output channels lie along `axis` of the weights."""
        if not self.int8:
            return [x.index, self._constant("weights", weights), self._constant("bias", bias)]

        def rounded(name: str, data: Array, dtype: type, scale: Array, axis: int) -> int:
            steps: Array = np.rint(data / scale).astype(dtype)
            fields = {"scale": scale.ravel(), "zeroPoint": [0] * scale.size}
            parameters = table("QuantizationParameters", quantizedDimension=axis, **fields)
            return self._constant(name, steps, parameters)

        others = tuple(a for a in range(weights.ndim) if a != axis)
        scale = np.abs(weights).max(others, keepdims=True) / 127
        return [
            x.index,
            rounded("weights", weights, np.int8, scale, axis),
            rounded("bias", bias, np.int32, scale.ravel() * x.quantization.scale[0], 0),
        ]

    def convolve(
        self,
        x: Value,
        channels: int | None,  # None makes it depthwise.
        size: int = 1,
        stride: int = 1,
        activation: str = "NONE",
        same: bool = True,
        gain: float = 1,
    ) -> Value:
        patches = windows(x.samples, size, stride, same)
        shape = (channels or 1, size, size, x.samples.shape[3])
        weights = self.random.standard_normal(shape, np.float32)
        if channels:
            sums = np.tensordot(patches, weights, ((4, 5, 3), (1, 2, 3)))
        else:
            sums = np.einsum("nhwcij,ijc->nhwc", patches, weights[0])

        gamma = gain * self.random.uniform(0.5, 1, (sums.shape[3],)).astype(np.float32)
        beta = gain * self.random.normal(0.2, 0.2, (sums.shape[3],)).astype(np.float32)
        factor = gamma / np.sqrt(sums.var((0, 1, 2)) + 1e-3)
        bias = beta - factor * sums.mean((0, 1, 2))
        weights *= factor[:, None, None, None] if channels else factor
        inputs = self._operands(x, weights, bias, 0 if channels else 3)

        y = self._value("conv", np.clip(sums * factor + bias, *LIMITS[activation]))
        padding = schema.Padding.SAME if same else schema.Padding.VALID
        options = {"padding": padding, "strideW": stride, "strideH": stride} | fused(activation)
        if channels:
            return self._operator("CONV_2D", inputs, y, "Conv2D", **options)
        options["depthMultiplier"] = 1
        return self._operator("DEPTHWISE_CONV_2D", inputs, y, "DepthwiseConv2D", **options)

    def pad(self, x: Value, before: int, after: int) -> Value:
        sides = np.array([(0, 0), (before, after), (before, after), (0, 0)], np.int32)
        y = self._value("pad", np.pad(x.samples, sides), x.quantization)
        return self._operator("PAD", [x.index, self._constant("paddings", sides)], y, "Pad")

    def max_pool(self, x: Value, size: int, stride: int) -> Value:
        largest = windows(x.samples, size, stride, same=False).max((4, 5))
        y = self._value("pool", largest, x.quantization)
        options = {"strideW": stride, "strideH": stride, "filterWidth": size, "filterHeight": size}
        options["padding"] = schema.Padding.VALID
        return self._operator("MAX_POOL_2D", [x.index], y, "Pool2D", **options)

    def add(self, a: Value, b: Value, activation: str = "NONE") -> Value:
        y = self._value("add", np.clip(a.samples + b.samples, *LIMITS[activation]))
        return self._operator("ADD", [a.index, b.index], y, "Add", **fused(activation))

    def classify(self, x: Value, classes: int) -> Value:
        inputs = [x.index, self._constant("axes", np.array([1, 2], np.int32))]
        x = self._operator("MEAN", inputs, self._value("mean", x.samples.mean((1, 2))), "Reducer")
        weights = self.random.normal(0, 0.03, (classes, x.samples.shape[1])).astype(np.float32)
        bias = -weights @ x.samples.mean(0) / 2
        inputs = self._operands(x, weights, bias, 0)
        y = self._value("logits", x.samples @ weights.T + bias)
        return self._operator("FULLY_CONNECTED", inputs, y, "FullyConnected")

    def serialize(self, output: Value) -> bytes:
        self.graph.inputs, self.graph.outputs = [self.input.index], [output.index]
        codes = [table("OperatorCode", builtinCode=c, deprecatedBuiltinCode=c) for c in self.codes]
        model = table("Model", version=3, operatorCodes=codes, subgraphs=[self.graph])
        model.buffers = self.buffers
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def mobilenet_v2(net: Network) -> Value:
    x = net.convolve(net.input, 32, 3, 2, "RELU6")
    stages = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
    for stage, (channels, blocks, stride) in enumerate(stages):
        for block in range(blocks):
            y = net.convolve(x, 6 * x.samples.shape[3], activation="RELU6") if stage else x
            if stride == 2 and not block:
                y = net.convolve(net.pad(y, 0, 1), None, 3, 2, "RELU6", same=False)
            else:
                y = net.convolve(y, None, 3, 1, "RELU6")
            x = net.add(x, net.convolve(y, channels)) if block else net.convolve(y, channels)
    return net.classify(net.convolve(x, 1280, activation="RELU6"), 1000)


def resnet50(net: Network) -> Value:
    x = net.convolve(net.pad(net.input, 3, 3), 64, 7, 2, "RELU", same=False)
    x = net.max_pool(net.pad(x, 1, 1), 3, 2)
    for channels, blocks, stride in (64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2):
        for block in range(blocks):
            shortcut = x if block else net.convolve(x, 4 * channels, 1, stride, same=False)
            y = net.convolve(x, channels, 1, 1 if block else stride, "RELU", same=False)
            y = net.convolve(y, channels, 3, 1, "RELU")
            # Trained branches are small beside the shortcut. Large ones amplify rounding errors.
            x = net.add(shortcut, net.convolve(y, 4 * channels, same=False, gain=0.3), "RELU")
    return net.classify(x, 1000)


def build(architecture: str, photos: Array, int8: bool) -> bytes:
    net = Network(photos, int8)
    return net.serialize({"mobilenet_v2": mobilenet_v2, "resnet50": resnet50}[architecture](net))
