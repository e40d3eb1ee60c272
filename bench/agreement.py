"""Checks that an OpenCL device gives the CPU back end's outputs, and says what falls back.

Integer outputs must be the same bytes, and float ones within a relative L2 error of 1e-4. A PATH
is a model or a folder that is searched for them. A model gets the input_N.npy files beside it, or
else a photo or seeded noise, by the recipes in the inputs.json of TWITE_CORPUS.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from answers import Recipe, distance, make_input
from engines import Arrays

TOLERANCE = 1e-4
SUFFIXES = ".tflite", ".onnx", ".circle"


class RefusedError(Exception):
    pass


def disagreement(got: Arrays, right: Arrays) -> str:
    """Empty if there is none."""
    for index, (y, z) in enumerate(zip(got, right, strict=True)):
        if (y.shape, y.dtype) != (z.shape, z.dtype):
            return f"output {index} is {y.dtype}{y.shape}, not {z.dtype}{z.shape}"
        exact = ~np.isfinite(z) if z.dtype.kind == "f" else np.full(z.shape, True)
        if not np.array_equal(y[exact], z[exact], equal_nan=True):
            return f"output {index} differs in {np.sum((y != z) & exact)} of {z.size} elements"
        error = distance(y[~exact].astype(float), z[~exact].astype(float))
        if not error <= TOLERANCE:
            return f"output {index} has a relative error of {error:.2g}"
    return ""


@dataclass
class Checker:
    program: Path
    device_flags: list[str]
    corpus: Path | None

    def call(self, *arguments: object) -> str:
        done = subprocess.run([self.program, *map(str, arguments)], capture_output=True, text=True)
        if done.returncode != 0:
            raise RefusedError(done.stderr.strip() or f"exit status {done.returncode}")
        return done.stdout

    def inputs(self, model: Path) -> Arrays:
        described = json.loads(self.call("inspect", model, "--json"))["inputs"]
        if (model.parent / "input_0.npy").exists():
            return [np.load(model.parent / f"input_{i}.npy") for i in range(len(described))]
        recipes: list[Recipe] = []
        if self.corpus:
            recipes = json.loads((self.corpus / "inputs.json").read_text()).get(model.name, [])
        inputs = []
        for x, recipe in zip(described, recipes + [{}] * len(described), strict=False):
            shape = recipe.get("shape", x["default_shape"])
            if self.corpus and len(shape) == 4 and 3 in shape[1::2] and min(shape[1:]) > 2:
                recipe = recipe | {"photo": self.corpus / "photos/grace_hopper.jpg"}
            inputs.append(make_input(shape, np.dtype(x["dtype"]), recipe))
        return inputs

    def run(self, model: Path, inputs: Arrays, *flags: str, threads: int = 1) -> Arrays:
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, f"input_{i}.npy") for i in range(len(inputs))]
            for file, x in zip(files, inputs, strict=True):
                np.save(file, x)
            options = "-o", folder, "--json", f"--threads={threads}", *flags
            report = self.call("run", model, *files, *options)
            return [np.load(output["file"]) for output in json.loads(report)["outputs"]]

    def check(self, model: Path) -> tuple[str, str]:
        """A verdict, and its reason."""
        try:
            inputs = self.inputs(model)
            right = self.run(model, inputs, "--backend=cpu")
        except RefusedError as error:
            return "skipped", f"the CPU refuses it: {error}"
        flags = "--backend=opencl", *self.device_flags
        try:
            verdict, got = ("strict", ""), self.run(model, inputs, *flags, "--strict")
        except RefusedError as fallback:
            try:
                verdict, got = ("split", str(fallback)), self.run(model, inputs, *flags)
            except RefusedError as error:
                return "failed", str(error)
        return ("failed", why) if (why := disagreement(got, right)) else verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("twite", type=Path, help="the twite command")
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH")
    parser.add_argument("--device", help="as for the twite command")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="models at a time")
    args = parser.parse_args()
    corpus = os.environ.get("TWITE_CORPUS")
    flags = [f"--device={args.device}"] if args.device else []
    checker = Checker(args.twite.absolute(), flags, Path(corpus) if corpus else None)

    files = (file for path in args.paths for file in (path, *sorted(path.rglob("*"))))
    models = [file for file in files if file.suffix in SUFFIXES]
    counts: Counter[str] = Counter()
    with ThreadPoolExecutor(args.jobs) as pool:
        for model, (verdict, reason) in zip(models, pool.map(checker.check, models), strict=True):
            counts[verdict] += 1
            name = model.parent.name if model.stem == "model" else model.name
            print(f"{verdict:8}{name:48}{reason}".rstrip(), flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    return 1 if counts["failed"] or not counts["strict"] + counts["split"] else 0


if __name__ == "__main__":
    sys.exit(main())
