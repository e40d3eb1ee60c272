"""Compares the int8 error of Twite's quantizer with ONNX Runtime's and ai-edge-quantizer's.

All get the same calibration samples. Each file then runs in its own format's runtime on other
samples, and is compared with the float file in that runtime. The peers' files are kept in FOLDER.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import twite
from make_models import make_model
from quantize_cases import CASES, Samples
from quantize_peers import PEERS

Results = list[NDArray[np.float64]]  # Each output, for all the samples.


def run(path: Path, samples: Samples) -> Results:
    if path.suffix == ".onnx":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        # Its fused int8 kernels saturate without VNNI, which would measure the processor.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        session = onnxruntime.InferenceSession(path, options)
        names = [tensor.name for tensor in session.get_inputs()]
        runs = [session.run(None, dict(zip(names, sample, strict=True))) for sample in samples]
    else:
        from ai_edge_litert.interpreter import Interpreter

        interpreter = Interpreter(str(path), num_threads=1)
        interpreter.allocate_tensors()
        runs = []
        for sample in samples:
            for tensor, x in zip(interpreter.get_input_details(), sample, strict=True):
                interpreter.set_tensor(tensor["index"], to_stored(x, tensor))
            interpreter.invoke()
            outputs = interpreter.get_output_details()
            runs.append([to_real(interpreter.get_tensor(t["index"]), t) for t in outputs])
    return [np.array(output, np.float64) for output in zip(*runs, strict=True)]


def to_stored(x: NDArray[Any], tensor: dict[str, Any]) -> NDArray[Any]:
    scale, zero_point = tensor["quantization"]
    return np.clip(np.rint(x / scale) + zero_point, -128, 127).astype(np.int8) if scale else x


def to_real(x: NDArray[Any], tensor: dict[str, Any]) -> NDArray[Any]:
    scale, zero_point = tensor["quantization"]
    return (x.astype(np.float64) - zero_point) * scale if scale else x


def float_share(path: Path, samples: Samples) -> float:
    """Of the file's multiply-adds, as Twite's planner counts them."""
    steps = twite.Session(path, threads=1).plan([x.shape for x in samples[0]]).steps
    in_float = sum(step.multiply_adds for step in steps if step.factors.startswith("f"))
    return in_float / sum(step.multiply_adds for step in steps)


def print_row(labels: list[str], path: Path, test: Samples, expected: Results) -> float:
    """Returns the largest error of an output."""
    pairs = zip(run(path, test), expected, strict=True)
    errors = [float(np.linalg.norm(a - b) / np.linalg.norm(b)) for a, b in pairs]
    cells = [
        ", ".join(f"{error:.2%}" for error in errors),
        f"{path.stat().st_size / 1e3:,.0f} kB",
        f"{float_share(path, test):.0%}",
    ]
    print("|", " | ".join(labels + cells), "|", flush=True)
    return max(errors)


def compare(name: str, args: argparse.Namespace, corpus: Path) -> None:
    source = corpus / "models" / CASES[name].file
    if not source.exists():
        source = args.folder / source.name
        make_model(source, corpus)
    calibration, test = CASES[name].samples(corpus)
    data = args.folder / f"{name}.npz"
    np.savez(data, *(np.stack(arrays) for arrays in zip(*calibration, strict=True)))

    for suffix in args.formats or [source.suffix]:
        floats = source
        if suffix != source.suffix:
            floats = args.folder / f"{name}.float{suffix}"
            twite.convert(source, floats, shapes=shapes_of(source, test))
        expected = run(floats, test)

        for peer in PEERS[suffix] if args.peers else ():
            path = args.folder / f"{name}.{peer}{suffix}"
            if not path.exists():
                python = args.ai_edge_python if suffix == ".tflite" else sys.executable
                script = Path(__file__).with_name("quantize_peers.py")
                if subprocess.run([python, script, peer, floats, path, data], stdout=2).returncode:
                    print(f"| {name} | {suffix} | {peer} | failed | | |")
                    continue
            print_row([name, suffix, peer], path, test, expected)

        for budget in args.max_error or [None]:
            path = args.folder / f"{name}.twite{suffix}"
            try:
                report = twite.quantize(source, path, calibration, test_data=test, max_error=budget)
            except twite.MaxErrorExceeded as error:
                print(f"| {name} | {suffix} | twite, {budget:.2%} | not met: {error} | | |")
                continue
            label = "twite"
            if budget:
                kept = sum(layer.kept_float for layer in report.layers)
                label += f", {budget:.2%}: {kept} of {len(report.layers)} layers in float"
            print_row([name, suffix, label], path, test, expected)


def shapes_of(path: Path, samples: Samples) -> dict[str, tuple[int, ...]]:
    inputs = twite.Session(path).inputs
    return {tensor.name: x.shape for tensor, x in zip(inputs, samples[0], strict=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES, metavar="MODEL")
    parser.add_argument("--formats", nargs="+", choices=PEERS, help="by default, the source's")
    parser.add_argument("--max-error", nargs="+", type=float, help="budgets for Twite")
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    parser.add_argument("--ai-edge-python", default=sys.executable, help="has ai-edge-quantizer")
    args = parser.parse_args()
    if not (corpus := os.environ.get("TWITE_CORPUS")):
        parser.error("set TWITE_CORPUS, for its models and photos")
    args.folder.mkdir(parents=True, exist_ok=True)
    print("| Model | Format | Quantizer | Error | Size | Multiply-adds in float |")
    print("|---|---|---|---|---|---|")
    for name in args.only:
        compare(name, args, Path(corpus))


if __name__ == "__main__":
    main()
