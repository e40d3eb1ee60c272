"""One adapter per engine. To add an engine, write its class and list it in ENGINES.

Every engine computes float operators in f32. A peer gets its inputs once, where its API allows,
so that `run` is its cheapest call.
"""

import importlib
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

Arrays = list[NDArray[Any]]

# Without this package, OpenVINO sends no usage statistics when it is imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]


@dataclass(frozen=True)
class Signature:
    inputs: list[tuple[list[int], np.dtype[Any]]]  # Shapes, with 1 for an open size, and types.
    zero_points: list[int]  # Of the outputs.
    quantized: bool


class Engine(ABC):
    name: ClassVar[str]
    package: ClassVar[str]  # As PyPI names it.
    module: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]

    def __init__(self) -> None:
        self.api: Any = importlib.import_module(self.module)

    @abstractmethod
    def load(self, path: Path, inputs: Arrays, threads: int) -> None: ...

    @abstractmethod
    def run(self) -> None: ...

    @abstractmethod
    def outputs(self) -> Arrays:
        """Those of the last run, in the model's order."""


class Runtime(Engine):
    """The engine that a file format belongs to, whose answers the others must give."""

    optimised = True  # Otherwise `load` chooses the plain kernels.

    @abstractmethod
    def signature(self, path: Path) -> Signature: ...


class Twite(Engine):
    name, package, module = "Twite", "twite", "twite"
    suffixes = (".tflite", ".onnx")

    def load(self, path: Path, inputs: Arrays, threads: int) -> None:
        self.session = self.api.Session(path, threads=threads, precision="f32")
        self.inputs = inputs

    def run(self) -> None:
        self.results: Arrays = self.session.run(self.inputs)

    def outputs(self) -> Arrays:
        return self.results

    def multiply_adds(self) -> dict[str, int]:
        counts = {"f32": 0, "int8": 0}
        for step in self.session.plan([x.shape for x in self.inputs]).steps:
            counts["f32" if step.dtype.startswith("f") else "int8"] += step.multiply_adds
        return counts


class LiteRt(Runtime):
    name, package, module = "LiteRT", "ai-edge-litert", "ai_edge_litert.interpreter"
    suffixes = (".tflite",)

    def signature(self, path: Path) -> Signature:
        model = self.api.Interpreter(str(path))
        return Signature(
            [(x["shape"].tolist(), np.dtype(x["dtype"])) for x in model.get_input_details()],
            [y["quantization"][1] for y in model.get_output_details()],
            any(t["quantization_parameters"]["scales"].size for t in model.get_tensor_details()),
        )

    def load(self, path: Path, inputs: Arrays, threads: int) -> None:
        kernels = self.api.OpResolverType["AUTO" if self.optimised else "BUILTIN_REF"]
        self.interpreter = self.api.Interpreter(
            str(path), num_threads=threads, experimental_op_resolver_type=kernels
        )
        indices = [x["index"] for x in self.interpreter.get_input_details()]
        for index, x in zip(indices, inputs, strict=True):
            self.interpreter.resize_tensor_input(index, x.shape)
        self.interpreter.allocate_tensors()
        for index, x in zip(indices, inputs, strict=True):
            self.interpreter.set_tensor(index, x)

    def run(self) -> None:
        self.interpreter.invoke()

    def outputs(self) -> Arrays:
        details = self.interpreter.get_output_details()
        return [self.interpreter.get_tensor(y["index"]) for y in details]


class OnnxRuntime(Runtime):
    name, package, module = "ONNX Runtime", "onnxruntime", "onnxruntime"
    suffixes = (".onnx",)

    def _open(self, path: Path, threads: int) -> Any:
        self.api.disable_telemetry_events()
        options = self.api.SessionOptions()
        options.intra_op_num_threads = threads
        if not self.optimised:
            options.graph_optimization_level = self.api.GraphOptimizationLevel.ORT_DISABLE_ALL
        return self.api.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def signature(self, path: Path) -> Signature:
        session = self._open(path, threads=1)
        inputs = []
        for x in session.get_inputs():
            shape = [size if isinstance(size, int) and size > 0 else 1 for size in x.shape]
            element = x.type.removeprefix("tensor(").removesuffix(")")
            inputs.append((shape, np.dtype("float32" if element == "float" else element)))
        quantized = b"QuantizeLinear" in path.read_bytes()
        return Signature(inputs, [0] * len(session.get_outputs()), quantized)

    def load(self, path: Path, inputs: Arrays, threads: int) -> None:
        self.session = self._open(path, threads)
        self.feed = dict(zip((x.name for x in self.session.get_inputs()), inputs, strict=True))

    def run(self) -> None:
        self.results: Arrays = self.session.run(None, self.feed)

    def outputs(self) -> Arrays:
        return self.results


class OpenVino(Engine):
    name, package, module = "OpenVINO", "openvino", "openvino"
    suffixes = (".tflite", ".onnx")

    def load(self, path: Path, inputs: Arrays, threads: int) -> None:
        core = self.api.Core()
        model = core.read_model(path)
        model.reshape({i: self.api.PartialShape(list(x.shape)) for i, x in enumerate(inputs)})
        options = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "f32",
            "ENABLE_HYPER_THREADING": True,  # Or it may start fewer threads than the others.
        }
        self.request = core.compile_model(model, "CPU", options).create_infer_request()
        for tensor, x in zip(self.request.input_tensors, inputs, strict=True):
            tensor.data[...] = x

    def run(self) -> None:
        self.request.infer(share_outputs=True)

    def outputs(self) -> Arrays:
        return [tensor.data.copy() for tensor in self.request.output_tensors]


ENGINES: list[type[Engine]] = [Twite, LiteRt, OnnxRuntime, OpenVino]
RUNTIMES: dict[str, type[Runtime]] = {".tflite": LiteRt, ".onnx": OnnxRuntime}
