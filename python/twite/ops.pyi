# scripts/ops-stub writes this file from the catalogue.
# ruff: noqa: E501
# fmt: off
from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeAlias

from numpy.typing import ArrayLike

from twite._operands import DType
from twite._operands import Quantized as Quantized
from twite._operands import QuantizedType as QuantizedType
from twite._operands import Spec as Spec
from twite._operator import Operator as Operator
from twite._operator import Status as Status

class _DLPack(Protocol):
    def __dlpack_device__(self) -> tuple[Any, int]: ...

Operand: TypeAlias = ArrayLike | Quantized | _DLPack

def activation(x: Operand, function: Literal['identity', 'linear', 'relu', 'bounded_relu', 'lu_bounded_relu', 'leaky_relu', 'abs', 'square', 'logistic', 'tanh', 'soft_relu', 'elu', 'hard_swish', 'swish', 'gelu', 'sqrt'], alpha: float | None = None, beta: float | None = None, dtype: DType | None = None, backend: str = 'cpu', *, out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'One of sixteen functions of each float or quantized element.'
def add(a: Operand, b: Operand, dtype: DType | None = None, backend: str = 'cpu', *, out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'a + b.'
def complex_mul(a: Operand, b: Operand, activation: Literal['identity', 'linear', 'relu', 'bounded_relu', 'lu_bounded_relu', 'leaky_relu', 'abs', 'square', 'logistic', 'tanh', 'soft_relu', 'elu', 'hard_swish', 'swish', 'gelu', 'sqrt'] | None = None, backend: str = 'cpu', *, alpha: float | None = None, beta: float | None = None, out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'a * b for complex64, or for floats with a last axis of (real, imaginary).'
def mul(a: Operand, b: Operand, scale: float = 1.0, dtype: DType | None = None, overflow: Literal['saturate', 'wrap'] = 'saturate', rounding: Literal['zero', 'nearest_up', 'nearest_even'] = 'zero', activation: Literal['identity', 'linear', 'relu', 'bounded_relu', 'lu_bounded_relu', 'leaky_relu', 'abs', 'square', 'logistic', 'tanh', 'soft_relu', 'elu', 'hard_swish', 'swish', 'gelu', 'sqrt'] | None = None, backend: str = 'cpu', *, alpha: float | None = None, beta: float | None = None, out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'activation(a * b * scale). Integers are exactly rounded, then saturated or wrapped.'
def sub(a: Operand, b: Operand, dtype: DType | None = None, backend: str = 'cpu', *, out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'a - b.'
