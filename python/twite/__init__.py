"""Twite compiles and runs neural networks on the device in front of you."""

from twite import ops
from twite._compiler import (
    ConvertReport,
    LayerHarm,
    MaxErrorExceeded,
    OutputAccuracy,
    QuantizeReport,
    convert,
    quantize,
)
from twite._core import (
    Cancelled,
    Error,
    OutOfMemory,
    Unsupported,
    built_in_operators,
    instruction_set,
)
from twite._core import version as _version
from twite._devices import Device, device_features, devices
from twite._explain import (
    CompareReport,
    Departure,
    Difference,
    LayerMatch,
    VerifyReport,
    compare,
    to_dot,
    to_html,
    verify,
)
from twite._info import CacheInfo, Plan, Quantization, Step, TensorInfo
from twite._session import Session

__version__ = _version()
__all__ = [
    "CacheInfo",
    "Cancelled",
    "CompareReport",
    "ConvertReport",
    "Departure",
    "Device",
    "Difference",
    "Error",
    "LayerHarm",
    "LayerMatch",
    "MaxErrorExceeded",
    "OutOfMemory",
    "OutputAccuracy",
    "Plan",
    "Quantization",
    "QuantizeReport",
    "Session",
    "Step",
    "TensorInfo",
    "Unsupported",
    "VerifyReport",
    "built_in_operators",
    "compare",
    "convert",
    "device_features",
    "devices",
    "instruction_set",
    "ops",
    "quantize",
    "to_dot",
    "to_html",
    "verify",
]
