"""An operator that is configured once and run many times."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from twite import _core
from twite._catalogue import context, entry
from twite._info import Plan, to_plan
from twite._operands import Quantized, QuantizedType, Spec, to_array, to_outs

Request = tuple[str, list[Any], tuple[Any, ...]]


@dataclass(frozen=True)
class Status:
    """True if all is well, and then `reason` is empty."""

    reason: str = ""

    def __bool__(self) -> bool:
        return not self.reason


class Operator:
    """Takes a function's name and its arguments, infers the outputs and packs the weights.

    Arrays that are given as weights are copied. Any other array is only an example of what the
    calls will pass, and a Spec may stand in for it. Weights given as a Spec are passed too.
    """

    def __init__(self, name: str, /, *arguments: Any, **keywords: Any) -> None:
        where, request = _bind(name, arguments, keywords)
        self._entry = entry(name)
        self._native = where.configure(*request)

    @staticmethod
    def validate(name: str, /, *arguments: Any, **keywords: Any) -> Status:
        """Whether Operator would accept these arguments. It packs and compiles nothing."""
        try:
            where, request = _bind(name, arguments, keywords)
            return Status(where.validate(*request))
        except _core.Error as error:
            return Status(str(error))

    @property
    def outputs(self) -> list[Spec]:
        """The shape and element type of each result."""
        return [
            Spec(shape, dtype if q is None else QuantizedType(dtype, *q))
            for shape, dtype, q in self._native.outputs()
        ]

    @property
    def scratch_bytes(self) -> int:
        """The memory that each call takes for its intermediate results."""
        return self._native.scratch_bytes()

    @property
    def plan(self) -> Plan:
        """The kernels that a call runs."""
        return to_plan(self._native.plan())

    def __call__(self, *inputs: Any, out: Any = None) -> Any:
        """Runs on the operands that are neither absent nor packed. Threads may call it at once."""
        arrays = [x if isinstance(x, np.ndarray | Quantized) else to_array(x) for x in inputs]
        results = self._native.run(arrays, to_outs(out))
        return self._entry.to_result(results) if out is None else out


def _bind(
    name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[_core.Context, Request]:
    named = entry(name)
    bind = named.define(lambda *bound: bound)
    operands, settings, backend, out, *options = bind(*arguments, **keywords)
    if out is not None:
        raise _core.Error("out belongs to an operator's calls")
    operands = named.convert(operands, (np.ndarray, Quantized, Spec, type(None)))
    for index, x in enumerate(operands):
        if x is not None and not named.operand(index).is_weights:
            operands[index] = Spec(x.shape, x.dtype)
    return context(backend, *options), (name, operands, settings)
