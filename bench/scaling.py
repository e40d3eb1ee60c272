"""Measures how load time and memory grow with a model, on chains of 2,000 and 20,000 nodes."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

SIZES = 2_000, 20_000
SHAPE = [1, 8, 4, 4]

# Node i reads t{i}, or the input t0, or the weights w{i}. Each gives (operator, operands).
CHAINS: dict[str, Callable[[int], tuple[str, list[str]]]] = {
    "element-wise": lambda i: ("Add", [f"t{i}", f"b{i}"]) if i % 2 else ("Tanh", [f"t{i}"]),
    "convolutions": lambda i: ("Relu", [f"t{i}"]) if i % 2 else ("Conv", [f"t{i}", f"w{i}"]),
    "one input to all": lambda i: ("Add", [f"t{i}", "t0"]) if i % 2 else ("Softmax", [f"t{i}"]),
    "transposes": lambda i: ("Transpose" if i % 2 else "Sin", [f"t{i}"]),
}


def chain(kind: str, length: int) -> bytes:
    random = np.random.default_rng(0)
    nodes: list[NodeProto] = []
    weights = []
    for i in range(length):
        op, operands = CHAINS[kind](i)
        nodes.append(helper.make_node(op, operands, [f"t{i + 1}"], f"n{i}"))
        if shape := {"w": (8, 8, 1, 1), "b": (8, 1, 1)}.get(operands[-1][0]):
            values = random.uniform(-0.3, 0.3, shape).astype(np.float32)
            weights.append(numpy_helper.from_array(values, operands[-1]))
    ends = ([helper.make_tensor_value_info(f"t{i}", TensorProto.FLOAT, SHAPE)] for i in (0, length))
    graph = helper.make_graph(nodes, kind, next(ends), next(ends), weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    return bytes(model.SerializeToString())


def measure(command: Path, model: Path) -> tuple[float, int]:
    arguments: list[str | Path] = [command, "bench", model, "--threads=1", "--runs=1", "--json"]
    reports = [json.loads(subprocess.check_output(arguments)) for _ in range(3)]
    return min(r["load_ms"] for r in reports), reports[0]["peak_resident_bytes"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=Path, help="the twite command")
    command = parser.parse_args().command
    print("| Chain | Load, 2,000 | 20,000 | Peak memory, 2,000 | 20,000 |\n|---|---|---|---|---|")
    for kind in CHAINS:
        with tempfile.NamedTemporaryFile() as file:
            figures = []
            for size in SIZES:
                Path(file.name).write_bytes(chain(kind, size))
                figures.append(measure(command, Path(file.name)))
        cells = [f"{time:.0f} ms" for time, _ in figures]
        cells += [f"{size / 1e6:.0f} MB" for _, size in figures]
        print("|", " | ".join([kind, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
