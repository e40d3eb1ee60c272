"""Loads and runs a model."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any
from weakref import WeakSet

from numpy.typing import NDArray

from twite import _core
from twite._devices import Device
from twite._info import CacheInfo, Plan, TensorInfo, to_plan, to_tensor_info
from twite._options import as_count, as_names, as_shape, as_sizes, session_options

Inputs = list[Any] | tuple[Any, ...] | dict[str, Any]
Source = str | os.PathLike[str] | bytes | bytearray | memoryview


class Session:
    """A model that is ready to run. Threads that share a session take turns; see `clone`.

    A pickle holds the model's absolute path, or its bytes, and the options. Like a clone, it starts
    from cleared state.

    Args:
        model: The path of a model file or an nnpackage, or the contents of the file or zip.
        backend: "cpu", "opencl", "reference" or "auto".
        threads: By default, the big cores that the process may use.
        precision: The lowest that float operators may use: "f32", "bf16" or "f16".
        shapes: Shapes, by input name, that replace the declared ones.
        signature: The entry point, in a file that has several; by default, its first graph.
        disabled_rules: The names of rewrite rules or passes to leave out, or "all".
        cache: A folder, made if need be, that keeps graphs and packed weights for the next load.
        memory_limit: The most bytes for weights, activations and scratch memory, with those of
            its clones. By default, the machine's memory.
        device: A position in `devices()`, or a part of a name. By default, the first.
        strict: Whether it is an error if a layer falls back from the device to the CPU.
        pins: Back ends by layer name or operator, where * is any text. The last match counts.
        tune_seconds: How long each plan may spend timing other tiles on the device.
    """

    def __init__(
        self,
        model: Source,
        backend: str = "cpu",
        threads: int | None = None,
        precision: str = "f32",
        *,
        shapes: Mapping[str, Sequence[int]] | None = None,
        signature: str | None = None,
        disabled_rules: str | Iterable[str] = (),
        cache: str | os.PathLike[str] | None = None,
        memory_limit: int | None = None,
        device: int | str | None = None,
        strict: bool = False,
        pins: Mapping[str, str] | None = None,
        tune_seconds: float = 0,
    ) -> None:
        source = bytes(model) if isinstance(model, bytes | bytearray | memoryview) else model
        loading: dict[str, Any] = {"shapes": as_sizes(shapes), "signature": signature}
        running: dict[str, Any] = {
            "backend": backend,
            "threads": threads,
            "precision": precision,
            "disabled_rules": as_names(disabled_rules),
            "cache": cache and os.path.abspath(cache),
            "memory_limit": memory_limit,
            "device": device,
            "strict": strict,
            "pins": dict(pins or {}),
            "tune_seconds": tune_seconds,
        }
        loaded = load(source, **loading, memory_limit=memory_limit)
        self._native = _core.Session(loaded, session_options(**running))
        lasting = source if isinstance(source, bytes) else os.path.abspath(os.fsdecode(source))
        self._arguments = {"model": lasting, **loading, **running}
        _sessions.add(self)

    # A pickle names only the class and the constructor's arguments, so later releases can read it.
    __module__ = "twite"

    def __getstate__(self) -> dict[str, Any]:
        return self._arguments

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        Session.__init__(self, **arguments)

    @cached_property
    def _native(self) -> _core.Session:
        """Reached only after `_abandon_running_sessions`."""
        self.__setstate__(self._arguments)
        return self._native

    @cached_property
    def inputs(self) -> list[TensorInfo]:
        """The model's inputs, in its order."""
        return [to_tensor_info(fields) for fields in self._native.inputs()]

    @cached_property
    def outputs(self) -> list[TensorInfo]:
        """The model's outputs, in its order."""
        return [to_tensor_info(fields) for fields in self._native.outputs()]

    @property
    def threads(self) -> int:
        """The number of threads that a run may use."""
        return self._native.threads()

    @property
    def device(self) -> Device | None:
        """The OpenCL device that this session may use."""
        fields = self._native.device()
        return Device(**fields) if fields else None

    @property
    def cache_info(self) -> CacheInfo:
        """What this session and its clones have had from the cache so far."""
        return CacheInfo(*self._native.cache_info())

    def run(self, inputs: Inputs) -> list[NDArray[Any]]:
        """Runs the model on arrays, in its order or by name or alias, and returns new arrays.

        Each array must have its input's dtype: nothing is cast.
        """
        return self._native.run(inputs)

    def cancel(self) -> None:
        """From another thread: the run in progress, if there is one, raises `Cancelled`."""
        self._native.cancel()

    def reset(self) -> None:
        """Clears recurrent state."""
        self._native.reset()

    def clone(self) -> "Session":
        """A session for another thread. It shares the weights, and starts from cleared state."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), _native=self._native.clone())
        _sessions.add(other)
        return other

    def plan(self, shapes: Iterable[Sequence[int]] = ()) -> Plan:
        """The plan for these input shapes, in the model's order; by default, for its own."""
        return to_plan(self._native.plan([as_shape(shape) for shape in shapes]))

    def profile(
        self, inputs: Inputs, runs: int = 20, *, html: str | os.PathLike[str] | None = None
    ) -> Plan:
        """The steps that these inputs take, each with its median time over `runs`.

        With `html`, it also writes a page of the layers, by their time, to that file.
        """
        return to_plan(self._native.profile(inputs, runs, os.fsencode(html or "")))

    def time_on_device(self, inputs: Inputs) -> float:
        """Runs once, and gives the seconds without the copies of inputs and outputs."""
        return self._native.time_on_device(inputs)


_sessions: WeakSet[Session] = WeakSet()
_abandoned: list[_core.Session] = []  # Caught halfway through a run, and so never destroyed.


def _abandon_running_sessions() -> None:
    """A forked child has none of the threads that were running them, and would wait for ever."""
    for session in _sessions:
        if "_native" in vars(session) and session._native.is_taken():
            _abandoned.append(vars(session).pop("_native"))


os.register_at_fork(after_in_child=_abandon_running_sessions)


def load(
    source: Source,
    shapes: Mapping[str, Sequence[int]] | None,
    signature: str | None,
    memory_limit: int | None = None,
) -> _core.Model:
    options = as_sizes(shapes), signature or "", as_count("memory_limit", memory_limit, sys.maxsize)
    if isinstance(source, bytes | bytearray | memoryview):
        return _core.load_bytes(bytes(source), *options)
    return _core.load_file(os.fsencode(source), *options)
