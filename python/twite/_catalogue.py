"""Makes a function of each entry of the catalogue."""

import os
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from twite import _core
from twite._operands import Quantized, Spec, to_array, to_outs, to_scalar
from twite._options import as_count, as_device

# By NamedOperator::Parameter::Kind.
_KINDS = ("bool", "int", "float", "str", "int | Sequence[int]", "float | Sequence[float]", "DType")
_READY = (np.ndarray, Quantized, type(None))
_NUMBERS = (bool, int, float, complex)
# These operands have types of their own, which say nothing about the numbers beside them.
_SELECTORS = ("condition", "indices", "lengths", "mask", "targets")
# `backend` is by keyword, so that an entry can gain settings. These also take it by position.
_BEFORE_BACKEND = {"mul": "activation", "complex_mul": "activation"}


class Argument(NamedTuple):
    name: str
    annotation: str
    default: str | None = None  # As source text.

    def __str__(self) -> str:
        return self.name if self.default is None else f"{self.name}={self.default}"


class Operand(NamedTuple):
    name: str
    is_optional: bool
    is_weights: bool
    is_list: bool

    def argument(self) -> Argument:
        annotation = "Sequence[Operand]" if self.is_list else "Operand"
        if self.is_optional:
            return Argument(self.name, f"{annotation} | None", "None")
        return Argument(self.name, annotation)


class Setting(NamedTuple):
    name: str
    kind: int
    has_default: bool
    default: Any
    choices: tuple[str, ...]

    def argument(self) -> Argument:
        annotation = f"Literal{list(self.choices)}" if self.choices else _KINDS[self.kind]
        if not self.has_default:
            return Argument(self.name, annotation)
        is_whole_real = annotation == "float" and isinstance(self.default, int)
        default = float(self.default) if is_whole_real else self.default
        return Argument(self.name, annotation + " | None" * (default is None), repr(default))


BACKEND = Argument("backend", "str", "'cpu'")
OPTIONS = (
    Argument("out", "Any", "None"),
    Argument("threads", "int | None", "None"),
    Argument("device", "int | str | None", "None"),
    Argument("precision", "str", "'f32'"),
)


@lru_cache(maxsize=8)
def _context(
    backend: str, threads: int | None, device: int | str | None, precision: str, process: int
) -> _core.Context:
    return _core.Context(
        str(backend), as_count("threads", threads), str(precision), as_device(device)
    )


def context(
    backend: str, threads: int | None, device: int | str | None, precision: str
) -> _core.Context:
    # A forked process has none of its parent's threads, which may have held a context's locks.
    return _context(backend, threads, device, precision, os.getpid())


class Entry:
    """An operator of the catalogue."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.summary, operands, settings, self.gives_list = _core.named_operator(name)
        self.operands = [Operand(*fields) for fields in operands]
        self.settings = [Setting(*fields) for fields in settings]
        self.has_list = any(operand.is_list for operand in self.operands)

        rest = [x.argument() for x in self.operands] + [x.argument() for x in self.settings]
        self.positional: list[Argument] = []
        last = _BEFORE_BACKEND.get(name)
        # From a required argument that follows an optional one, Python allows only keywords.
        while rest and (rest[0].default or not any(x.default for x in self.positional)):
            self.positional.append(rest.pop(0))
            if self.positional[-1].name == last:
                break
        self.keyword_only = rest
        (self.positional if last else self.keyword_only).append(BACKEND)
        self.keyword_only += OPTIONS

        self.function = self.define(self.call)

    def parameters(self, text: Callable[[Argument], str] = str) -> str:
        return ", ".join([*map(text, self.positional), "*", *map(text, self.keyword_only)])

    def define(self, body: Callable[..., Any]) -> Callable[..., Any]:
        """A function with this signature, which calls `body` as `call` expects.

        It is compiled from text, as dataclasses are: binding arguments by hand takes longer than
        a small operator does.
        """
        groups = ("".join(f"{x.name}, " for x in items) for items in (self.operands, self.settings))
        options = ", ".join(option.name for option in (BACKEND, *OPTIONS))
        source = "def {}({}): return _body([{}], ({}), {})"
        scope: dict[str, Any] = {"__name__": "twite.ops", "_body": body, "inf": np.inf}
        exec(source.format(self.name, self.parameters(), *groups, options), scope)
        function: Callable[..., Any] = scope[self.name]
        choices = [f"{x.name}: {', '.join(x.choices)}." for x in self.settings if x.choices]
        function.__doc__ = "\n\n".join([self.summary, *choices])
        return function

    def call(
        self,
        operands: list[Any],
        settings: tuple[Any, ...],
        backend: str,
        out: Any,
        threads: int | None,
        device: int | str | None,
        precision: str,
    ) -> Any:
        results = context(backend, threads, device, precision).call(
            self.name, self.convert(operands), settings, to_outs(out)
        )
        return self.to_result(results) if out is None else out

    def to_result(self, results: list[tuple[Any, Any]]) -> Any:
        """The result, or a tuple if there are several, or might be."""
        arrays = [x if q is None else Quantized(x, *q) for x, q in results]
        return arrays[0] if len(arrays) == 1 and not self.gives_list else tuple(arrays)

    def operand(self, index: int) -> Operand:
        return self.operands[min(index, len(self.operands) - 1)]

    def convert(self, operands: list[Any], ready: tuple[type, ...] = _READY) -> list[Any]:
        """Spreads out a list operand, and makes an array of whatever is not `ready`."""
        if self.has_list:
            *operands, last = operands
            if not isinstance(last, Iterable | None):
                raise _core.Error(f"{self.name}: {self.operands[-1].name} must be a list of arrays")
            operands.extend(() if last is None else last)
        for operand in operands:
            if not isinstance(operand, ready):
                break
        else:
            return operands

        arrays: list[Any] = [
            x if isinstance(x, ready) or type(x) in _NUMBERS else to_array(x) for x in operands
        ]
        data = {i: x for i, x in enumerate(arrays) if self.operand(i).name not in _SELECTORS}
        dtypes = [x.dtype for x in data.values() if isinstance(x, np.ndarray | Spec)]
        plain = [np.dtype(dtype) for dtype in dtypes if not hasattr(dtype, "quantization")]
        for index, x in enumerate(arrays):
            if type(x) in _NUMBERS:
                follows = plain and index in data
                arrays[index] = to_scalar(x, plain[-1]) if follows else to_array(x)
        return arrays


entry = cache(Entry)
