"""What gpu.py measured, and the same as Markdown."""

from collections.abc import Callable
from dataclasses import dataclass, field

from answers import FLOAT_TOLERANCE, LOOSEST_TOLERANCE
from pages import table
from report import number, speed_up

PYTORCH = "PyTorch"
MODELS = {"mobilenet_v2": "MobileNetV2", "resnet50": "ResNet-50"}
# The least speed-up over PyTorch, for each precision and batch.
TARGETS = {("f32", 1): 1.25, ("f16", 1): 1.0, ("f32", 32): 1.0, ("f16", 32): 1 / 1.5}


@dataclass
class Latency:
    device_ms: float
    host_ms: float
    error: float  # Relative L2, from f32 PyTorch on the CPU.


@dataclass
class Cell:
    model: str
    precision: str
    batch: int
    latencies: dict[str, Latency] = field(default_factory=dict)  # PyTorch's, and each setting's.

    @property
    def name(self) -> str:
        return f"{self.model}_{self.precision}_{self.batch}"

    def is_right(self, engine: str) -> bool:
        """Twite may be twice as far out as PyTorch is at the same precision."""
        allowed = min(max(FLOAT_TOLERANCE, 2 * self.latencies[PYTORCH].error), LOOSEST_TOLERANCE)
        return self.latencies[engine].error <= allowed

    def heading(self) -> list[str]:
        return [MODELS[self.model], self.precision, str(self.batch)]


HEADING = ["Model", "Precision", "Batch"]


def latency_table(cells: list[Cell], figure: Callable[[Latency], float], targets: bool) -> str:
    engines = list(cells[0].latencies)
    settings = [engine for engine in engines if engine != PYTORCH]
    rows = []
    for cell in cells:
        ms = {engine: figure(cell.latencies[engine]) for engine in engines}
        times = [number(ms[e]) if cell.is_right(e) else f"wrong ({number(ms[e])})" for e in engines]
        leads = [speed_up(ms[PYTORCH] / ms[s] if cell.is_right(s) else None) for s in settings]
        target = [f"{TARGETS[cell.precision, cell.batch]:.2f}x"] * targets
        rows.append([*cell.heading(), *times, *leads, *target])
    leads = [f"Speed-up, {setting.lower()}" for setting in settings]
    return table([*HEADING, *engines, *leads, *["Target"] * targets], rows)


def error_table(cells: list[Cell]) -> str:
    rows = [[*c.heading(), *(f"{x.error:.1e}" for x in c.latencies.values())] for c in cells]
    return table([*HEADING, *cells[0].latencies], rows)


def parts(machine: str, cells: list[Cell], starts: dict[str, float]) -> dict[str, str]:
    """By their names in docs/gpu-performance.md."""
    return {
        "machine": machine,
        "device": latency_table(cells, lambda x: x.device_ms, targets=True),
        "host": latency_table(cells, lambda x: x.host_ms, targets=False),
        "errors": error_table(cells),
        "start": table(["Warm caches", "ms"], ([k, number(ms)] for k, ms in starts.items())),
    }
