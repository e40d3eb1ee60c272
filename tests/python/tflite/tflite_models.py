"""Builds small TFLite models, and compares Twite's results on them with LiteRT's."""

from dataclasses import dataclass, replace

import flatbuffers
import numpy as np
from ai_edge_litert import interpreter
from ai_edge_litert import schema_py_generated as schema

import twite

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
NONE, RELU, RELU_N1_TO_1, RELU6 = range(4)

# A form is the way a model stores its numbers. Any other name is a plain NumPy type.
QUANTIZED = {"q_uint8": "uint8", "q_int8": "int8", "q_int16": "int16"}
FLOAT_WITH_COMPRESSED_WEIGHTS = ("fp16_weights", "dynamic_range")
ACTIVATION_FORMS = ("float32", *QUANTIZED)
WEIGHT_FORMS = (*ACTIVATION_FORMS, *FLOAT_WITH_COMPRESSED_WEIGHTS)

# The option tables that are not named after their operator.
TABLES = {
    "AVERAGE_POOL_2D": "Pool2D",
    "CONV_3D_TRANSPOSE": "Conv3D",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
    "L2_NORMALIZATION": "L2Norm",
    "L2_POOL_2D": "Pool2D",
    "MAX_POOL_2D": "Pool2D",
    **dict.fromkeys(["MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"], "Reducer"),
    **dict.fromkeys(["MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM"], "Random"),
    **dict.fromkeys(["REDUCE_ALL", "REDUCE_ANY"], "Reducer"),
}


@dataclass(frozen=True, eq=False)
class Tensor:
    data: np.ndarray
    scales: tuple = ()
    zero_points: tuple = ()
    axis: int = 0
    constant: bool = False
    signature: tuple | None = None

    def like(self, data):
        return replace(self, data=np.asarray(data, self.data.dtype))


def random(shape, low, high):
    """Seeded by its arguments, so that a test gives the same numbers alone and among others."""
    seed = [*shape, *np.frombuffer(np.float32([low, high]), np.uint32)]
    return np.random.default_rng(seed).uniform(low, high, shape)


def tensor(form, shape=(), low=-4, high=4):
    """Random numbers between the limits, which also set the quantization."""
    real = random(shape, low, high)
    if form == "bool":
        return Tensor(np.asarray(real > (low + high) / 2))
    if form == "complex64":
        return Tensor(np.asarray(real + 1j * np.flip(real), form))
    if form not in QUANTIZED:
        dtype = np.dtype("float32" if form in FLOAT_WITH_COMPRESSED_WEIGHTS else form)
        return Tensor(np.asarray(np.abs(real) if dtype.kind == "u" else real).astype(dtype))
    limits = np.iinfo(QUANTIZED[form])
    if form == "q_int16":
        scale, zero = max(-low, high) / limits.max, 0
    else:
        scale = (max(high, 0) - min(low, 0)) / 255
        zero = limits.min - round(min(low, 0) / scale)
    stored = np.clip(np.rint(real / scale) + zero, limits.min, limits.max)
    return Tensor(np.asarray(stored, limits.dtype), (scale,), (zero,))


def result(form, low=-4, high=4):
    """An output. Runtimes work out its shape."""
    return tensor(form, (), low, high)


def fixed_result(form, low, high):
    """An output whose quantization the format prescribes: the range in a power of two steps."""
    if form == "q_int16":
        return Tensor(np.int16(0), (max(-low, high) / 32768,), (0,))
    if form not in QUANTIZED:
        return result(form)
    scale = (high - low) / 256
    limits = np.iinfo(QUANTIZED[form])
    zero = min(limits.min - round(low / scale), limits.max)
    return Tensor(np.zeros((), limits.dtype), (scale,), (zero,))


def const(data, dtype="int32"):
    if isinstance(data, Tensor):
        return replace(data, constant=True)
    return Tensor(np.asarray(data, dtype), constant=True)


def fed(values, dtype="int32"):
    """Numbers that arrive as an input."""
    return Tensor(np.asarray(values, dtype))


def weights(form, shape, axis=0):
    """Per channel along `axis` where the form allows it, unless that is None."""
    if form in ("float32", "q_uint8"):
        return const(tensor(form, shape, -0.4, 0.5))
    if form == "fp16_weights":
        return const(tensor("float16", shape, -0.4, 0.5))
    scales = random([1 if axis is None else shape[axis]], 0.002, 0.004)
    stored = random(shape, -127, 127).astype("int8")
    return Tensor(stored, tuple(scales), (0,) * len(scales), axis or 0, constant=True)


def bias(x, w, channels):
    real = random([channels], -1, 1)
    if not x.scales:
        return const(real, "float32")
    scales = np.float32(x.scales[0]) * np.float32(w.scales)
    stored = np.rint(real / scales).astype("int64" if x.data.dtype == "int16" else "int32")
    return Tensor(stored, tuple(scales), (0,) * len(scales), constant=True)


def camel_case(name):
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


class Model:
    """Tensors that no operator writes and that are not constant become inputs."""

    def __init__(self):
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.root = schema.ModelT(
            version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()]
        )
        self.indices = {None: -1}
        self.feeds = []

    def declare(self, t):
        name = t.data.dtype.name.upper()
        stored = schema.TensorT(
            shape=list(t.data.shape),
            shapeSignature=t.signature,
            type=getattr(schema.TensorType, name),
            name=f"t{len(self.graph.tensors)}",
        )
        if t.scales:
            stored.quantization = schema.QuantizationParametersT(
                scale=list(t.scales), zeroPoint=list(t.zero_points), quantizedDimension=t.axis
            )
        if t.constant:
            stored.buffer = len(self.root.buffers)
            self.root.buffers.append(schema.BufferT(data=np.frombuffer(t.data.tobytes(), "uint8")))
        self.indices[t] = len(self.graph.tensors)
        self.graph.tensors.append(stored)
        return self.indices[t]

    def operand(self, t):
        if t in self.indices:
            return self.indices[t]
        if t.constant and t.data.dtype == "float16":  # Converters widen these with an operator.
            self.declare(t)
            return self.indices[self.add("DEQUANTIZE", [t], Tensor(t.data.astype("float32")))]
        if not t.constant:
            self.graph.inputs.append(len(self.graph.tensors))
            self.feeds.append(t.data)
        return self.declare(t)

    def add(self, name, inputs, outputs, **options):
        """Adds an operator, whose results become the model's. Unknown names are custom."""
        op = schema.OperatorT(inputs=[self.operand(t) for t in inputs])
        listed = outputs if isinstance(outputs, list) else [outputs]
        op.outputs = self.graph.outputs = [self.declare(t) for t in listed]
        if options:
            wanted = TABLES.get(name, name).replace("_", "").lower() + "options"
            for union, suffix in [(schema.BuiltinOptions, ""), (schema.BuiltinOptions2, "2")]:
                for table in (t for t in vars(union) if t.lower() == wanted):
                    fields = {camel_case(key): value for key, value in options.items()}
                    setattr(op, f"builtinOptions{suffix}Type", getattr(union, table))
                    setattr(op, f"builtinOptions{suffix}", getattr(schema, table + "T")(**fields))
            assert op.builtinOptions or op.builtinOptions2, wanted
        code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        custom = name if code == schema.BuiltinOperator.CUSTOM else None
        version = 2 if name == "BROADCAST_TO" else 1  # LiteRT has no first version of it.
        op.opcodeIndex = len(self.root.operatorCodes)
        self.root.operatorCodes.append(schema.OperatorCodeT(min(code, 127), custom, version, code))
        self.graph.operators.append(op)
        return outputs

    def __bytes__(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.root.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def single(name, inputs, outputs, **options):
    """A model of one operator. `outputs` give only the types of its results."""
    model = Model()
    listed = outputs if isinstance(outputs, list) else [outputs]
    model.add(name, inputs, [t.like(0) for t in listed], **options)
    return model


def run_litert(model, feeds, kernels="BUILTIN_REF"):
    peer = interpreter.Interpreter(
        model_content=bytes(model),
        experimental_op_resolver_type=interpreter.OpResolverType[kernels],
    )
    for detail, feed in zip(peer.get_input_details(), feeds, strict=True):
        peer.resize_tensor_input(detail["index"], feed.shape)
    peer.allocate_tensors()
    for detail, feed in zip(peer.get_input_details(), feeds, strict=True):
        peer.set_tensor(detail["index"], feed)
    peer.invoke()
    return [peer.get_tensor(detail["index"]) for detail in peer.get_output_details()]


def expect(model, expected, steps=1, tolerance=1e-5):
    """Checks both back ends. Quantized results may be `steps` off, but never from each other."""
    results = {}
    for backend in ("reference", "cpu"):
        session = twite.Session(bytes(model), backend=backend, threads=1)
        results[backend] = session.run(model.feeds)
        for info, ours, theirs in zip(session.outputs, results[backend], expected, strict=True):
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
            if ours.dtype.kind in "fc":
                scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
                np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * scale)
            elif info.quantization:
                np.testing.assert_allclose(ours.astype(int), theirs, rtol=0, atol=steps)
            else:
                np.testing.assert_array_equal(ours, theirs)
    for reference, cpu in zip(*results.values(), strict=True):
        if reference.dtype.kind not in "fc":
            np.testing.assert_array_equal(cpu, reference)


def check(name, inputs, outputs, *, steps=1, tolerance=1e-5, kernels="BUILTIN_REF", **options):
    """Compares one operator with LiteRT."""
    model = single(name, inputs, outputs, **options)
    expect(model, run_litert(model, model.feeds, kernels), steps, tolerance)


def real(t):
    """The same tensor as floats."""
    if not t.scales:
        return t
    along = [-1 if axis == t.axis else 1 for axis in range(t.data.ndim)]
    scales, zeros = (np.reshape(values, along) for values in (t.scales, t.zero_points))
    return Tensor(np.float32((t.data - zeros) * scales), constant=t.constant)


def check_exact(name, inputs, output, **options):
    """Compares with LiteRT's float kernel on the real values, rounded as the output is.

    For where LiteRT's own quantized kernel is an approximation, or is missing.
    """
    floats = single(name, [t and real(t) for t in inputs], result("float32"), **options)
    (exact,) = run_litert(floats, floats.feeds)
    if output.scales:
        limits = np.iinfo(output.data.dtype)
        stored = np.rint(exact / output.scales[0]) + output.zero_points[0]
        exact = np.clip(stored, limits.min, limits.max).astype(limits.dtype)
    expect(single(name, inputs, output, **options), [exact])
