"""Draws the saved results of ``prepare`` and ``search``. Needs the ``benchmarks`` extra."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks import support

# Middle tones on no background, which read on a light page and on a dark one.
INK, BLUE, ORANGE = "#7d8590", "#2f81f7", "#d9730d"
STYLE = {
    **dict.fromkeys(("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 11,
    "font.size": 10,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "fixed",  # The same figures then give the same file.
}


def medians(folder: Path, benchmark: str) -> dict[tuple[str, str], Any]:
    """Rows by their size and kind, from names like "1,000 passages, questions, median"."""
    path = folder / f"{benchmark}.json"
    support.require(path.exists(), f"run `python -m benchmarks.{benchmark}` first.")
    rows = {}
    for row in json.loads(path.read_text(encoding="utf-8"))["rows"]:
        size, kind, figure = row["name"].split(", ")
        if figure == "median":
            rows[size.removesuffix(" passages"), kind] = row
    return rows


def draw_prepare(axes: Axes, rows: dict[tuple[str, str], Any]) -> None:
    sizes, kinds = (list(dict.fromkeys(names)) for names in zip(*rows, strict=True))
    for kind, colour, shift in zip(kinds, (BLUE, ORANGE), (-0.2, 0.2), strict=True):
        found = [rows[size, kind] for size in sizes]
        places = [n + shift for n in range(len(sizes))]
        bars = axes.bar(places, [row["ratio"] for row in found], 0.38, color=colour, label=kind)
        axes.bar_label(bars, [f"{row['ours']:.0f} ms" for row in found], padding=2, fontsize=9)
    axes.axhline(1, color=INK, linestyle="--", linewidth=1, label="floor", zorder=0)
    axes.set_xticks(range(len(sizes)), sizes)
    axes.set(title="prepare with recall, median", xlabel="passages", ylabel="times the floor")
    axes.margins(y=0.35)
    axes.legend(loc="upper center", ncols=3, fontsize=9, columnspacing=1, handlelength=1.4)


def draw_search(axes: Axes, rows: dict[tuple[str, str], Any]) -> None:
    (size, _), first = next(iter(rows.items()))
    names = ["ours", *(kind.replace(" ", "\n") for _, kind in rows)]
    times = [first["ours"], *(row["bare"] for row in rows.values())]
    bars = axes.bar(names, times, 0.6, color=[BLUE, *[INK] * len(rows)])
    axes.bar_label(bars, fmt="%.0f ms", padding=2, fontsize=9)
    axes.set(title=f"search of {size} passages, median", ylabel="ms")
    axes.margins(y=0.15)


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.parser(__doc__)
    flags.add_argument("--output", type=Path, default=support.ROOT / "docs" / "performance.svg")
    given = flags.parse_args(arguments)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(8.4, 3), layout="constrained")
        left, right = figure.subplots(1, 2, width_ratios=(4, 3))
        draw_prepare(left, medians(given.folder, "prepare"))
        draw_search(right, medians(given.folder, "search"))
        figure.savefig(given.output, transparent=True, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
