"""Keeps an engine in a process of its own, since engines share neither libraries nor cores well.

That process runs this file, and so imports nothing that would hide a part of the engine's memory.
"""

import os
import pickle
import re
import select
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from engines import Arrays, Engine, EngineError, Job

T = TypeVar("T")
PATIENCE_SECONDS = 600
# NumPy's own threads would spin for a while after it is imported.
_ENVIRONMENT = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
_bytes_before_import = 0


class Worker:
    """Its process is stopped between calls, so that its idle threads cannot spin."""

    def __init__(self, engine: type[Engine], environment: Mapping[str, str] = {}) -> None:
        self.engine = engine
        self._process = subprocess.Popen(
            [sys.executable, "-c", "import worker; worker.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, **_ENVIRONMENT, **environment},
        )

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Returns function(engine, *arguments), computed in the engine's process."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        self._process.send_signal(signal.SIGCONT)
        try:
            pickle.dump((self.engine, function, arguments), requests, protocol=5)
            requests.flush()
            if not select.select([replies], [], [], PATIENCE_SECONDS)[0]:
                raise EngineError(f"no answer in {PATIENCE_SECONDS} s")
            reply: T | EngineError = pickle.load(replies)
        except (EOFError, BrokenPipeError):
            raise EngineError("its process crashed") from None
        self._process.send_signal(signal.SIGSTOP)
        if isinstance(reply, EngineError):
            raise reply
        return reply

    def close(self) -> None:
        self._process.kill()
        self._process.wait()


def serve() -> None:
    global _bytes_before_import
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Engines chatter on both streams.
    engine = None
    while True:
        engine_type, function, arguments = pickle.load(sys.stdin.buffer)
        try:
            if not engine:
                _bytes_before_import = _memory("VmRSS")
                engine = engine_type()
            reply = function(engine, *arguments)
        except Exception as error:
            reply = EngineError(" ".join(str(error).split()))
        pickle.dump(reply, replies)
        replies.flush()


def _memory(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", status)[0])


def run_once(engine: Engine, job: Job) -> Arrays:
    engine.load(job)
    engine.run()
    return engine.outputs()


def first_run(engine: Engine, job: Job) -> tuple[Arrays, float, int]:
    """The outputs, the seconds to load and run once, and the peak bytes since before the import."""
    start = time.perf_counter()
    engine.load(job)
    engine.run()
    seconds = time.perf_counter() - start
    engine.run()  # What is checked must be what is timed: a run that follows another.
    peak = _memory("VmHWM") - _bytes_before_import
    return engine.outputs(), seconds, peak


def median_run_seconds(engine: Engine, seconds: float) -> float:
    engine.run()  # Warms the caches, which the previous engine has used.
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or len(times) < 3:
        engine.run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
