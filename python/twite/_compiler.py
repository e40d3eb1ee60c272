"""Converts and quantizes models."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from twite import _core
from twite._core import Error
from twite._options import as_count, as_names, as_sizes
from twite._session import Inputs, Source, load

Format = Literal["tflite", "circle", "onnx", "nnpackage"]
Scheme = Literal["int8", "uint8", "int16x8", "f16", "weights-int8", "weights-int4"]
CalibrationMethod = Literal["min-max", "percentile", "least-error"]
Progress = Callable[[str, int, int], object]


@dataclass(frozen=True)
class ConvertReport:
    """The size of what was written, and what the conversion assumed."""

    bytes: int
    notes: tuple[str, ...]


@dataclass(frozen=True)
class OutputAccuracy:
    """The norm of the difference from the float model's result, over the norm of that."""

    name: str  # Of an output, or of one part of a concatenated one.
    error: float


@dataclass(frozen=True)
class LayerHarm:
    """`harm` is the largest error of an output when only this layer is quantized."""

    layers: tuple[str, ...]  # The names of the source model's layers that were fused into it.
    harm: float
    kept_float: bool


@dataclass(frozen=True)
class QuantizeReport:
    """What quantization gained, and what it cost."""

    float_bytes: int  # Of the file, before and after.
    bytes: int
    float_seconds: float  # Of one run on this machine.
    seconds: float
    calibration_samples: int
    test_samples: int  # Those that the errors are measured on.
    tested_apart: bool  # None of those took part in calibration.
    outputs: tuple[OutputAccuracy, ...]  # Empty without samples.
    layers: tuple[LayerHarm, ...]  # The most harmful first.
    meets_max_error: bool | None
    notes: tuple[str, ...]


class MaxErrorExceeded(Error):
    """`max_error` could not be met, so the model was not written. `report` has the best attempt."""

    def __init__(self, message: str, report: QuantizeReport | None = None) -> None:
        super().__init__(message)
        self.report = report


def convert(
    model: Source,
    destination: str | os.PathLike[str],
    *,
    format: Format | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    signature: str | None = None,
    inputs: str | Iterable[str] = (),
    outputs: str | Iterable[str] = (),
    channels_last: bool = False,
    disabled_rules: str | Iterable[str] = (),
    memory_limit: int | None = None,
) -> ConvertReport:
    """Optimises a model, and writes it whole or not at all.

    Args:
        model: The path of a model file or an nnpackage, or the contents of the file or zip.
        destination: The file to write, or the folder of an nnpackage.
        format: By default, the one that the destination's extension names.
        shapes: Shapes, by input name, that replace the declared ones. An open batch size is 1.
        signature: The entry point, in a file that has several; by default, its first graph.
        inputs: Tensors, by their names in the file, that become the inputs.
        outputs: Likewise, the outputs.
        channels_last: Whether inputs and outputs that have their channels first get them last.
        disabled_rules: The names of rewrite rules or passes to leave out, or "all".
        memory_limit: The most bytes for the load, and for each session that `quantize` makes.
    """
    loaded, conversion = _prepare(
        model,
        destination,
        format,
        shapes,
        signature,
        inputs,
        outputs,
        channels_last,
        disabled_rules,
        memory_limit,
    )
    return ConvertReport(*_core.convert(loaded, conversion))


def quantize(
    model: Source,
    destination: str | os.PathLike[str],
    data: Iterable[Any] | None = None,
    *,
    test_data: Iterable[Any] | None = None,
    samples: int | None = None,
    scheme: Scheme = "int8",
    method: CalibrationMethod | None = None,
    percentile: float | None = None,
    correct_biases: bool = True,
    equalize: bool = True,
    max_error: float | None = None,
    keep_float: str | Iterable[str] = (),
    integer_io: bool = False,
    threads: int | None = None,
    progress: Progress | bool | None = None,
    html: str | os.PathLike[str] | None = None,
    format: Format | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    signature: str | None = None,
    inputs: str | Iterable[str] = (),
    outputs: str | Iterable[str] = (),
    channels_last: bool = False,
    disabled_rules: str | Iterable[str] = (),
    memory_limit: int | None = None,
) -> QuantizeReport:
    """Quantizes a float model, writes it whole or not at all, and reports what that cost.

    The arguments that are not listed here are those of `convert`.

    Args:
        data: Real inputs, read once and copied. An item is what `Session.run` takes, or the bare
            array of a model with one input. It may lack the batch axis, or hold many samples.
        test_data: Others to measure the errors on; by default, some of `data`.
        samples: How many to take at most, from the start of each of those.
        scheme: "f16", "weights-int8" and "weights-int4" need no data.
        method: How an activation's range follows from its values. By default the better of
            "least-error" and "min-max", or "percentile" if that argument is given.
        percentile: Of the values that "percentile" keeps in range.
        correct_biases: Whether to cancel the mean error of each channel.
        equalize: Whether to even out the channels' ranges between neighbouring layers.
        max_error: Keeps as few layers in float as will hold every output's error within this. If
            that fails, it raises `MaxErrorExceeded`.
        keep_float: Layers, by name or operator, where * is any text.
        integer_io: Whether inputs and outputs are quantized too.
        threads: By default, the big cores that the process may use.
        progress: A function of (stage, done, total), which may raise to stop the work, or whether
            to show a line on standard error. By default, it is shown on a terminal.
        html: Where to write a page of the layers, coloured and ranked by their harm.
    """
    if samples is not None and samples < 1:
        raise Error(f"samples must be at least 1, not {samples}")
    if percentile is not None and method not in (None, "percentile"):
        raise Error(f'percentile needs method="percentile", not "{method}"')
    loaded, conversion = _prepare(
        model,
        destination,
        format,
        shapes,
        signature,
        inputs,
        outputs,
        channels_last,
        disabled_rules,
        memory_limit,
    )
    with _reporting(progress) as report_progress:
        fields = _core.quantize(
            loaded,
            conversion,
            data=None if data is None else _items(data, "data"),
            test_data=None if test_data is None else _items(test_data, "test_data"),
            samples=sys.maxsize if samples is None else samples,
            scheme=scheme,
            method=method if percentile is None else "percentile",
            percentile=percentile,
            correct_biases=correct_biases,
            equalize=equalize,
            max_error=max_error,
            keep_float=as_names(keep_float),
            integer_io=integer_io,
            threads=as_count("threads", threads),
            memory_limit=memory_limit or 0,
            progress=report_progress,
            html=os.fsencode(html or ""),
        )
    report = QuantizeReport(
        outputs=tuple(OutputAccuracy(*output) for output in fields.pop("outputs")),
        layers=tuple(LayerHarm(*layer) for layer in fields.pop("layers")),
        **fields,
    )
    if report.meets_max_error is False:
        worst = max(report.outputs, key=lambda output: output.error)
        raise MaxErrorExceeded(
            f"{os.fsdecode(destination)} is not written: output {worst.name!r} has an error of "
            f"{worst.error:.4g}, and max_error is {max_error}",
            report,
        )
    return report


def _prepare(
    model: Source,
    destination: str | os.PathLike[str],
    format: str | None,
    shapes: Mapping[str, Sequence[int]] | None,
    signature: str | None,
    inputs: str | Iterable[str],
    outputs: str | Iterable[str],
    channels_last: bool,
    disabled_rules: str | Iterable[str],
    memory_limit: int | None,
) -> tuple[_core.Model, _core.Conversion]:
    sizes = as_sizes(shapes)
    inputs = as_names(inputs)
    cut_sizes = {name: sizes.pop(name) for name in inputs if name in sizes}
    conversion = _core.Conversion(
        os.fsencode(destination),
        format,
        inputs,
        as_names(outputs),
        cut_sizes,
        channels_last,
        as_names(disabled_rules),
    )
    return load(model, sizes, signature, memory_limit), conversion


def _items(data: Iterable[Any], name: str) -> Iterator[Inputs]:
    """Each as Session.run takes it. A lone array or mapping is one item."""
    if isinstance(data, str | bytes | os.PathLike):
        raise Error(f"{name} must be arrays, not a path; the command `twite quantize` reads files")
    return map(_as_inputs, [data] if isinstance(data, np.ndarray | Mapping) else data)


def _as_inputs(item: object) -> Inputs:
    if isinstance(item, Mapping):
        return dict(item)
    return item if isinstance(item, list | tuple) else [item]


@contextmanager
def _reporting(progress: Progress | bool | None) -> Iterator[Progress | None]:
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    if callable(progress) or not (on_terminal if progress is None else progress):
        yield progress if callable(progress) else None
        return
    stages = set()

    def show(stage: str, done: int, total: int) -> None:
        if on_terminal:
            print(f"\r{stage} {done}/{total}\x1b[K", end="", file=sys.stderr, flush=True)
        elif stage not in stages:
            print(f"{stage}...", file=sys.stderr, flush=True)
        stages.add(stage)

    try:
        yield show
    finally:
        if on_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
