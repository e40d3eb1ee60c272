"""Times Twite's OpenCL back end beside PyTorch with cuDNN, on one NVIDIA card.

It needs PyTorch built for CUDA, torchvision, onnx and Pillow, and TWITE_CORPUS for its photos.
docs/gpu-performance.md has the method. The exit status is 1 if an output of Twite's is wrong.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from answers import distance
from gpu_results import MODELS, PYTORCH, TARGETS, Cell, Latency, parts
from machine import processor_name
from make_models import Photos, export_torchvision, read_photos
from pages import rewrite

PAGE = Path(__file__).parents[1] / "docs/gpu-performance.md"
DEFAULT, TUNED, PLAIN = SETTINGS = "Default", "Tuned", "Plain"


@dataclass
class Twite:
    """The command, on the models and inputs in `folder`."""

    program: Path
    folder: Path
    tune_seconds: float

    def call(self, verb: str, cell: Cell, setting: str, *flags: object, **env: str) -> Any:
        files = self.folder / f"{cell.model}.onnx", self.folder / f"{cell.batch}.npy"
        command = [self.program, verb, *files, "--json", "--backend=opencl", "--strict", *flags]
        command += [f"--precision={cell.precision}", f"--shape=input={cell.batch},3,224,224"]
        command += [f"--tune={self.tune_seconds}"] * (setting == TUNED)
        env |= {"TWITE_OPENCL_FEATURES": "none"} if setting == PLAIN else {}
        return json.loads(subprocess.check_output(list(map(str, command)), env=os.environ | env))

    def error(self, cell: Cell, setting: str, right: NDArray[Any], *flags: object) -> float:
        with tempfile.TemporaryDirectory() as out:
            self.call("run", cell, setting, "-o", out, *flags)
            return distance(np.load(Path(out, "0.npy")), right)

    def measure(self, cell: Cell, setting: str, right: NDArray[Any], runs: int) -> Latency:
        cache = "--cache", self.folder / "caches" / cell.name / setting  # So both get one tuning.
        report = self.call("bench", cell, setting, "--runs", runs, *cache)
        error = self.error(cell, setting, right, *cache)
        return Latency(report["device_latency_ms"]["p50"], report["latency_ms"]["p50"], error)

    def starts(self) -> dict[str, float]:
        """Milliseconds from the driver's context to MobileNetV2's first result."""

        def start(ours: str, drivers: str) -> float:
            flags = "--runs", 1, "--cache", self.folder / ours
            cell, path = Cell("mobilenet_v2", "f32", 1), str(self.folder / drivers)
            report = self.call("bench", cell, DEFAULT, *flags, CUDA_CACHE_PATH=path)
            return float(report["first_result_ms"])

        return {
            "None": start("ours", "drivers"),
            "The driver's": start("ours-empty", "drivers"),
            "Twite's": start("ours", "drivers-empty"),
            "Both": statistics.median(start("ours", "drivers") for _ in range(5)),
        }


def make_batch(photos: Photos, size: int) -> NDArray[np.float32]:
    """Channels first. Noise makes every picture differ."""
    pictures = np.resize(photos, (size, *photos.shape[1:])).transpose(0, 3, 1, 2)
    noise = np.random.default_rng(0).normal(0, 0.05, pictures.shape)
    return np.ascontiguousarray(pictures + noise, np.float32)


def measure(twite: Twite, photos: Photos, pictures: int) -> tuple[dict[str, str], bool]:
    import gpu_pytorch

    cells = [Cell(model, *case) for model, case in product(MODELS, TARGETS)]
    models = {m: export_torchvision(m, twite.folder / f"{m}.onnx", photos) for m in MODELS}
    inputs = {cell.batch: make_batch(photos, cell.batch) for cell in cells}
    for batch, x in inputs.items():
        np.save(twite.folder / f"{batch}.npy", x)
    answers = {(m, b): gpu_pytorch.answer(models[m], inputs[b]) for m, b in product(models, inputs)}

    # Fills the driver's cache on all cores, so that the tuner's time goes into timing.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda job: twite.call("run", *job), product(cells, SETTINGS)))

    for cell in cells:
        right, runs = answers[cell.model, cell.batch], max(pictures // cell.batch, 5)
        theirs = gpu_pytorch.measure(
            models[cell.model], inputs[cell.batch], right, cell.precision, runs
        )
        cell.latencies = {PYTORCH: theirs}
        cell.latencies |= {s: twite.measure(cell, s, right, runs) for s in SETTINGS}
        print(cell, file=sys.stderr)

    device = twite.call("bench", cells[0], DEFAULT, "--runs", 1)["device"]
    machine = (
        f"{device['name']}, driver {device['driver']}; {processor_name()}; "
        f"{gpu_pytorch.versions()}."
    )
    all_right = all(cell.is_right(setting) for cell, setting in product(cells, SETTINGS))
    return parts(machine, cells, twite.starts()), all_right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("twite", type=Path, help="the twite command")
    parser.add_argument(
        "--pictures", type=int, default=1000, help="how many are timed for a figure"
    )
    parser.add_argument("--tune", type=float, default=60, help="the tuner's seconds for a model")
    parser.add_argument("--update-docs", action="store_true", help=f"rewrite {PAGE.name}'s tables")
    args = parser.parse_args()
    if not (corpus := os.environ.get("TWITE_CORPUS")):
        parser.error("set TWITE_CORPUS, for its photos")

    with tempfile.TemporaryDirectory() as folder:
        twite = Twite(args.twite.absolute(), Path(folder), args.tune)
        tables, all_right = measure(twite, read_photos(Path(corpus)), args.pictures)
    print("\n\n".join(f"## {name}\n\n{text}" for name, text in tables.items()))
    if args.update_docs:
        rewrite(PAGE, tables)
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
