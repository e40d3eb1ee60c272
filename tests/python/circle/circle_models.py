"""Builds small circle models and nnpackages with Samsung's own bindings."""

import io
import json
import zipfile
from dataclasses import dataclass, replace

import flatbuffers
import numpy as np
from circle_schema import circle

import twite


@dataclass(frozen=True, eq=False)
class Tensor:
    data: np.ndarray
    role: str = "input"  # Or "constant", or "blank": neither fed nor stored.
    scales: tuple = ()
    zero_points: tuple = ()
    axis: int = 0
    stored: bytes | None = None  # In place of the data's own bytes.
    fields: dict | None = None

    def real(self):
        along = [-1 if axis == self.axis else 1 for axis in range(self.data.ndim)]
        scales = np.float32(self.scales).reshape(along)
        return (self.data - np.reshape(self.zero_points, along)) * np.float64(scales)


def table(name, /, **fields):
    result = getattr(getattr(circle, name), name + "T")()
    assert fields.keys() <= vars(result).keys()
    vars(result).update(fields)
    return result


def enum(name, key):
    return getattr(getattr(getattr(circle, name), name), key)


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-1, 1, shape).astype("float32")


def const(data, **details):
    if isinstance(data, Tensor):
        return replace(data, role="constant")
    return Tensor(np.asarray(data), "constant", **details)


class Model:
    def __init__(self):
        self.graph = table("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.root = table(
            "Model", operatorCodes=[], subgraphs=[self.graph], buffers=[table("Buffer")]
        )
        self.indices = {None: -1}
        self.feeds = []

    def declare(self, t, role):
        if t in self.indices:
            return self.indices[t]
        index = self.indices[t] = len(self.graph.tensors)
        kind = enum("TensorType", t.data.dtype.name.upper())
        stored = table("Tensor", shape=list(t.data.shape), type=kind, name=f"t{index}")
        if t.scales:
            stored.quantization = table(
                "QuantizationParameters",
                scale=list(t.scales),
                zeroPoint=list(t.zero_points),
                quantizedDimension=t.axis,
            )
        vars(stored).update(t.fields or {})
        stored.buffer = len(self.root.buffers)
        self.root.buffers.append(table("Buffer"))
        if role == "constant":
            self.root.buffers[-1].data = np.frombuffer(t.stored or t.data.tobytes(), "uint8")
        if role == "input":
            self.graph.inputs.append(index)
            self.feeds.append(t.data)
        self.graph.tensors.append(stored)
        return index

    def add(self, name, inputs, output, options=None, **fields):
        """Adds an operator, whose result becomes the model's. Plain arrays are inputs."""
        *inputs, output = (Tensor(t) if isinstance(t, np.ndarray) else t for t in [*inputs, output])
        op = table("Operator", opcodeIndex=len(self.root.operatorCodes))
        op.inputs = [self.declare(t, t and t.role) for t in inputs]
        op.outputs = self.graph.outputs = [self.declare(output, "blank")]
        if options:
            op.builtinOptionsType = enum("BuiltinOptions", options + "Options")
            op.builtinOptions = table(options + "Options", **fields)
        code = enum("BuiltinOperator", name)
        self.root.operatorCodes.append(
            table("OperatorCode", deprecatedBuiltinCode=min(code, 127), builtinCode=code)
        )
        self.graph.operators.append(op)
        return self

    def __bytes__(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.root.Pack(builder), b"CIR0")
        return bytes(builder.Output())


def check(name, inputs, expected, options=None, **fields):
    """Runs one operator on both back ends. A quantized result may be one step off."""
    output = expected if isinstance(expected, Tensor) else Tensor(np.float32(expected))
    model = Model().add(name, inputs, output, options, **fields)
    reference, cpu = (
        twite.Session(bytes(model), backend, 1).run(model.feeds)[0]
        for backend in ("reference", "cpu")
    )
    for ours in reference, cpu:
        assert (ours.dtype, ours.shape) == (output.data.dtype, output.data.shape)
        np.testing.assert_allclose(np.float64(ours), output.data, atol=1 if output.scales else 2e-5)
    if output.scales:
        np.testing.assert_array_equal(cpu, reference)
    return model


def package(models, **keys):
    """A package's files, by path. Underscores in the manifest's keys become hyphens."""
    manifest = {"major-version": "1", "minor-version": "3", "patch-version": "0"}
    manifest |= {"models": list(models), "model-types": ["circle"] * len(models)}
    manifest |= {key.replace("_", "-"): value for key, value in keys.items()}
    files = {path: bytes(model) for path, model in models.items()}
    return files | {"metadata/MANIFEST": json.dumps(manifest).encode()}


def write(folder, files):
    for path, contents in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(bytes(contents))
    return folder


def zipped(files, top="", compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for path, contents in files.items():
            archive.writestr(top + path, contents)
    return buffer.getvalue()


def rotate(x, cos, sin):
    first, second = np.split(x, 2, -1)
    return x * cos + np.concatenate([-second, first], -1) * sin


class Decoder:
    """An ATTENTION model, and the same steps in NumPy."""

    def __init__(self, cache_role="blank", positions=32, heads=2, depth=4):
        width = heads * depth
        self.weights = [random(width, width, seed=seed) for seed in range(4)]
        self.caches = np.zeros((2, 1, positions, heads, depth), "float32")
        x, *rest, position = self.feeds(0)
        self.tensors = [Tensor(cache.copy(), cache_role) for cache in self.caches]
        inputs = [x, *map(const, self.weights), *rest, *self.tensors, position]
        self.model = Model().add("ATTENTION", inputs, x, "Attention")

    def feeds(self, step):
        *_, positions, heads, depth = self.caches.shape
        mask = np.float32(np.where(np.arange(positions) <= step, 0, -np.inf))
        angles = random(1, 1, depth, seed=step)
        x = random(1, 1, heads * depth, seed=step)
        return [x, np.cos(angles), np.sin(angles), mask.reshape(1, 1, 1, -1), np.int64([step])]

    def step(self, step):
        x, cos, sin, *_ = self.feeds(step)
        q, k, v = ((w @ x.ravel()).reshape(self.caches.shape[-2:]) for w in self.weights[:3])
        self.caches[:, 0, step] = rotate(k, cos[0], sin[0]), v
        keys, values = np.float64(self.caches[:, 0, : step + 1])
        scores = np.exp(
            np.einsum("hd,shd->hs", rotate(q, cos[0], sin[0]), keys) / q.shape[1] ** 0.5
        )
        mixed = np.einsum("hs,shd->hd", scores / scores.sum(1, keepdims=True), values)
        return (self.weights[3] @ mixed.ravel()).reshape(x.shape)
