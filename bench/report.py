"""Results as Markdown."""

from pathlib import Path

from engines import ENGINES, RUNTIMES, Twite
from pages import table
from results import CACHED_TWITE, Result, Study, Timing, memory, seconds
from targets import TARGETS


def number(x: float) -> str:
    return f"{x:.0f}" if x >= 99.95 else f"{x:#.3g}"


def _milliseconds(timing: Timing | None) -> str:
    if timing is None:
        return ""
    if timing.status == "refused":
        return "refused"
    text = number(seconds(timing) * 1e3)
    return text if timing.status == "right" else f"wrong ({text})"


def speed_up(lead: float | None) -> str:
    return "" if not lead else f"{lead:.2f}x" if lead >= 1 else f"**{lead:.2f}x**"


def target_table(studies: list[Study]) -> str:
    rows = []
    for target in TARGETS:
        scores = [target.score(study) for study in studies]
        rows.append(
            [
                target.name,
                f"{'at most ' * target.at_most}{target.required:g}x",
                f"{target.aim:g}x" if target.aim else "",
                *(score.text if score else "" for score in scores),
                target.verdict(scores),
            ]
        )
    return table(["", "Target", "Aim", *(s.title for s in studies), "Result"], rows, "---")


def speed_table(results: list[Result], peak: dict[str, float]) -> str:
    names = [e.name for e in ENGINES if any(e.name in r.timings for r in results)]
    rows = []
    for result in results:
        share = result.share_of_limit(peak)
        rows.append(
            [
                result.model,
                number(sum(result.multiply_adds.values()) / 1e6) if share else "",
                *(_milliseconds(result.timings.get(name)) for name in names),
                speed_up(result.lead()),
                f"{share:.0%}" if share else "",
            ]
        )
    return table(["Model", "MMAC", *names, "Speed-up", "Share of limit"], rows)


def start_table(study: Study) -> str:
    rows = []
    for result in study.start:
        names = Twite.name, CACHED_TWITE, RUNTIMES[Path(result.model).suffix].name
        times = [_milliseconds(result.timings[name]) for name in names]
        rows.append([result.model, *times, *(speed_up(result.lead(ours=n)) for n in names[:2])])
    return table(["Model", Twite.name, CACHED_TWITE, "Runtime", "Speed-up", "Cached"], rows)


def memory_table(study: Study) -> str:
    rows = []
    for result in study.speed:
        sizes = {name: number(size / 2**20) for name, size in result.counted(memory).items()}
        rival = result.rival(memory)
        rows.append(
            [
                result.model,
                sizes.get(Twite.name, ""),
                f"{sizes[rival]} ({rival})" if rival else "",
                speed_up(result.lead(memory)),
                f"{result.arena_ratio:.2f}x" if result.arena_ratio else "",
            ]
        )
    return table(["Model", Twite.name, "Leanest peer", "Ratio", "Arena over live set"], rows)


def objections(studies: list[Study]) -> str:
    """Why each engine that is not counted is not."""
    reasons: dict[tuple[str, str, str], str] = {}
    for study in studies:
        for result in study.results():
            for name, timing in result.timings.items():
                if timing.status != "right":
                    reasons.setdefault((name, result.model, timing.status), timing.reason)
    rows = [[*key, reason.replace("|", "/")[:160]] for key, reason in sorted(reasons.items())]
    return table(["Engine", "Model", "Shown as", "Reason"], rows, "---") if rows else ""


def details(studies: list[Study]) -> str:
    """Starts and memory are shown for the first thread count only."""
    first, sections = studies[0], {}
    for study in studies:
        sections[f"Latency on {study.title}, ms"] = speed_table(study.speed, study.peak)
    for title, results in (
        ("on uniform noise", first.noise),
        ("with AVX2 only", [] if first.avx2_is_native else first.avx2),
        ("in bf16", first.bf16),
        ("in f16", first.f16),
    ):
        if results:
            sections[f"Latency {title}, {first.title}, ms"] = speed_table(results, first.peak)
    if first.start:
        sections[f"Load and first run, {first.title}, ms"] = start_table(first)
    sections[f"Peak memory, {first.title}, MiB"] = memory_table(first)
    sections["Not counted"] = objections(studies)
    return "\n\n".join(f"### {title}\n\n{text}" for title, text in sections.items() if text)
