"""Times Twite and its peers on the same files, after checking the outputs of each.

bench/run installs them first; run this file directly to use the environment that you are in.
Exits with 1 if Twite is wrong on a model or refuses it, or if a model cannot be checked.
"""

import argparse
import json
import os
import platform
import sys
import time
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path

import chart
import pages
import report
import twite
from engines import ENGINES, RUNTIMES, EngineError, OpenVino, Twite
from machine import fastest_cores, on_fastest_cores, peak_rates, processor_has, processor_name
from make_models import MAKERS, make_model
from measure import AVX2_ONLY, Turns, compare_speed, compare_starts, is_exact_under_avx2
from results import Study
from store import Model

ROOT = Path(__file__).resolve().parent.parent
SUITE = json.loads((ROOT / "bench/suite.json").read_text())
BF16_FEATURES = "avx512_bf16", "amx_bf16"


def measure(model: Model, study: Study, turns: Turns, everything: bool) -> None:
    result = compare_speed(model, study.threads, turns)
    study.speed.append(result)
    if not everything:
        return
    pair = Twite, OpenVino
    study.start.append(compare_starts(model, study.threads))
    if result.quantized:
        study.noise.append(compare_speed(model, study.threads, turns, noise=True))
    elif processor_has(*BF16_FEATURES):
        study.bf16.append(compare_speed(model, study.threads, turns, pair, precision="bf16"))
    elif processor_has("asimdhp"):
        study.f16.append(compare_speed(model, study.threads, turns, pair, precision="f16"))
    if study.avx2_is_native:
        study.avx2.append(replace(result, timings={e.name: result.timings[e.name] for e in pair}))
    elif processor_has("avx2"):
        study.avx2.append(compare_speed(model, study.threads, turns, pair, environment=AVX2_ONLY))
    if study.avx2 and result.quantized:
        study.exact[result.model] = is_exact_under_avx2(model, study.threads)


def describe_setting(studies: list[Study], turns: Turns) -> str:
    study, allowed = studies[0], os.sched_getaffinity(0)
    versions = (
        f"{e.name} {twite.__version__ if e is Twite else version(e.package)}" for e in ENGINES
    )
    rates = (
        f"{study.peak['f32'] / 1e9:.0f} GMAC/s in f32 and {study.peak['int8'] / 1e9:.0f} in int8"
    )
    lines = [
        f"{processor_name()}, {len(allowed)} logical cores, "
        f"`{twite.instruction_set()}` kernels. The peak on {study.title} is {rates}.",
        f"{', '.join(versions)}; Python {platform.python_version()}.",
        f"{len(study.speed)} models, {turns.rounds} rounds of {turns.seconds:g} s.",
    ]
    for each in studies:
        if len(cores := fastest_cores(each.threads, allowed)) < len(allowed):
            lines.append(f"On {each.title}, every engine is held to the fastest cores: {cores}.")
    if not processor_has(*BF16_FEATURES):
        lines.append("This processor lacks x86's bf16 instructions, so bf16 is not measured.")
    if study.avx2 and study.avx2_is_native:
        lines.append("It has nothing above AVX2, so the AVX2 row uses the latency tables' times.")
    return "\n".join(f"- {line}" for line in lines)


def parse_arguments() -> tuple[argparse.Namespace, list[Model]]:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", default=SUITE, help="paths, or names in the suite or TWITE_CORPUS")
    add("--threads", type=int, nargs="+", help="1 by default, and 1 2 with --report")
    add("--rounds", type=int, default=5, help="turns that each engine takes")
    add("--seconds", type=float, default=0.08, help="the length of a turn")
    add("--report", action="store_true", help="measure every target, and rewrite the docs' figures")
    add("--page", type=Path, default=ROOT / "docs/performance.md", help="that --report writes")
    add("--json", type=Path, metavar="FILE", help="also write every figure here")
    add("--inputs", type=Path, metavar="FILE", help="input recipes, as in bench/suite.json")
    add("--store", type=Path, default=ROOT / "build/bench", metavar="DIR", help="for what is made")
    args = parser.parse_args()
    args.threads = args.threads or ([1, 2] if args.report else [1])
    if args.page != parser.get_default("page") and not args.report:
        parser.error("--page needs --report")
    if min(*args.threads, args.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")

    corpus = Path(os.environ["TWITE_CORPUS"]) if os.environ.get("TWITE_CORPUS") else None
    recipes = json.loads((corpus / "inputs.json").read_text()) | SUITE if corpus else {}
    recipes |= json.loads(args.inputs.read_text()) if args.inputs else {}
    photos = corpus / "photos" if corpus else Path()

    def find(name: str) -> Path:
        for file in (name + suffix for suffix in ("", *RUNTIMES)):
            for path in Path(file), *([corpus / "models" / file] if corpus else []):
                if path.is_file() and path.suffix in RUNTIMES:
                    return path
            if corpus and file in MAKERS:
                make_model(made := Path(args.store, file), corpus)
                return made
        hint = "" if corpus else "; the suite needs TWITE_CORPUS"
        parser.error(f"{name} is not a .tflite or .onnx file{hint}")

    models = []
    for path in map(find, args.models):
        own = recipes.get(path.name, [])
        own = [r | {"photo": str(photos / r["photo"])} if "photo" in r else r for r in own]
        models.append(Model(path, own, args.store / ".cache"))
    return args, models


def main() -> int:
    args, models = parse_arguments()
    turns, began = Turns(args.rounds, args.seconds), time.monotonic()
    native = processor_has("avx2") and not processor_has("avx512f", "avx_vnni")
    studies = [Study(n, peak_rates(n), avx2_is_native=native) for n in args.threads]
    for model in models:
        print(f"{time.monotonic() - began:4.0f} s  {model.path.name}", file=sys.stderr)
        try:
            model.answers()
        except EngineError as error:
            print(f"error: its own runtime cannot run {model.path}: {error}", file=sys.stderr)
            continue
        for study in studies:
            with on_fastest_cores(study.threads):
                measure(model, study, turns, everything=args.report)

    parts = {
        "setting": describe_setting(studies, turns),
        "targets": report.target_table(studies),
        "details": report.details(studies),
    }
    print("\n\n".join(parts.values()))
    if args.json:
        figures = {"setting": parts["setting"], "studies": [asdict(study) for study in studies]}
        args.json.write_text(json.dumps(figures, indent=2))
    if args.report:
        picture = args.page.with_suffix(".svg")
        parts["targets"] += f"\n\n![The speed-up on each model]({picture.name})"
        pages.publish(args.page, parts)
        chart.draw(studies, picture)
    return int(not all(len(s.speed) == len(models) and s.twite_is_right() for s in studies))


if __name__ == "__main__":
    sys.exit(main())
