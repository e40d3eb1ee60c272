"""The table of calls to twite.ops, from which the tests and docs/catalogue.md are made.

Each file cases_FAMILY.py beside this one has a list CASES:

    CASES = [
        Case("add", [floats(3, 5), floats(5)], np.add, arm="ArithmeticAddition"),
        Case("sum", [floats(3, 5)], lambda x: x.sum(1), {"axis": 1}, arm="ReductionOperation"),
    ]

An operand is an array, None if it is absent, or ops.Quantized(array, scale, zero_point, axis),
which has `values`, `quantization` and `dequantize()`. A quantized `dtype` is
ops.QuantizedType(np.uint8, scale, zero_point, axis).
"""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

import numpy as np

from twite._catalogue import entry


@dataclass(frozen=True)
class Case:
    """twite.ops.NAME(*operands, **settings) gives what expected(*operands) does."""

    name: str
    operands: Sequence  # In the call's order. The members of a list operand are spread out.
    expected: Callable  # Gives an array, or a tuple of them; stored numbers if they are quantized.
    settings: dict = field(default_factory=dict)
    _: KW_ONLY
    arm: str = ""  # The entries of arm_entries.py that it covers, between spaces.
    tolerance: float | None = None  # Absolute, and relative for floats. By default integers
    # are exact, float16 has 2e-3 and other floats 1e-5. Shapes must match, and so must data types,
    # except that the 64 bits of an expected float or integer stand for any width.

    @property
    def arguments(self):
        """The operands as the function takes them, with those of a list operand in a list."""
        named = entry(self.name)
        first = len(named.operands) - 1
        if not named.has_list:
            return self.operands
        return [*self.operands[:first], self.operands[first:]]


def _generator(*key):
    return np.random.default_rng([abs(int(number)) for number in key])


def floats(*shape, low=-2.0, high=2.0, dtype=np.float32, seed=0):
    """Uniform numbers, which depend on the arguments alone: vary `seed` for others."""
    return _generator(seed, len(shape), *shape).uniform(low, high, shape).astype(dtype)


def integers(*shape, dtype=np.int32, low=None, high=None, seed=0):
    """Likewise from `low` to `high`, both included; by default, the whole range of the type."""
    limits = np.iinfo(dtype)
    low, high = limits.min if low is None else low, limits.max if high is None else high
    return _generator(seed, len(shape), *shape).integers(low, high, shape, dtype, endpoint=True)


def all_cases():
    files = sorted(Path(__file__).parent.glob("cases_*.py"))
    return [case for file in files for case in importlib.import_module(file.stem).CASES]
