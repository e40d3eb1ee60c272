"""Results, and their table."""

import statistics
from dataclasses import dataclass, field
from typing import Literal

from engines import ENGINES, Twite


@dataclass
class Timing:
    """One engine on one model."""

    status: Literal["right", "wrong", "refused"] = "right"
    reason: str = ""
    first_run_seconds: float | None = None  # With loading.
    rounds: list[float] = field(default_factory=list)  # The median seconds of each.


@dataclass
class Result:
    model: str
    quantized: bool
    timings: dict[str, Timing] = field(default_factory=dict)
    multiply_adds: dict[str, int] = field(default_factory=dict)  # For "f32" and "int8".

    def counted_seconds(self) -> dict[str, float]:
        return {name: min(t.rounds) for name, t in self.timings.items() if t.status == "right"}

    def speedup(self) -> float | None:
        """Over the fastest peer that is right."""
        peers = self.counted_seconds()
        ours = peers.pop(Twite.name, None)
        return min(peers.values()) / ours if ours and peers else None

    def share_of_limit(self, peak: dict[str, float]) -> float | None:
        ours = self.counted_seconds().get(Twite.name)
        return ours and sum(n / peak[kind] for kind, n in self.multiply_adds.items()) / ours


def _cell(timing: Timing | None) -> str:
    if timing is None:
        return ""
    if timing.status == "refused":
        return "refused"
    milliseconds = f"{min(timing.rounds) * 1e3:.4g}"
    return milliseconds if timing.status == "right" else f"wrong ({milliseconds})"


def markdown(results: list[Result], peak: dict[str, float]) -> str:
    names = [e.name for e in ENGINES if any(e.name in r.timings for r in results)]
    rows = [["Model", "MMAC", *(f"{name}, ms" for name in names), "Speed-up", "Share of limit"]]
    rows.append(["---"] + ["---:"] * (len(rows[0]) - 1))
    for result in results:
        speedup, share = result.speedup(), result.share_of_limit(peak)
        rows.append(
            [
                result.model,
                f"{sum(result.multiply_adds.values()) / 1e6:.4g}" if share else "",
                *(_cell(result.timings.get(name)) for name in names),
                f"{speedup:.2f}x" if speedup else "",
                f"{share:.0%}" if share else "",
            ]
        )
    lines = [f"| {' | '.join(row)} |" for row in rows] + [""]

    for kind, quantized in (("float", False), ("quantized", True)):
        group = [r.speedup() for r in results if r.quantized == quantized]
        if speedups := [speedup for speedup in group if speedup]:
            mean, count = statistics.geometric_mean(speedups), f"{len(speedups)} of {len(group)}"
            lines.append(f"- Geometric mean of the speed-up, {count} {kind} models: {mean:.2f}x")
    for result in results:
        for name, timing in result.timings.items():
            if timing.status != "right":
                lines.append(f"- {name} on {result.model}, {timing.status}: {timing.reason[:200]}")
    return "\n".join(lines)
