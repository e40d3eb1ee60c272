"""Quantizes a model to int8 with another project's quantizer, in a process of its own.

ai-edge-quantizer pins its version of LiteRT, so it may need another Python environment.
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np


def onnx_runtime(method: str, only: list[str] | None, source: Path, out: Path, data: Any) -> None:
    import onnx
    from onnxruntime import quantization
    from onnxruntime.tools.onnx_model_utils import make_input_shape_fixed

    model = onnx.load(source)
    if model.opset_import[0].version < 17:  # For scales per channel, and layer normalisation.
        model = onnx.version_converter.convert_version(model, 17)
    names = [tensor.name for tensor in model.graph.input]
    for name, array in zip(names, data[0], strict=True):
        make_input_shape_fixed(model.graph, name, array.shape)
    feeds: Iterator[Any] = (dict(zip(names, sample, strict=True)) for sample in data)

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Any:
            return next(feeds, None)

    with tempfile.TemporaryDirectory() as folder:
        prepared = Path(folder, "prepared.onnx")
        onnx.save(model, prepared)
        quantization.quant_pre_process(prepared, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared,
            out,
            Reader(),
            per_channel=True,
            op_types_to_quantize=only,
            calibrate_method=quantization.CalibrationMethod[method],
        )


def plain_floats(source: Path) -> Any:
    """ai-edge-quantizer needs f32 weights, and operator codes in the field that old files lack."""
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.tools import flatbuffer_utils

    model = flatbuffer_utils.read_model(str(source))
    graph = model.subgraphs[0]
    for code in model.operatorCodes:
        code.builtinCode = max(code.builtinCode, code.deprecatedBuiltinCode)
    spare = len(model.buffers)  # Calibration reads even the tensors that are left unused.
    model.buffers.append(schema.BufferT(np.zeros(4, np.uint8)))
    for operator in list(graph.operators):
        narrow = graph.tensors[operator.inputs[0]]
        if narrow.type == schema.TensorType.FLOAT16:
            buffer = model.buffers[narrow.buffer]
            buffer.data = np.frombuffer(buffer.data, np.float16).astype(np.float32).view(np.uint8)
            graph.tensors[operator.outputs[0]].buffer = narrow.buffer
            narrow.type, narrow.shape, narrow.buffer = schema.TensorType.FLOAT32, [1], spare
            graph.operators.remove(operator)
    return model


def ai_edge(update: str, only: list[str] | None, source: Path, out: Path, data: Any) -> None:
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.tools import flatbuffer_utils
    from ai_edge_quantizer import calibrator, qtyping, quantizer, recipe_manager
    from ai_edge_quantizer.utils import qsv_utils

    # It calibrates through a signature, which older files lack.
    model = plain_floats(source)
    graph = model.subgraphs[0]
    inputs, outputs = (
        [schema.TensorMapT(f"t{index}", index) for index in indices]
        for indices in (graph.inputs, graph.outputs)
    )
    model.signatureDefs = [schema.SignatureDefT(inputs, outputs, "main", 0)]
    feeds = [{t.name: x for t, x in zip(inputs, sample, strict=True)} for sample in data]
    content = bytes(flatbuffer_utils.convert_object_to_bytearray(model))

    recipe = recipe_manager.RecipeManager()  # With "*", this is its recipe static_wi8_ai8.
    for operator in only or ["*"]:
        recipe.add_static_config(".*", qtyping.TFLOperationName(operator), 8, 8)
    ranges = calibrator.Calibrator(content, 1, qsv_update_func=getattr(qsv_utils, update))
    ranges.calibrate({"main": feeds}, recipe)
    tool = quantizer.Quantizer(bytearray(content), recipe.get_quantization_recipe())
    result = tool.quantize(ranges.get_model_qsvs(), enable_progress_report=False)
    out.write_bytes(result.quantized_model)


def settings(quantize: Any, ranges: dict[str, str], products: list[str]) -> dict[str, Any]:
    """Each way to find ranges, on all the operators that the peer takes and on products alone."""
    return {
        name + scope: partial(quantize, method, only)
        for scope, only in (("", None), ("-products", products))
        for name, method in ranges.items()
    }


# By the suffix of the files that they take.
PEERS = {
    ".tflite": settings(
        ai_edge,
        {"ai-edge-average": "moving_average_update", "ai-edge-min-max": "min_max_update"},
        ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL"],
    ),
    ".onnx": settings(
        onnx_runtime,
        {"ort-min-max": "MinMax", "ort-percentile": "Percentile", "ort-entropy": "Entropy"},
        ["Conv", "Gemm", "MatMul", "Gather"],
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer")
    parser.add_argument("source", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("samples", type=Path, help=".npz, with all the samples of each input")
    args = parser.parse_args()
    data = list(zip(*np.load(args.samples).values(), strict=True))
    PEERS[args.source.suffix][args.peer](args.source, args.out, data)


if __name__ == "__main__":
    main()
