"""Keeps an engine in a process of its own, since engines share neither libraries nor cores well."""

import multiprocessing
import os
import signal
import statistics
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from engines import Arrays, Engine

T = TypeVar("T")
PATIENCE_SECONDS = 600


class EngineError(Exception):
    """An engine refused a model, crashed or hung."""


class Worker:
    """Its process is stopped between calls, so that its idle threads cannot spin."""

    def __init__(self, engine: type[Engine]) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(engine, theirs))
        self._process.start()
        theirs.close()

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Returns function(engine, *arguments), computed in the engine's process."""
        assert self._process.pid
        os.kill(self._process.pid, signal.SIGCONT)
        try:
            self._connection.send((function, arguments))
            if not self._connection.poll(PATIENCE_SECONDS):
                raise EngineError(f"no answer in {PATIENCE_SECONDS} s")
            reply: T | EngineError = self._connection.recv()
        except (EOFError, ConnectionError):
            raise EngineError("its process ended") from None
        os.kill(self._process.pid, signal.SIGSTOP)
        if isinstance(reply, EngineError):
            raise reply
        return reply

    def close(self) -> None:
        self._process.kill()
        self._process.join()


def _serve(engine_type: type[Engine], connection: Connection) -> None:
    engine = None
    with open(os.devnull, "w") as null:  # Engines chatter on both streams.
        os.dup2(null.fileno(), 1)
        os.dup2(null.fileno(), 2)
    while True:
        function, arguments = connection.recv()
        try:
            engine = engine or engine_type()
            connection.send(function(engine, *arguments))
        except Exception as error:
            connection.send(EngineError(" ".join(str(error).split())))


def first_run(engine: Engine, path: Path, inputs: Arrays, threads: int) -> tuple[Arrays, float]:
    """The outputs, and the seconds that loading and running once took."""
    start = time.perf_counter()
    engine.load(path, inputs, threads)
    engine.run()
    seconds = time.perf_counter() - start
    return engine.outputs(), seconds


def median_run_seconds(engine: Engine, seconds: float) -> float:
    engine.run()  # Warms the caches, which the previous engine has used.
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or len(times) < 3:
        engine.run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
