"""One adapter per engine. To add an engine, write its class and list it in ENGINES.

Every engine computes float operators in f32, unless it is asked for less. A peer gets its inputs
once and keeps its outputs, where its API allows, so that `run` is its cheapest call.
"""

import importlib
import importlib.util
import re
import subprocess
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


class EngineError(Exception):
    """An engine refused a model, crashed or hung."""


@dataclass(frozen=True)
class Job:
    path: Path  # Of the model, or of the folder that the engine's converter filled.
    inputs: Arrays
    threads: int = 1
    precision: str = "f32"  # Twite and OpenVINO also take "bf16" and "f16".
    cache: Path | None = None  # For Twite.


@dataclass(frozen=True)
class Signature:
    inputs: list[tuple[list[int], np.dtype[Any]]]  # Shapes, with 1 for an open size, and types.
    quantizations: list[tuple[float, int]]  # The scale and zero point of each output, or zeros.
    quantized: bool


class Engine(ABC):
    name: ClassVar[str]
    package: ClassVar[str]  # As PyPI names it.
    module: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]

    def __init__(self) -> None:
        self.api: Any = importlib.import_module(self.module)

    @abstractmethod
    def load(self, job: Job) -> None: ...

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


class Converting(Engine):
    """An engine that reads only its own format."""

    @staticmethod
    @abstractmethod
    def convert(path: Path, inputs: Arrays, folder: Path) -> None: ...


def run_converter(command: list[str | Path], product: Path) -> None:
    done = subprocess.run(command, cwd=product.parent, capture_output=True, text=True)
    if done.returncode < 0:
        raise EngineError("its converter crashed")
    if done.returncode or not product.exists():
        product.with_name("log").write_text(done.stdout + done.stderr)
        raise EngineError("its converter refuses the model")


class Twite(Engine):
    name, package, module = "Twite", "twite", "twite"
    suffixes = (".tflite", ".onnx")

    def load(self, job: Job) -> None:
        cache = {"cache": job.cache} if job.cache else {}
        self.session = self.api.Session(job.path, "cpu", job.threads, job.precision, **cache)
        self.inputs = job.inputs

    def run(self) -> None:
        self.results: Arrays = self.session.run(self.inputs)

    def outputs(self) -> Arrays:
        return self.results

    def plan(self) -> tuple[dict[str, int], float]:
        """The multiply-adds in "f32" and "int8", and the arena over its largest live set."""
        plan = self.session.profile(self.inputs, runs=1)  # `plan` stops where data decides.
        counts = {"f32": 0, "int8": 0}
        for step in plan.steps:
            counts["int8" if "int" in step.dtype else "f32"] += step.multiply_adds
        return counts, plan.arena_bytes / plan.peak_live_bytes if plan.peak_live_bytes else 1


class LiteRt(Runtime):
    name, package, module = "LiteRT", "ai-edge-litert", "ai_edge_litert.interpreter"
    suffixes = (".tflite",)

    def signature(self, path: Path) -> Signature:
        model = self.api.Interpreter(str(path))
        return Signature(
            [(x["shape"].tolist(), np.dtype(x["dtype"])) for x in model.get_input_details()],
            [y["quantization"] for y in model.get_output_details()],
            any(t["quantization_parameters"]["scales"].size for t in model.get_tensor_details()),
        )

    def load(self, job: Job) -> None:
        kernels = self.api.OpResolverType["AUTO" if self.optimised else "BUILTIN_REF"]
        self.interpreter = self.api.Interpreter(
            str(job.path), num_threads=job.threads, experimental_op_resolver_type=kernels
        )
        indices = [x["index"] for x in self.interpreter.get_input_details()]
        for index, x in zip(indices, job.inputs, strict=True):
            self.interpreter.resize_tensor_input(index, x.shape)
        self.interpreter.allocate_tensors()
        for index, x in zip(indices, job.inputs, strict=True):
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
        return Signature(inputs, [(0, 0)] * len(session.get_outputs()), quantized)

    def load(self, job: Job) -> None:
        self.session = self._open(job.path, job.threads)
        self.feed = dict(zip((x.name for x in self.session.get_inputs()), job.inputs, strict=True))

    def run(self) -> None:
        self.results: Arrays = self.session.run(None, self.feed)

    def outputs(self) -> Arrays:
        return self.results


class OpenVino(Engine):
    name, package, module = "OpenVINO", "openvino", "openvino"
    suffixes = (".tflite", ".onnx")

    def load(self, job: Job) -> None:
        core = self.api.Core()
        model = core.read_model(job.path)
        model.reshape({i: self.api.PartialShape(list(x.shape)) for i, x in enumerate(job.inputs)})
        options = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": job.threads,
            "INFERENCE_PRECISION_HINT": job.precision,  # Its default is f16 on Arm.
            "ENABLE_HYPER_THREADING": True,  # Or it may start fewer threads than the others.
        }
        self.request = core.compile_model(model, "CPU", options).create_infer_request()
        for tensor, x in zip(self.request.input_tensors, job.inputs, strict=True):
            tensor.data[...] = x

    def run(self) -> None:
        self.request.infer(share_outputs=True)

    def outputs(self) -> Arrays:
        return [tensor.data.copy() for tensor in self.request.output_tensors]


class Ncnn(Converting):
    name, package, module = "ncnn", "ncnn", "ncnn"
    suffixes = (".onnx",)

    @staticmethod
    def convert(path: Path, inputs: Arrays, folder: Path) -> None:
        package = importlib.util.find_spec("pnnx")  # Importing it would import PyTorch.
        if not package or not package.origin:
            raise ModuleNotFoundError("pnnx is not installed")
        (folder / "model.onnx").symlink_to(path.resolve())  # pnnx writes beside the model.
        for index, x in enumerate(inputs):
            np.save(folder / f"in{index}.npy", x)
        examples = "input=" + ",".join(f"in{index}.npy" for index in range(len(inputs)))
        pnnx = Path(package.origin).with_name("pnnx")
        run_converter([pnnx, "model.onnx", examples, "fp16=0"], folder / "model_ncnn.py")
        for intermediate in folder.glob("model.pnnx*"):
            intermediate.unlink()

    def load(self, job: Job) -> None:
        self.net = self.api.Net()
        self.net.opt.num_threads = job.threads
        for switch in dir(self.net.opt):
            if switch.startswith(("use_fp16_", "use_bf16_")):
                setattr(self.net.opt, switch, False)
        if self.net.load_param(str(job.path / "model.ncnn.param")):
            raise EngineError("it lacks layers that its converter wrote")
        if self.net.load_model(str(job.path / "model.ncnn.bin")):
            raise EngineError("it cannot load the converted weights")

        # Only the example that pnnx writes says which axis of each tensor became the batch.
        example = (job.path / "model_ncnn.py").read_text()
        axes = re.findall(r"\b((?:in|out)\d+)\.numpy\(\)?(?:, )?batch_index=(\d+)", example)
        self.output_axes = {name: int(axis) for name, axis in axes if name.startswith("out")}
        inputs = [x.astype(np.int32) if x.dtype == np.int64 else x for x in job.inputs]
        self.feed = {
            name: self.api.Mat(x, batch_index=int(axis)).clone()
            for (name, axis), x in zip(axes, inputs, strict=False)
        }

    def run(self) -> None:
        with self.net.create_extractor() as extractor:
            for name, x in self.feed.items():
                extractor.input(name, x)
            self.results = [extractor.extract(name) for name in self.output_axes]
        if any(status for status, _ in self.results):
            raise EngineError("the converted model fails to run")

    def outputs(self) -> Arrays:
        pairs = zip(self.results, self.output_axes.values(), strict=True)
        return [y.numpy(batch_index=axis).copy() for (_, y), axis in pairs]


class Mnn(Converting):
    name, package, module = "MNN", "MNN", "MNN"
    suffixes = (".tflite", ".onnx")

    @staticmethod
    def convert(path: Path, inputs: Arrays, folder: Path) -> None:
        # The mnnconvert command wraps this call in a logger that reports usage.
        command = [sys.executable, "-c", "import sys, _tools; _tools.mnnconvert(sys.argv)"]
        source = ["-f", path.suffix[1:].upper(), "--modelFile", str(path.resolve())]
        run_converter([*command, *source, "--MNNModel", "model.mnn"], folder / "model.mnn")

    def load(self, job: Job) -> None:
        options = {"backend": 0, "numThread": job.threads, "precision": "high"}  # CPU, in f32.
        self.runtime = self.api.nn.create_runtime_manager((options,))
        # Fixed shapes are a little faster, but crash or go wrong where there are state inputs.
        settings = {"runtime_manager": self.runtime, "shape_mutable": len(job.inputs) > 1}
        file = str(job.path / "model.mnn")
        self.net = self.api.nn.load_module_from_file(file, [], [], **settings)
        slots = self.net.get_info()["inputs"]
        self.feed = [self._variable(x, slot) for x, slot in zip(job.inputs, slots, strict=True)]

    def _variable(self, x: NDArray[Any], slot: Any) -> Any:
        expr, shape = self.api.expr, list(x.shape)
        if x.dtype.kind != "i":
            return expr.const(x, shape, slot.data_format, slot.dtype)
        wide = expr.const(x.astype(np.int32), shape, slot.data_format, expr.int)
        variable = expr.cast(wide, slot.dtype)  # `const` takes no int8.
        variable.fix_as_const()
        return variable

    def run(self) -> None:
        self.results = self.net.forward(self.feed)
        if not self.results:
            raise EngineError("the converted model fails to run")

    def outputs(self) -> Arrays:
        return [np.array(y.read()) for y in self.results]


ENGINES: list[type[Engine]] = [Twite, LiteRt, OnnxRuntime, OpenVino, Ncnn, Mnn]
RUNTIMES: dict[str, type[Runtime]] = {".tflite": LiteRt, ".onnx": OnnxRuntime}
