"""The speed-up on each model, as a picture."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from results import Study

WIN, LOSS = "#2a78b5", "#d1603d"


def draw(studies: list[Study], path: Path) -> None:
    """A panel for each thread count. Bars start at parity, on a scale of ratios."""
    models = [result.model for result in studies[0].speed]
    leads = [lead for study in studies for result in study.speed if (lead := result.lead())]
    figure = Figure((10, 1.2 + 0.26 * len(models)), layout="constrained")
    panels = figure.subplots(1, len(studies), sharex=True, sharey=True, squeeze=False)[0]
    for panel, study in zip(panels, studies, strict=True):
        for row, result in enumerate(study.speed):
            lead = result.lead()
            if lead:
                panel.barh(row, lead - 1, 0.7, left=1, color=WIN if lead >= 1 else LOSS)
            label = f"  {lead:.2f}x  {result.rival()}" if lead else "  no figure"
            panel.text(max(lead or 1, 1), row, label, va="center", fontsize=8)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set_xscale("log")
        panel.xaxis.set_minor_locator(NullLocator())
        ticks = [0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 16]
        panel.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
        panel.set_yticks(range(len(models)), models, fontsize=9)
        panel.set_title(study.title, fontsize=10)
        panel.spines[["top", "right", "left"]].set_visible(False)
        panel.tick_params(left=False)
    low, high = 0.9 * min([1, *leads]), max([1.5, *leads])
    panels[0].set(xlim=(low, high * (high / low) ** 0.5), ylim=(len(models) - 0.4, -0.6))
    figure.suptitle("Twite's speed-up over the fastest peer, which each bar names", fontsize=11)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "twite"}):
        figure.savefig(path, metadata={"Date": None})
