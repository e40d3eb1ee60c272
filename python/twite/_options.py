"""Turns options into what the extension takes."""

import operator
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral

from twite import _core


def session_options(
    backend: str = "cpu",
    threads: int | None = None,
    precision: str = "f32",
    disabled_rules: str | Iterable[str] = (),
    cache: str | os.PathLike[str] | None = None,
    memory_limit: int | None = None,
    device: int | str | None = None,
    strict: bool = False,
    pins: Mapping[str, str] | None = None,
    tune_seconds: float = 0,
) -> _core.Options:
    return _core.Options(
        str(backend),
        as_count("threads", threads),
        str(precision),
        as_names(disabled_rules),
        os.fsencode(cache or ""),
        as_count("memory_limit", memory_limit, sys.maxsize),
        as_device(device),
        bool(strict),
        dict(pins or {}),
        tune_seconds,
    )


def as_names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def as_sizes(shapes: Mapping[str, Sequence[int]] | None) -> dict[str, list[int]]:
    return {name: as_shape(shape) for name, shape in (shapes or {}).items()}


def as_shape(shape: Sequence[int]) -> list[int]:
    return [operator.index(size) for size in shape]


def as_count(name: str, count: int | None, most: int = 2**31 - 1) -> int:
    """None becomes 0, which stands for the default."""
    if count is not None and not (isinstance(count, Integral) and 0 <= count <= most):
        raise _core.Error(f"{name} must be a whole number from 0 to {most}, not {count!r}")
    return int(count or 0)


def as_device(device: int | str | None) -> str:
    return "" if device is None else str(device)
