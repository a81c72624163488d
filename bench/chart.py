"""The README's chart."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from race import OURS, OURS_AVX2, REFERENCE
from report import Results, duration, factor

_OURS, _OTHERS = "#1f6fb2", "#a6adb4"


def _bars(
    ax: Any, title: str, values: dict[str, float], label: Callable[[float], str], colors: Any
) -> None:
    bars = ax.barh(list(values), list(values.values()), color=colors)
    ax.bar_label(bars, list(map(label, values.values())), padding=3)
    ax.set_title(title, loc="left", fontweight="bold")
    ax.invert_yaxis()
    ax.xaxis.set_visible(False)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def _entrants(ax: Any, title: str, values: dict[str, float], label: Callable[[float], str]) -> None:
    named = {
        "plain Python loops" if name == REFERENCE else name: value for name, value in values.items()
    }
    _bars(ax, title, named, label, [_OURS if name == OURS else _OTHERS for name in values])


def draw(results: Results, path: Path) -> None:
    with mpl.rc_context({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "sigmafit"}):
        figure = Figure((11, 6.4), layout="constrained")
        axes = figure.subplot_mosaic(
            [["ratios", "line"], ["ratios", "digits"]], width_ratios=[1, 1]
        )

        rows = [row for row in results.rows if row.headline]
        ratios = {f"{row.name}\nagainst {row.peers[0]}": row.ratio() for row in rows}
        _bars(
            axes["ratios"],
            "Times as fast as the fastest peer (log scale; dashes at 1x)",
            ratios,
            factor,
            _OURS,
        )
        axes["ratios"].set(
            xscale="log", xlim=(min(1, 0.9 * min(ratios.values())), 2 * max(ratios.values()))
        )
        axes["ratios"].axvline(1, color="0.2", linewidth=0.8, linestyle="--")

        line = next(row for row in results.rows if REFERENCE in row.seconds)
        times = {
            name: s
            for name, s in sorted(line.seconds.items(), key=lambda item: item[1])
            if name != OURS_AVX2
        }
        _entrants(axes["line"], f"Time for a {line.name} (log scale)", times, duration)
        axes["line"].set(xscale="log", xlim=(min(times.values()) / 3, 5 * max(times.values())))

        worst = results.worst_digits()
        _entrants(axes["digits"], "Correct digits on the worst NIST set", worst, "{:.1f}".format)
        axes["digits"].set_xlim(0, 16)
        figure.savefig(path, metadata={"Date": None})
