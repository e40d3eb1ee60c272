"""NumPy and PyTorch on the cases of library.py, and a plain copy."""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from library_cases import Array, Multiplication, Product

torch.set_grad_enabled(False)
torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False


def layer(case: Product, x: Any, weights: Any) -> Callable[[], Any]:
    if case.is_dense:
        out = x.new_empty(len(x), len(weights))
        return lambda: torch.mm(x, weights.T, out=out)
    return lambda: torch.conv2d(x, weights, padding=case.weights[1] // 2, groups=case.groups)


def channels_first(x: Array) -> Any:
    return torch.from_numpy(x).movedim(-1, 1)


def answer(case: Product, x: Array, weights: Array) -> Array:
    """In f32 on the CPU."""
    y = layer(case, channels_first(x).float(), channels_first(weights).float())()
    return np.asarray(y.movedim(1, -1))


@dataclass
class Peers:
    """Each method gives the seconds that one run takes."""

    on_gpu: bool
    threads: int
    burst: int  # The runs between two waits.
    seconds: float  # For each figure.

    def __post_init__(self) -> None:
        self.device = "cuda" if self.on_gpu else "cpu"
        torch.set_num_threads(self.threads)

    def median_seconds(self, run: Callable[[], object]) -> float:
        """The first burst warms up."""
        times: list[float] = []
        while sum(times[1:]) < self.seconds or len(times) < 4:
            start = time.perf_counter()
            for _ in range(self.burst):
                run()
            if self.on_gpu:
                torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        return statistics.median(times[1:]) / self.burst

    def copy(self, size: int) -> float:
        """PyTorch's, or the C library's on each thread if that is faster."""
        source = torch.randint(256, [size], dtype=torch.uint8, device=self.device)
        target = torch.empty_like(source)
        seconds = self.median_seconds(lambda: target.copy_(source))
        if self.on_gpu:
            return seconds
        shares = [np.array_split(x.numpy(), self.threads) for x in (target, source)]
        with ThreadPoolExecutor(self.threads) as pool:
            return min(seconds, self.median_seconds(lambda: list(pool.map(np.copyto, *shares))))

    def numpy(self, case: Multiplication, a: Array, b: Array, repeats: int) -> float | None:
        is_complex = case.operator == "complex_mul"
        if self.on_gpu or (is_complex and a.dtype == np.float16):
            return None
        a = np.stack([a] * repeats)
        b = b if case.broadcasts else np.stack([b] * repeats)
        if is_complex:
            a, b = a.view(np.complex64), b.view(np.complex64)
        out = np.empty(a.shape, a.dtype if is_complex else case.result["dtype"])
        return self.median_seconds(lambda: np.multiply(a, b, out=out, dtype=out.dtype))

    def pytorch(self, case: Multiplication, a: Array, b: Array, repeats: int) -> float:
        x, y = (torch.from_numpy(z).to(self.device) for z in (a, b))
        x = torch.stack([x] * repeats)
        y = y if case.broadcasts else torch.stack([y] * repeats)
        out = torch.empty_like(x, dtype=getattr(torch, case.result["dtype"]))
        if case.operator == "complex_mul":
            x, y, out = map(torch.view_as_complex, (x, y, out))
        return self.median_seconds(lambda: torch.mul(x, y, out=out))

    def pytorch_product(self, case: Product, x: Array, weights: Array) -> float:
        """In the layout that is faster."""
        last = [channels_first(z).to(self.device) for z in (x, weights)]
        layouts = [last] if case.is_dense else [last, [z.contiguous() for z in last]]
        return min(self.median_seconds(layer(case, *operands)) for operands in layouts)

    def versions(self) -> str:
        libraries = f"PyTorch {torch.__version__}"
        if self.on_gpu:
            return f"{torch.cuda.get_device_name()}; {libraries}"
        return f"NumPy {np.__version__}; {libraries}"
