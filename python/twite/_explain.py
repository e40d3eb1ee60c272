"""Checks a model against the reference or against another, and draws it."""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twite import _core
from twite._options import session_options
from twite._session import Inputs, Source, load

Shapes = Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class Difference:
    """How far a tensor is from the reference's.

    `error` is the largest of an element: for floats a part of the reference's largest magnitude,
    and for integers a number of steps. `beyond` counts the elements that are out of tolerance.
    """

    error: float
    tolerance: float
    is_integer: bool
    beyond: int
    elements: int


@dataclass(frozen=True, eq=False)
class Departure:
    """The first pass, step or run, as `kind` says, that does not give what the reference does."""

    kind: str
    message: str
    layers: tuple[str, ...]  # The first is the one to look at.
    pass_name: str | None
    rule: str | None
    backend: str | None
    kernel: str | None
    output: str | None
    difference: Difference
    inputs: tuple[NDArray[Any], ...] = field(repr=False)  # Of the model that `save` writes.
    outputs: tuple[NDArray[Any], ...] = field(repr=False)  # The reference's.
    _native: _core.Departure = field(repr=False)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Writes the layer as a model, with input0.npy, expected0.npy, ..., and gives its path."""
        suffix, model = self._native.serialize()
        path = Path(folder, f"layer.{suffix}")
        files = {os.fsencode(path): model}
        for stem, arrays in (("input", self.inputs), ("expected", self.outputs)):
            for index, array in enumerate(arrays):
                np.save(stream := io.BytesIO(), array)
                files[os.fsencode(Path(folder, f"{stem}{index}.npy"))] = stream.getvalue()
        _core.write_files(files)
        return path


@dataclass(frozen=True)
class VerifyReport:
    """How much was checked, the largest errors of floats, and the first departure if any."""

    passes: int
    rewrites: int
    steps: int
    pass_error: float
    step_error: float
    outputs: dict[str, Difference]  # Of the whole run.
    departure: Departure | None
    notes: tuple[str, ...]


@dataclass(frozen=True)
class LayerMatch:
    """`error` is the norm of the difference over the norm of the first model's tensor."""

    layer: str
    other: str
    error: float
    transposed: bool  # One has its channels first, and the other last.


@dataclass(frozen=True)
class CompareReport:
    """If an output is out of tolerance, `departure` is the first layer that is."""

    layers: tuple[LayerMatch, ...]  # In the order in which the other model runs them.
    outputs: tuple[LayerMatch, ...]
    unmatched: tuple[str, ...]
    unmatched_in_other: tuple[str, ...]
    tolerance: float
    departure: LayerMatch | None


def verify(
    model: Source,
    inputs: Inputs | None = None,
    *,
    tolerance: float | None = None,
    shapes: Shapes | None = None,
    signature: str | None = None,
    **options: Any,
) -> VerifyReport:
    """Checks each pass, each step of the plan and the whole run against the reference.

    Without inputs it seeds some. `tolerance` is that of floats in one step, and by default suits
    the precision. The options are those of `Session`, such as `backend` and `precision`.
    """
    loaded = load(model, shapes, signature, options.get("memory_limit"))
    fields = _core.verify(loaded, inputs, session_options(**options), tolerance)
    fields["outputs"] = {name: Difference(*numbers) for name, numbers in fields["outputs"]}
    if found := fields["departure"]:
        fields["departure"] = Departure(**found | {"difference": Difference(*found["difference"])})
    return VerifyReport(**fields)


def compare(
    model: Source,
    other: Source,
    inputs: Inputs | None = None,
    *,
    tolerance: float | None = None,
    shapes: Shapes | None = None,
    signature: str | None = None,
    **options: Any,
) -> CompareReport:
    """Runs two models on the first's inputs, and pairs the layers that compute the same.

    The arguments are as for `verify`, but the default tolerance is 0.1. `shapes` and `signature`
    are for the first model.
    """
    limit = options.get("memory_limit")
    first, second = load(model, shapes, signature, limit), load(other, None, None, limit)
    fields = _core.compare(first, second, inputs, session_options(**options), tolerance)
    for key in ("layers", "outputs"):
        fields[key] = tuple(LayerMatch(*match) for match in fields[key])
    fields["departure"] = fields["departure"] and LayerMatch(*fields["departure"])
    return CompareReport(**fields)


def to_html(model: Source, *, shapes: Shapes | None = None, signature: str | None = None) -> str:
    """A web page that needs no network, with the model's graph and any blockers marked."""
    return _core.to_html(load(model, shapes, signature))


def to_dot(model: Source, *, shapes: Shapes | None = None, signature: str | None = None) -> str:
    """The model's graph in Graphviz's language."""
    return _core.to_dot(load(model, shapes, signature))
