"""Times Twite and its peers on the same files, after checking the outputs of each.

bench/run installs them first; run this file directly to use the environment that you are in.
Exits with 1 if Twite is wrong on a model or refuses it, or if a model cannot be checked.
"""

import argparse
import json
import os
import sys
from contextlib import ExitStack, closing
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import twite
from answers import Answers, ask_runtime
from engines import ENGINES, RUNTIMES, Twite
from machine import peak_rates, processor_name
from report import Result, Timing, markdown
from worker import EngineError, Worker, first_run, median_run_seconds

SUITE = [
    "mobilenet_v1_025_224_f32.tflite",
    "face_landmark_fp16.tflite",
    "deeplabv3_257_f32.tflite",
    "ultraface_rfb_320_f32.onnx",
    "fastestdet_f32.onnx",
    "mobilenet_v2_int8.tflite",
    "mobilenet_v2_uint8.tflite",
    "mlperf_kws_int8.tflite",
]


def measure(path: Path, answers: Answers, args: argparse.Namespace) -> Result:
    result = Result(path.name, answers.quantized)
    with ExitStack() as stack:
        workers = {}
        for engine in (e for e in ENGINES if path.suffix in e.suffixes):
            worker = stack.enter_context(closing(Worker(engine)))
            try:
                outputs, seconds = worker.call(first_run, path, answers.inputs, args.threads)
            except EngineError as error:
                result.timings[engine.name] = Timing("refused", str(error))
                continue
            reason = answers.objection(outputs)
            result.timings[engine.name] = Timing(
                "wrong" if reason else "right", reason or "", seconds
            )
            workers[engine.name] = worker
        if Twite.name in workers:
            result.multiply_adds = workers[Twite.name].call(Twite.multiply_adds)

        for _ in range(args.rounds):  # In turns, so that the machine's drift falls on all alike.
            for name, worker in list(workers.items()):
                try:
                    result.timings[name].rounds.append(
                        worker.call(median_run_seconds, args.seconds)
                    )
                except EngineError as error:
                    result.timings[name] = Timing("refused", str(error))
                    del workers[name]
    return result


def parse_arguments() -> argparse.Namespace:
    corpus = Path(os.environ["TWITE_CORPUS"]) if os.environ.get("TWITE_CORPUS") else None

    def model(name: str) -> Path:
        places = [Path(name), *([corpus / "models" / name] if corpus else [])]
        for path in (Path(f"{place}{suffix}") for place in places for suffix in ("", *RUNTIMES)):
            if path.is_file() and path.suffix in RUNTIMES:
                return path
        raise argparse.ArgumentTypeError(f"{name} is not a .tflite or .onnx file")

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=model, help="paths, or names in TWITE_CORPUS")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5, help="turns that each engine takes")
    parser.add_argument("--seconds", type=float, default=0.3, help="the length of a turn")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every figure here")
    parser.add_argument(
        "--inputs",
        type=Path,
        default=corpus and corpus / "inputs.json",
        metavar="FILE",
        help='JSON such as {"a.onnx": [{"shape": [1, 80], "range": [0, 1]}, {"value": 16000}]}',
    )
    args = parser.parse_args()
    if min(args.threads, args.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    if not args.models and not corpus:
        parser.error("name some models, or set TWITE_CORPUS for the standard suite")
    args.models = args.models or parser.parse_args(SUITE).models
    return args


def main() -> int:
    args = parse_arguments()
    peak = peak_rates(args.threads)
    results = []
    for path in args.models:
        print(f"{path.name}...", file=sys.stderr)
        runtime = RUNTIMES[path.suffix]
        try:
            with closing(Worker(runtime)) as worker:
                answers = worker.call(ask_runtime, path, args.inputs)
        except EngineError as error:
            print(f"error: {runtime.name} cannot run {path}: {error}", file=sys.stderr)
            continue
        results.append(measure(path, answers, args))

    processor = f"{processor_name()} ({twite.instruction_set()})"
    versions = {e.name: twite.__version__ if e is Twite else version(e.package) for e in ENGINES}
    print(f"{processor}, threads: {args.threads}.")
    print(f"Peak: {peak['f32'] / 1e9:.0f} GMAC/s in f32, {peak['int8'] / 1e9:.0f} in int8.")
    print(", ".join(f"{name} {number}" for name, number in versions.items()) + ".\n")
    print(markdown(results, peak))
    if args.json:
        models = [
            asdict(r) | {"speedup": r.speedup(), "share_of_limit": r.share_of_limit(peak)}
            for r in results
        ]
        setting = {"processor": processor, "threads": args.threads, "versions": versions}
        args.json.write_text(json.dumps(setting | {"peak": peak, "models": models}, indent=2))
    return int(sum(Twite.name in r.counted_seconds() for r in results) < len(args.models))


if __name__ == "__main__":
    sys.exit(main())
