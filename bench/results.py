"""What was measured."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from engines import Twite

CACHED_TWITE = "Twite, cached"


@dataclass
class Timing:
    """One engine on one model."""

    status: Literal["right", "wrong", "refused"] = "right"
    reason: str = ""
    error: float = 0  # Relative L2, of its worst output.
    first_run_seconds: float = 0  # With loading.
    peak_bytes: int = 0
    rounds: list[float] = field(default_factory=list)  # The seconds of each.


def seconds(timing: Timing) -> float:
    return min(timing.rounds)


def memory(timing: Timing) -> float:
    return timing.peak_bytes


Figure = Callable[[Timing], float]


@dataclass
class Result:
    """Some engines on one model."""

    model: str
    quantized: bool
    timings: dict[str, Timing] = field(default_factory=dict)
    multiply_adds: dict[str, int] = field(default_factory=dict)  # For "f32" and "int8".
    arena_ratio: float | None = None  # Over the largest set of tensors that are alive at once.

    def counted(self, figure: Figure = seconds) -> dict[str, float]:
        return {name: figure(t) for name, t in self.timings.items() if t.status == "right"}

    def rival(self, figure: Figure = seconds) -> str | None:
        """The best peer that is right."""
        peers = {n: x for n, x in self.counted(figure).items() if not n.startswith(Twite.name)}
        return min(peers, key=peers.__getitem__, default=None)

    def lead(self, figure: Figure = seconds, ours: str = Twite.name) -> float | None:
        """The rival's figure over Twite's."""
        figures, rival = self.counted(figure), self.rival(figure)
        return figures[rival] / figures[ours] if rival and ours in figures else None

    def share_of_limit(self, peak: dict[str, float]) -> float | None:
        ours = self.counted().get(Twite.name)
        return ours and sum(n / peak[kind] for kind, n in self.multiply_adds.items()) / ours


@dataclass
class Study:
    """Every comparison at one thread count. One that was not made is empty."""

    threads: int
    peak: dict[str, float]  # Multiply-adds per second.
    speed: list[Result] = field(default_factory=list)
    noise: list[Result] = field(default_factory=list)
    avx2: list[Result] = field(default_factory=list)
    bf16: list[Result] = field(default_factory=list)
    f16: list[Result] = field(default_factory=list)
    start: list[Result] = field(default_factory=list)
    exact: dict[str, bool] = field(default_factory=dict)  # Under AVX2, by model.
    avx2_is_native: bool = False  # Then the caps change nothing, and `avx2` is a part of `speed`.

    @property
    def title(self) -> str:
        return f"{self.threads} thread{'s' * (self.threads > 1)}"

    def results(self) -> list[Result]:
        return [*self.speed, *self.noise, *self.avx2, *self.bf16, *self.f16, *self.start]

    def twite_is_right(self) -> bool:
        ours = (t for r in self.results() for n, t in r.timings.items() if n.startswith(Twite.name))
        return all(t.status == "right" for t in ours) and all(self.exact.values())
