"""The comparisons: each runs some engines on one model, and checks what they answer."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from answers import Answers
from engines import ENGINES, RUNTIMES, Engine, EngineError, Job, Twite
from results import CACHED_TWITE, Result, Timing
from store import Model
from worker import Worker, first_run, median_run_seconds, run_once

AVX2_ONLY = {"TWITE_MAX_ISA": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}
STARTS = 3


@dataclass(frozen=True)
class Turns:
    rounds: int
    seconds: float


def _start(worker: Worker, job: Job, answers: Answers) -> Timing:
    outputs, seconds, peak_bytes = worker.call(first_run, job)
    error, objection = answers.check(outputs, job.precision, peer=worker.engine is not Twite)
    return Timing("wrong" if objection else "right", objection, error, seconds, peak_bytes)


def compare_speed(
    model: Model,
    threads: int,
    turns: Turns,
    engines: Sequence[type[Engine]] = ENGINES,
    *,
    precision: str = "f32",
    noise: bool = False,
    environment: Mapping[str, str] = {},
) -> Result:
    answers = model.answers(noise)
    result = Result(model.path.name, answers.quantized)
    with ExitStack() as stack:
        workers = {
            engine.name: stack.enter_context(closing(Worker(engine, environment)))
            for engine in engines
            if model.path.suffix in engine.suffixes
        }
        for name, worker in list(workers.items()):
            try:
                job = Job(model.path_for(worker.engine), answers.inputs, threads, precision)
                result.timings[name] = _start(worker, job, answers)
            except EngineError as error:
                result.timings[name] = Timing("refused", str(error))
                workers.pop(name).close()
        if Twite.name in workers:
            result.multiply_adds, result.arena_ratio = workers[Twite.name].call(Twite.plan)

        for _ in range(turns.rounds):  # In turns, so that the machine's drift falls on all alike.
            for name, worker in list(workers.items()):
                try:
                    median = worker.call(median_run_seconds, turns.seconds)
                    result.timings[name].rounds.append(median)
                except EngineError as error:
                    result.timings[name] = Timing("refused", str(error))
                    workers.pop(name).close()
    return result


def compare_starts(model: Model, threads: int) -> Result:
    """A round is the time to load and run once, in a new process that has done its imports."""
    answers, runtime = model.answers(), RUNTIMES[model.path.suffix]
    result = Result(model.path.name, answers.quantized)
    job = Job(model.path, answers.inputs, threads)
    with tempfile.TemporaryDirectory(dir=model.store) as cache:
        entrants: dict[str, tuple[type[Engine], Job]] = {
            Twite.name: (Twite, job),
            CACHED_TWITE: (Twite, replace(job, cache=Path(cache))),
            runtime.name: (runtime, job),
        }
        for name in [CACHED_TWITE, *list(entrants) * STARTS]:  # The first fills the cache.
            earlier = result.timings.get(name, Timing())
            if earlier.status == "right":
                engine, job = entrants[name]
                try:
                    with closing(Worker(engine)) as worker:
                        timing = _start(worker, job, answers)
                    timing.rounds = [*earlier.rounds, timing.first_run_seconds]
                except EngineError as error:
                    timing = Timing("refused", str(error))
                result.timings[name] = timing
    return result


def is_exact_under_avx2(model: Model, threads: int) -> bool:
    """Whether Twite's integer outputs are its scalar kernels' bytes, and its float ones close."""
    inputs, outputs = model.answers().inputs, []
    for environment in AVX2_ONLY, {"TWITE_MAX_ISA": "scalar"}:
        try:
            with closing(Worker(Twite, environment)) as worker:
                outputs.append(worker.call(run_once, Job(model.path, inputs, threads)))
        except EngineError:
            return False
    return all(
        np.allclose(a, b, 1e-4, 1e-4) if a.dtype.kind == "f" else np.array_equal(a, b)
        for a, b in zip(*outputs, strict=True)
    )
