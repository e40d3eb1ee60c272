"""PyTorch with cuDNN at its best: batch norm folded, kernels searched for, and one CUDA graph."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.fx.experimental.optimization import fuse

from answers import distance
from gpu_results import Latency

Array = NDArray[np.float32]

torch.set_grad_enabled(False)
torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False


def versions() -> str:
    cudnn = torch.backends.cudnn.version()
    return f"PyTorch {torch.__version__} with cuDNN {cudnn // 10000}.{cudnn // 100 % 100}"


def answer(model: Any, x: Array) -> Array:
    """In f32 on the CPU, with nothing folded."""
    return np.asarray(model(torch.from_numpy(x)))


def _median_ms(call: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs + runs // 4):  # The first ones warm up.
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[-runs:]) * 1e3


def _measure(model: Any, x: Array, right: Array, dtype: Any, layout: Any, runs: int) -> Latency:
    model = fuse(model).to("cuda", dtype, memory_format=layout)
    host = torch.from_numpy(x)
    resident = host.to("cuda", dtype, memory_format=layout)
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):  # cuDNN's search cannot be captured.
            model(resident)
    with torch.cuda.graph(graph, stream=stream):
        y = model(resident)

    def on_device() -> None:
        graph.replay()
        torch.cuda.synchronize()

    def host_to_host() -> Any:
        resident.copy_(host.to("cuda", non_blocking=True))  # Converts on the device.
        graph.replay()
        return y.float().cpu()

    error = distance(host_to_host().numpy(), right)
    return Latency(_median_ms(on_device, runs), _median_ms(host_to_host, runs), error)


def measure(model: Any, x: Array, right: Array, precision: str, runs: int) -> Latency:
    """Each figure is from the layout that does better on it."""
    dtype = {"f32": torch.float32, "f16": torch.float16}[precision]
    first, last = (
        _measure(model, x, right, dtype, layout, runs)
        for layout in (torch.contiguous_format, torch.channels_last)
    )
    return Latency(
        min(first.device_ms, last.device_ms),
        min(first.host_ms, last.host_ms),
        min(first.error, last.error),
    )
