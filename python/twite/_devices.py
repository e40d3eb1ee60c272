"""The OpenCL devices of this machine."""

from dataclasses import dataclass

from twite import _core


@dataclass(frozen=True)
class Device:
    """An OpenCL device, in its driver's words."""

    name: str
    kind: str  # "gpu", "accelerator" or "cpu".
    vendor: str
    platform: str
    version: str  # Of OpenCL.
    driver: str
    compute_units: int
    memory_bytes: int


def devices() -> list[Device]:
    """GPUs come first, and the first device is the default. Empty if there is no driver."""
    return [Device(**fields) for fields in _core.devices()]


def device_features(device: int | str = 0) -> list[str]:
    """What kernels may use on a device beyond OpenCL 1.2, found by running small ones on it."""
    return _core.device_features(str(device))
