"""What library.py times, with each case's operands and its right answer."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Element = dict[str, Any]  # A dtype, with a scale and a zero point if it is quantized.

# Large operands repeat one random block, whose answer is quick to compute.
BLOCK = 256, 1024


def plain(dtype: str) -> Element:
    return {"dtype": dtype}


def quantized(dtype: str, scale: float, zero_point: int) -> Element:
    return {"dtype": dtype, "scale": scale, "zero_point": zero_point}


def random(rng: np.random.Generator, dtype: str, shape: tuple[int, ...]) -> Array:
    if np.dtype(dtype).kind == "f":
        return rng.standard_normal(shape, np.float32).astype(dtype)
    return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True))


@dataclass
class Multiplication:
    name: str
    operand: Element
    settings: dict[str, Any] = field(default_factory=dict)
    operator: str = "mul"
    block: tuple[int, ...] = BLOCK
    broadcasts: bool = False  # Then the second operand is one row.

    @property
    def result(self) -> Element:
        return dict(self.settings.get("dtype", self.operand))

    def answer(self, a: Array, b: Array) -> Array:
        """Doubles hold every scaled product of these cases, but for int32, which is not scaled."""
        dtype, scale = np.dtype(self.result["dtype"]), np.float32(self.settings.get("scale", 1))
        if self.operator == "complex_mul":
            x, y = (z.astype(np.float64).view(np.complex128) for z in (a, b))
            return np.asarray((x * y).view(np.float64), dtype)
        if dtype.kind == "f":
            real = (a.astype(np.float32) * b * np.float64(scale)).astype(dtype)
            return np.asarray(np.maximum(real, 0) if "activation" in self.settings else real)
        if "scale" in self.operand:
            step, zero = np.float32(self.operand["scale"]), np.float32(self.operand["zero_point"])
            real = (a - zero) * step * ((b - zero) * step) * scale
            steps = (real / np.float32(self.result["scale"])).astype(np.float64)
            whole = np.trunc(steps + np.copysign(0.5, steps)) + self.result["zero_point"]
        elif scale == 1:
            whole = a.astype(np.int64) * b
        else:
            exact = a.astype(np.float64) * b * scale
            policies = {"nearest_up": np.floor(exact + 0.5), "nearest_even": np.rint(exact)}
            whole = policies.get(self.settings.get("rounding", "zero"), np.trunc(exact))
        if self.settings.get("overflow") != "wrap":
            whole = whole.clip(np.iinfo(dtype.name).min, np.iinfo(dtype.name).max)
        return np.asarray(whole.astype(np.int64).astype(dtype))


U8, I16, I32, F16, F32 = map(plain, ["uint8", "int16", "int32", "float16", "float32"])
WRAP = {"overflow": "wrap"}
MULTIPLICATIONS = [
    Multiplication("f32", F32),
    Multiplication("f32, odd count", F32, block=(255, 1023)),
    Multiplication("f32 by a row", F32, broadcasts=True),
    Multiplication("f32, 0.3, relu", F32, {"scale": 0.3, "activation": "relu"}),
    Multiplication("f16", F16),
    Multiplication("f16, 0.3", F16, {"scale": 0.3}),
    Multiplication("u8, wrap", U8, WRAP),
    Multiplication("u8, saturate, odd count", U8, block=(255, 1023)),
    Multiplication("u8, 1/255, nearest even", U8, {"scale": 1 / 255, "rounding": "nearest_even"}),
    Multiplication("u8 to i16, saturate", U8, {"dtype": I16}),
    Multiplication("i16, wrap", I16, WRAP),
    Multiplication("i16, 1/32768, nearest up", I16, {"scale": 2**-15, "rounding": "nearest_up"}),
    Multiplication("i32, wrap", I32, WRAP),
    Multiplication("i32, saturate", I32),
    Multiplication(
        "Quantized u8", quantized("uint8", 0.02, 120), {"dtype": quantized("uint8", 0.05, 128)}
    ),
    Multiplication(
        "Quantized i16", quantized("int16", 1e-4, 0), {"dtype": quantized("int16", 3e-4, 0)}
    ),
    Multiplication("Complex f32", F32, operator="complex_mul", block=(*BLOCK, 2)),
    Multiplication("Complex f16", F16, operator="complex_mul", block=(*BLOCK, 2)),
]


@dataclass
class Product:
    """A dense layer or a convolution with same padding, in Twite's layouts."""

    name: str
    input: tuple[int, ...]
    weights: tuple[int, ...]

    @property
    def is_dense(self) -> bool:
        return len(self.input) == 2

    @property
    def groups(self) -> int:
        return self.input[-1] // self.weights[-1]


def products(on_gpu: bool) -> list[Product]:
    size, batch = (4096, 32) if on_gpu else (1024, 1)
    return [
        Product(f"Matrix {size} x {size} x {size}", (size, size), (size, size)),
        Product(f"Matrix {128 * batch} x 768 x 3072", (128 * batch, 768), (3072, 768)),
        Product("Matrix 1 x 4096 x 4096", (1, 4096), (4096, 4096)),
        Product(f"Conv 3x3, {batch} x 56 x 56 x 64", (batch, 56, 56, 64), (64, 3, 3, 64)),
        Product(f"Conv 3x3, {batch} x 14 x 14 x 256", (batch, 14, 14, 256), (256, 3, 3, 256)),
        Product(
            f"Conv 1x1, {batch} x 28 x 28 x 512 to 128", (batch, 28, 28, 512), (128, 1, 1, 512)
        ),
        Product(f"Depthwise 3x3, {batch} x 56 x 56 x 144", (batch, 56, 56, 144), (144, 3, 3, 1)),
    ]
