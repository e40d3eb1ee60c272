"""What a session reports about its model and its plans."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from twite._core import Error


@dataclass(frozen=True)
class CacheInfo:
    """`hit` is true if the model had an entry in the cache, and it lacked nothing."""

    hit: bool
    bytes_read: int
    bytes_written: int


@dataclass(frozen=True)
class Quantization:
    """real = scale * (stored - zero_point), for a whole tensor or each index along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int

    @property
    def scale(self) -> float:
        """The scale of a tensor that has only one."""
        self._require_per_tensor()
        return self.scales[0]

    @property
    def zero_point(self) -> int:
        """The zero point of a tensor that has only one."""
        self._require_per_tensor()
        return self.zero_points[0]

    def _require_per_tensor(self) -> None:
        if len(self.scales) > 1:
            raise Error(f"quantized along axis {self.axis}: use `scales` and `zero_points`")


@dataclass(frozen=True)
class TensorInfo:
    """An input or output, as the model declares it.

    Along `dynamic_axes` the size may vary, and `shape` has the one that the file suggests, or
    else -1. `shape` and `dtype` are None where the file leaves the rank or the type open.
    """

    name: str
    shape: tuple[int, ...] | None
    dynamic_axes: tuple[int, ...]
    dtype: np.dtype[Any] | None
    quantization: Quantization | None
    alias: str | None = None  # Its name in the model's signature.


@dataclass(frozen=True)
class Step:
    """One kernel call of a plan."""

    layers: tuple[str, ...]  # The names of the source model's layers that it computes.
    operators: str  # Those that it fuses, joined by "+".
    backend: str
    kernel: str
    shape: tuple[int, ...]  # Of its first result.
    dtype: str
    multiply_adds: int
    factors: str  # The type that those multiply.
    bytes: int  # Of its operands and results.
    seconds: float  # The median from Session.profile; zero from Session.plan.
    reason: str | None = None  # Why it is not on the session's device, if that has one.


@dataclass(frozen=True)
class Plan:
    """The steps that a run takes, and the memory that its activations need."""

    steps: tuple[Step, ...]
    arena_bytes: int
    peak_live_bytes: int  # The largest set of tensors alive at once: the arena's floor.
    complete: bool  # False if the rest is planned only when data gives its sizes.
    device_arena_bytes: int = 0  # The arena on the device.


def to_tensor_info(fields: dict[str, Any]) -> TensorInfo:
    quantization = fields.pop("quantization")
    return TensorInfo(**fields, quantization=quantization and Quantization(*quantization))


def to_plan(fields: dict[str, Any]) -> Plan:
    steps = tuple(Step(**step) for step in fields.pop("steps"))
    return Plan(steps, **fields)
