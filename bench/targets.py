"""What Twite must reach, and where it aims."""

import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from engines import Twite
from results import CACHED_TWITE, Figure, Result, Study, memory, seconds

ARENA_LIMIT = 1.1


@dataclass(frozen=True)
class Score:
    text: str
    value: float | None  # None misses every target.


def leads(
    results: Iterable[Result], figure: Figure = seconds, ours: str = Twite.name
) -> dict[str, float | None]:
    """By model, for those that a peer runs. None where Twite is wrong or refuses."""
    return {r.model: r.lead(figure, ours) for r in results if r.rival()}


def lowest(by_model: dict[str, float | None]) -> Score | None:
    if not by_model:
        return None
    model = min(by_model, key=lambda name: by_model[name] or 0)
    lead = by_model[model]
    return Score(f"{lead:.2f}x ({model})" if lead else f"fails on {model}", lead)


def mean(by_model: dict[str, float | None]) -> Score | None:
    values = [lead for lead in by_model.values() if lead]
    if not values or len(values) < len(by_model):
        return lowest(by_model)
    value = statistics.geometric_mean(values)
    return Score(f"{value:.2f}x (lowest {min(values):.2f}x)", value)


def _avx2(study: Study) -> Score | None:
    inexact = [model for model, exact in study.exact.items() if not exact]
    return Score(f"not exact on {inexact[0]}", None) if inexact else mean(leads(study.avx2))


def _bf16(study: Study) -> Score | None:
    if not (score := mean(leads(study.bf16))):
        return None
    errors = (
        f"{max(r.timings[name].error for r in study.bf16):.2g} in {name}"
        for name in study.bf16[0].timings
    )
    return Score(f"{score.text}; largest error {', '.join(errors)}", score.value)


def _arena(study: Study) -> Score | None:
    ratios = [(r.arena_ratio, r.model) for r in study.speed if r.arena_ratio]
    if not ratios:
        return None
    ratio, model = max(ratios)
    return Score(f"{ratio:.2f}x ({model})", ratio)


@dataclass(frozen=True)
class Target:
    name: str
    score: Callable[[Study], Score | None]
    required: float
    aim: float | None = None
    at_most: bool = False

    def verdict(self, scores: list[Score | None]) -> str:
        values = [score.value for score in scores if score]

        def meets(bar: float | None) -> bool:
            return all(v and bar and (v <= bar if self.at_most else v >= bar) for v in values)

        if not values:
            return "not measured"
        if not meets(self.required):
            return "**missed**"
        return "reached, and the aim too" if meets(self.aim) else "reached"


TARGETS = [
    Target("Float models", lambda s: mean(leads(r for r in s.speed if not r.quantized)), 1.25, 1.5),
    Target("Quantized models", lambda s: mean(leads(r for r in s.speed if r.quantized)), 2, 3),
    Target("Quantized models, on uniform noise", lambda s: mean(leads(s.noise)), 2, 3),
    Target("The worst single model", lambda s: lowest(leads(s.speed)), 1, 1.2),
    Target("AVX2 only, against OpenVINO, and exact", _avx2, 1, 1.3),
    Target("bf16, against OpenVINO's", _bf16, 1, 1.2),
    Target("Load and first run, against the file's runtime", lambda s: mean(leads(s.start)), 1),
    Target("The same, with a warm cache", lambda s: mean(leads(s.start, ours=CACHED_TWITE)), 1, 10),
    Target(
        "Peak memory, the leanest peer's over Twite's", lambda s: mean(leads(s.speed, memory)), 1, 2
    ),
    Target("Arena over the largest live set, at worst", _arena, ARENA_LIMIT, at_most=True),
]
