"""The inputs that a model is given, and the outputs that count as right."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engines import Arrays, Job, Runtime
from photos import read_photo
from worker import run_once

Recipe = dict[str, Any]  # How to make an input; docs/performance.md lists the keys.

FLOAT_TOLERANCE = 1e-3  # Relative L2 error: bf16 arithmetic exceeds it, and f32 is far below.
ROUNDING_TOLERANCE = 0.15  # Differences of one step grow this much through a network.
PEER_ROUNDING_TOLERANCE = 0.5  # Leaving out a fast peer that is roughly right would flatter Twite.
LOOSEST_TOLERANCE = 0.75  # An output of zeros must never pass.
EARLIER_FRAMES = 20  # That a streaming model has seen, before the one that is timed.


@dataclass(frozen=True)
class Answers:
    inputs: Arrays
    outputs: list[Arrays]  # From the runtime's optimised kernels, and from its plain ones.
    quantizations: list[tuple[float, int]]
    quantized: bool

    def check(self, outputs: Arrays, precision: str, peer: bool) -> tuple[float, str]:
        """The largest relative error of these outputs, and why they are wrong, if they are."""
        shapes, expected_shapes = ([y.shape for y in ys] for ys in (outputs, self.outputs[0]))
        if shapes != expected_shapes:
            return 1, f"the outputs' shapes are {shapes}, not {expected_shapes}"
        floor = FLOAT_TOLERANCE
        if self.quantized or precision != "f32":
            floor = PEER_ROUNDING_TOLERANCE if peer else ROUNDING_TOLERANCE
        largest = 0.0
        for index, quantization in enumerate(self.quantizations):
            got, *right = (real(ys[index], *quantization) for ys in (outputs, *self.outputs))
            allowed = np.clip(2 * distance(right[-1], right[0]), floor, LOOSEST_TOLERANCE)
            error = min(distance(got, y) for y in right)
            if not error <= allowed:
                return (
                    error,
                    f"output {index} has a relative error of {error:.2g}, over {allowed:.2g}",
                )
            largest = max(largest, error)
        return largest, ""


def real(y: NDArray[Any], scale: float, zero_point: int) -> NDArray[Any]:
    """Some engines return a quantized output as it is, and others dequantize it."""
    wide = y.astype(float)
    return wide if y.dtype.kind == "f" else (wide - zero_point) * (scale or 1)


def distance(got: NDArray[Any], right: NDArray[Any]) -> float:
    """Relative L2, without BLAS, whose threads would spin while an engine is timed."""
    return float(np.sqrt(np.square(got - right).sum() / max(np.square(right).sum(), 1e-60)))


def make_input(shape: list[int], dtype: np.dtype[Any], recipe: Recipe) -> NDArray[Any]:
    shape = recipe.get("shape", shape)
    if "value" in recipe:
        return np.full(shape, recipe["value"], dtype)
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        usual = np.iinfo(dtype).min, np.iinfo(dtype).max
    else:
        usual = (-1, 1) if dtype.kind == "f" else (0, 2)  # Safe as indices and masks.
    low, high = recipe.get("range", usual)
    if "photo" in recipe:
        channels_last = shape[3] == 3
        pixels = read_photo(Path(recipe["photo"]), *(shape[1:3] if channels_last else shape[2:]))
        x = low + (high - low) * (pixels if channels_last else pixels.transpose(2, 0, 1))
        return np.broadcast_to(x if dtype.kind == "f" else x.round(), shape).astype(dtype, "C")
    return np.array(np.random.default_rng(0).uniform(low, high, shape), dtype)


def ask_runtime(runtime: Runtime, path: Path, recipes: list[Recipe]) -> Answers:
    signature = runtime.signature(path)
    inputs = [
        make_input(shape, dtype, recipes[i] if i < len(recipes) else {})
        for i, (shape, dtype) in enumerate(signature.inputs)
    ]
    states = {i: recipe["state"] for i, recipe in enumerate(recipes) if "state" in recipe}
    for _ in range(EARLIER_FRAMES if states else 0):
        frame = run_once(runtime, Job(path, inputs))
        inputs = [frame[states[i]] if i in states else x for i, x in enumerate(inputs)]

    outputs = []
    for optimised in (True, False):
        runtime.optimised = optimised
        try:
            outputs.append(run_once(runtime, Job(path, inputs)))
        except RuntimeError:  # Some operators exist in one of the two sets only.
            if not optimised and not outputs:
                raise
    return Answers(inputs, outputs, signature.quantizations, signature.quantized)
