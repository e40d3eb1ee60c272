"""Single operators on NumPy arrays and DLPack tensors: a function for each of the catalogue's.

Each takes its operands and its settings, and by keyword `backend`, `out`, `threads`, `device` and
`precision`. It returns a new array, or a tuple of them if there are several results.
"""

from collections.abc import Callable
from typing import Any

from twite import _catalogue, _core
from twite._operands import Quantized, QuantizedType, Spec
from twite._operator import Operator, Status

_NAMES = _core.named_operators()
__all__ = ["Operator", "Quantized", "QuantizedType", "Spec", "Status"]
__all__ += _NAMES


def __getattr__(name: str) -> Callable[..., Any]:
    # Made on first use, so that importing the package stays quick.
    if name not in _NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    function = globals()[name] = _catalogue.entry(name).function
    return function


def __dir__() -> list[str]:
    return __all__
