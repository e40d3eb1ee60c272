"""What operators take and give besides plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from twite._core import Error
from twite._info import Quantization


@dataclass(frozen=True, init=False)
class QuantizedType:
    """Integers of type `stored` that stand for scale * (stored - zero_point).

    Several scales or zero points belong to the indices along `axis`.
    """

    stored: np.dtype[Any]
    quantization: Quantization

    def __init__(
        self, stored: DTypeLike, scale: ArrayLike, zero_point: ArrayLike = 0, axis: int = 0
    ) -> None:
        try:
            pairs = np.broadcast_arrays(np.ravel(scale).astype(np.float32), np.ravel(zero_point))
            scales, zero_points = (tuple(numbers.tolist()) for numbers in pairs)
            quantization = Quantization(scales, zero_points, axis if len(scales) > 1 else 0)
            vars(self).update(stored=np.dtype(stored).newbyteorder("="), quantization=quantization)
        except (TypeError, ValueError) as error:
            raise Error(f"not a quantized type: {error}") from None


DType = DTypeLike | QuantizedType


class Quantized:
    """An array of stored integers, `values`, with its QuantizedType, `dtype`."""

    __slots__ = ("dtype", "values")

    def __init__(
        self, values: Any, scale: ArrayLike, zero_point: ArrayLike = 0, axis: int = 0
    ) -> None:
        self.values = to_array(values)
        axis += self.values.ndim if axis < 0 else 0
        self.dtype = QuantizedType(self.values.dtype, scale, zero_point, axis)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def quantization(self) -> Quantization:
        return self.dtype.quantization

    def dequantize(self) -> NDArray[np.float32]:
        """The real numbers that it stands for."""
        q = self.quantization
        along = [-1 if axis == q.axis else 1 for axis in range(self.values.ndim)]
        steps = (self.values - np.reshape(q.zero_points, along)).astype(np.float32)
        return np.asarray(steps * np.reshape(q.scales, along).astype(np.float32))

    def __repr__(self) -> str:
        q = self.quantization
        return f"Quantized({self.values!r}, {q.scales}, {q.zero_points}, axis={q.axis})"


@dataclass(frozen=True)
class Spec:
    """A tensor's shape and element type, without its data."""

    shape: Sequence[int]
    dtype: DType = np.float32


def to_array(data: Any) -> NDArray[Any]:
    """A view wherever one is possible."""
    try:
        if hasattr(data, "__dlpack__") and not isinstance(data, np.ndarray):
            return np.from_dlpack(data)
        return np.asarray(data)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise Error(f"not an array on the host: {error}") from None


def to_scalar(number: complex, beside: np.dtype[Any]) -> NDArray[Any]:
    """A Python number, in the type that NumPy gives it beside an array."""
    try:
        return np.asarray(number, np.result_type(beside, number))
    except (OverflowError, TypeError) as error:
        raise Error(str(error)) from None


def to_outs(out: Any) -> list[Any]:
    """The arrays of an `out` argument."""
    if out is None:
        return []
    outs = list(out) if isinstance(out, tuple | list) else [out]
    if not outs or not all(isinstance(x, Quantized) or hasattr(x, "__dlpack__") for x in outs):
        raise Error("out must be a writable array, or a tuple with one for each result")
    return [x if isinstance(x, Quantized) else to_array(x) for x in outs]
