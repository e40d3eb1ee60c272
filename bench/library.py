"""Times single operators of the library beside a plain copy, NumPy and PyTorch.

On OpenCL it needs one NVIDIA card, and PyTorch built for CUDA. docs/library-performance.md has the
method. The exit status is 1 if an output of Twite's is wrong.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from answers import distance
from library_cases import (
    MULTIPLICATIONS,
    Array,
    Element,
    Multiplication,
    Product,
    plain,
    products,
    random,
)
from library_peers import Peers, answer
from machine import processor_name
from pages import rewrite, table
from report import number, speed_up

PAGE = Path(__file__).parents[1] / "docs/library-performance.md"
TOLERANCES = {"float32": 1e-5, "float16": 1e-3}  # Relative L2. Mul must be exact.
TARGET = 0.85  # Of a copy's bandwidth.


@dataclass
class Operand:
    data: Array  # It is repeated to fill the shape.
    shape: tuple[int, ...]
    element: Element
    is_constant: bool = False


@dataclass
class Bench:
    twite: "subprocess.Popen[str]"  # Of micro/operator_bench.cpp.
    folder: Path
    peers: Peers
    size: int  # The bytes of a multiplication's result.
    all_right: bool = True

    def time(self, name: str, settings: dict[str, Any], *operands: Operand) -> float:
        inputs = []
        for index, x in enumerate(operands):
            x.data.tofile(file := self.folder / str(index))
            inputs.append({k: v for k, v in vars(x).items() if k != "data"} | {"file": str(file)})
        request = {"operator": name, "settings": settings, "inputs": inputs}
        timing = {"burst": self.peers.burst, "seconds": self.peers.seconds}
        line = json.dumps(request | timing | {"output": str(self.folder / "output")})
        assert self.twite.stdin and self.twite.stdout
        print(line, file=self.twite.stdin, flush=True)
        return float(self.twite.stdout.readline() or sys.exit(f"Twite failed on {line}"))

    def marked(self, figure: float, right: Array, repeats: int, tolerance: float) -> str:
        got = np.fromfile(self.folder / "output", right.dtype).reshape(repeats, *right.shape)
        error = distance(got[0].astype(np.float64), right.astype(np.float64))
        is_right = error <= tolerance and bool((got.view(np.uint8) == got[0].view(np.uint8)).all())
        self.all_right &= is_right
        return number(figure) if is_right else f"wrong ({number(figure)})"

    def multiplication(self, case: Multiplication) -> tuple[float, list[str]]:
        """Twite's bytes per second, and its row without the share of a copy."""
        rng, dtype = np.random.default_rng(0), case.operand["dtype"]
        a = random(rng, dtype, case.block)
        b = random(rng, dtype, case.block[-1:] if case.broadcasts else case.block)
        right = case.answer(a, b)
        repeats = self.size // right.nbytes | 1
        shape = repeats, *case.block
        second = Operand(b, b.shape if case.broadcasts else shape, case.operand)
        moved = (a.size * repeats + math.prod(second.shape)) * a.itemsize + right.nbytes * repeats
        ours = self.time(case.operator, case.settings, Operand(a, shape, case.operand), second)
        tolerance = 0 if case.operator == "mul" else TOLERANCES[dtype]
        row = [case.name, self.marked(moved / ours / 1e9, right, repeats, tolerance)]
        for peer in [self.peers.pytorch] + [self.peers.numpy] * (not self.peers.on_gpu):
            theirs = peer(case, a, b, repeats)
            row += [number(moved / theirs / 1e9), speed_up(theirs / ours)] if theirs else ["", ""]
        return moved / ours, row

    def multiplications(self) -> str:
        rate, results = 0.0, []
        for index, case in enumerate(MULTIPLICATIONS):
            if index % 3 == 0:  # A shared machine's bandwidth drifts, so the copy gets its best.
                rate = max(rate, 2 * self.size / self.peers.copy(self.size))
            results.append(self.multiplication(case))
        for ours, row in results:
            row.insert(
                2, f"{ours / rate:.0%}" if ours >= TARGET * rate else f"**{ours / rate:.0%}**"
            )
        header = ["Multiplication", "Twite", "Of a copy", "PyTorch", "Speed-up"]
        header += ["NumPy", "Speed-up"] * (not self.peers.on_gpu)
        rows = [row for _, row in results]
        return f"A copy moves {number(rate / 1e9)} GB/s.\n\n{table(header, rows)}"

    def product(self, case: Product, dtype: str) -> list[str]:
        rng = np.random.default_rng(0)
        x, weights = random(rng, dtype, case.input), random(rng, dtype, case.weights)
        settings = {} if case.is_dense else {"padding": "same_upper", "groups": case.groups}
        ours = self.time(
            "dense" if case.is_dense else "conv",
            settings,
            Operand(x, x.shape, plain(dtype)),
            Operand(weights, weights.shape, plain(dtype), is_constant=True),
        )
        right = np.ascontiguousarray(answer(case, x, weights), dtype)
        theirs = self.peers.pytorch_product(case, x, weights)
        figure = self.marked(ours * 1e3, right, 1, TOLERANCES[dtype])
        return [case.name, dtype, figure, number(theirs * 1e3), speed_up(theirs / ours)]

    def products(self) -> str:
        dtypes = ["float32", "float16"] if self.peers.on_gpu else ["float32"]
        rows = [self.product(case, t) for t in dtypes for case in products(self.peers.on_gpu)]
        return table(["Product", "Type", "Twite, ms", "PyTorch, ms", "Speed-up"], rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the build's bench/micro/operator_bench")
    parser.add_argument("backend", choices=["cpu", "opencl"])
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--seconds", type=float, default=0.2, help="the time for each figure")
    parser.add_argument("--update-docs", action="store_true", help=f"rewrite {PAGE.name}'s tables")
    args = parser.parse_args()

    on_gpu = args.backend == "opencl"
    peers = Peers(on_gpu, args.threads, burst=20 if on_gpu else 1, seconds=args.seconds)
    machine = f"{processor_name()}, {args.threads} threads; " * (not on_gpu) + peers.versions()
    command = [args.program.absolute(), args.backend, str(args.threads)]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as twite,
    ):
        bench = Bench(twite, Path(folder), peers, size=2**28 if on_gpu else 2**27)
        tables: dict[str, str] = {}
        for name, measure in ("mul", bench.multiplications), ("products", bench.products):
            text = f"{machine}. " * (not tables) + measure()
            tables[f"{args.backend} {name}"] = text
            print(text, end="\n\n", flush=True)
    if args.update_docs:
        rewrite(PAGE, tables)
    return 0 if bench.all_right else 1


if __name__ == "__main__":
    sys.exit(main())
