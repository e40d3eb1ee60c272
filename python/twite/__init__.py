"""Twite compiles and runs neural networks on the device in front of you."""

from twite import ops
from twite._compiler import (
    ConvertReport,
    LayerError,
    MaxErrorExceeded,
    OutputError,
    QuantizeReport,
    convert,
    quantize,
)
from twite._core import Error, Unsupported, built_in_operators, instruction_set
from twite._core import version as _version
from twite._devices import Device, device_features, devices
from twite._info import CacheInfo, Plan, Quantization, Step, TensorInfo
from twite._session import Session

__version__ = _version()
__all__ = [
    "CacheInfo",
    "ConvertReport",
    "Device",
    "Error",
    "LayerError",
    "MaxErrorExceeded",
    "OutputError",
    "Plan",
    "Quantization",
    "QuantizeReport",
    "Session",
    "Step",
    "TensorInfo",
    "Unsupported",
    "built_in_operators",
    "convert",
    "device_features",
    "devices",
    "instruction_set",
    "ops",
    "quantize",
]
