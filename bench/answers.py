"""The inputs that a model is given, and the outputs that count as right."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engines import Arrays, Runtime

FLOAT_TOLERANCE = 1e-3  # Relative L2 error: bf16 arithmetic exceeds it, and f32 is far below.
QUANTIZED_TOLERANCE = 0.15  # Rounding differences of one step grow this much through a network.
LOOSEST_TOLERANCE = 0.75  # An output of zeros must never pass.


@dataclass(frozen=True)
class Answers:
    inputs: Arrays
    outputs: list[Arrays]  # From the runtime's optimised kernels, and from its plain ones.
    zero_points: list[int]
    quantized: bool

    def objection(self, outputs: Arrays) -> str | None:
        """Why these outputs are wrong, if they are."""
        shapes, expected_shapes = ([y.shape for y in ys] for ys in (outputs, self.outputs[0]))
        if shapes != expected_shapes:
            return f"the outputs' shapes are {shapes}, not {expected_shapes}"
        floor = QUANTIZED_TOLERANCE if self.quantized else FLOAT_TOLERANCE
        for index, zero_point in enumerate(self.zero_points):
            got, *right = (ys[index].astype(float) - zero_point for ys in (outputs, *self.outputs))
            allowed = np.clip(2 * distance(right[-1], right[0]), floor, LOOSEST_TOLERANCE)
            error = min(distance(got, y) for y in right)
            if not error <= allowed:
                return f"output {index} has a relative error of {error:.2g}, over {allowed:.2g}"
        return None


def distance(got: NDArray[Any], right: NDArray[Any]) -> float:
    return float(np.linalg.norm(got - right)) / max(float(np.linalg.norm(right)), 1e-30)


def make_input(shape: list[int], dtype: np.dtype[Any], recipe: dict[str, Any]) -> NDArray[Any]:
    """Seeded noise, unless the recipe has a "value". It may also have a "shape" and a "range"."""
    shape = recipe.get("shape", shape)
    if "value" in recipe:
        return np.full(shape, recipe["value"], dtype)
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        usual = np.iinfo(dtype).min, np.iinfo(dtype).max
    else:
        usual = (-1, 1) if dtype.kind == "f" else (0, 2)  # Safe as indices and masks.
    low, high = recipe.get("range", usual)
    return np.array(np.random.default_rng(0).uniform(low, high, shape), dtype)


def ask_runtime(runtime: Runtime, path: Path, recipe_file: Path | None) -> Answers:
    signature = runtime.signature(path)
    recipes = json.loads(recipe_file.read_text()).get(path.name, []) if recipe_file else []
    inputs = [
        make_input(shape, dtype, recipes[i] if i < len(recipes) else {})
        for i, (shape, dtype) in enumerate(signature.inputs)
    ]
    outputs = []
    for optimised in (True, False):
        runtime.optimised = optimised
        try:
            runtime.load(path, inputs, threads=1)
            runtime.run()
            outputs.append(runtime.outputs())
        except RuntimeError:  # Some operators exist in one of the two sets only.
            if not optimised and not outputs:
                raise
    return Answers(inputs, outputs, signature.zero_points, signature.quantized)
