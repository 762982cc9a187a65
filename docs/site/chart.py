"""Draws docs/speed.svg from the tables of docs/performance.md, so that the two cannot disagree."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[1]

# Each panel's title, and the sections whose tables it shows.
PANELS = {
    "trees": ("Trees and sequences, against DyNet and PyTorch", ["Trees and sequences"]),
    "matrices": ("Graph nets and transformers, against PyTorch", ["Matrices"]),
    "small": ("Small jobs, against code written by hand", ["Single requests", "Search"]),
}
MODES = {"infer": ("Inference", "#0072b2"), "train": ("Training", "#e69f00")}
TICKS = (0.25, 0.5, 1, 2, 4)
BAR_HEIGHT = 0.4
STYLE = {
    "font.size": 9,
    "svg.hashsalt": "copse",  # The ids in the file are otherwise random.
}

Ratios = dict[str, dict[str, float]]  # By model, and then by mode.


def table_rows(page: str, heading: str) -> Iterator[dict[str, str]]:
    """The rows of every table in a section, keyed by the names of their columns."""
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    for table in re.findall(r"(?:^\|.*\n)+", section, re.MULTILINE):
        names, _, *rows = (re.findall(r" *([^|]*?) *\|", line[1:]) for line in table.splitlines())
        yield from (dict(zip(names, row, strict=True)) for row in rows)


def ratios_in(page: str, headings: list[str]) -> Ratios:
    ratios: Ratios = {}
    for heading in headings:
        for row in table_rows(page, heading):
            by_mode = ratios.setdefault(row["model"], {})
            by_mode[row.get("mode", "infer")] = float(row["ratio"].removesuffix("x"))
    return ratios


def draw_panel(axes: Any, title: str, ratios: Ratios) -> None:
    """Bars start at a ratio of one, so those that point left are losses."""
    for place, by_mode in enumerate(ratios.values()):
        for index, (mode, ratio) in enumerate(by_mode.items()):
            name, colour = MODES[mode]
            middle = place + (index - (len(by_mode) - 1) / 2) * BAR_HEIGHT
            bar = axes.barh(middle, ratio - 1, BAR_HEIGHT, left=1, color=colour, label=name)
            axes.bar_label(bar, [f"{ratio:.2f}"], padding=2, fontsize=7)
    axes.set_title(title, loc="right", fontsize=9, fontweight="bold")
    axes.set_yticks(range(len(ratios)), list(ratios))
    axes.set(xscale="log", xlim=(TICKS[0] / 2, TICKS[-1] * 2), ylim=(len(ratios) - 0.5, -0.5))
    axes.set_xticks(TICKS, [f"{tick}x" for tick in TICKS])
    axes.minorticks_off()
    axes.tick_params(left=False)
    axes.spines[["left", "right", "top"]].set_visible(False)
    axes.axvline(1, color="black", linewidth=0.8)


def main() -> None:
    page = (DOCS / "performance.md").read_text()
    figure = Figure(figsize=(10, 4.6), layout="constrained")
    panels = figure.subplot_mosaic([["trees", "matrices"], ["trees", "small"]], sharex=True)
    for name, (title, headings) in PANELS.items():
        draw_panel(panels[name], title, ratios_in(page, headings))
    bars, names = panels["trees"].get_legend_handles_labels()
    panels["trees"].legend(bars[: len(MODES)], names[: len(MODES)], loc="lower left", frameon=False)
    figure.supxlabel("Copse's speed over that of the fastest peer", fontsize=9)
    figure.savefig(DOCS / "speed.svg", metadata={"Creator": None, "Date": None})


if __name__ == "__main__":
    with matplotlib.rc_context(STYLE):
        main()
