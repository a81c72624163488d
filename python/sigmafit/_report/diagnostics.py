"""The four panels by which a regression is usually checked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sigmafit._base.arrays import Array
from sigmafit._base.errors import printable
from sigmafit._report.plots import draw_points, shorten


class Residuals(NamedTuple):
    name: str
    fitted: Array
    residuals: Array
    leverage: Array
    standardized: Array


def _scatter(ax: Any, x: Array, y: Array, k: int, trend_color: str) -> None:
    """With a trend through the means of equal shares of the points."""
    is_shown = np.isfinite(x) & np.isfinite(y)
    x, y = x[is_shown], y[is_shown]
    draw_points(ax, x, y, k)
    if len(x) >= 20:
        cuts = np.quantile(x, np.linspace(0, 1, min(int(len(x) ** 0.35), 20) + 1)[1:-1])
        shares = np.unique(np.searchsorted(cuts, x), return_inverse=True)[1]
        means = (np.bincount(shares, values) / np.bincount(shares) for values in (x, y))
        ax.plot(*means, color=trend_color, linewidth=1.5)


def draw_diagnostics(axes: Any, targets: Sequence[Residuals], rank: int, note: str) -> None:
    from scipy.special import ndtri

    pattern, normal, spread, influence = np.ravel(axes)
    for k, (_, fitted, residuals, leverage, standardized) in enumerate(targets):
        color = "C3" if len(targets) == 1 else f"C{k}"
        _scatter(pattern, fitted, residuals, k, color)
        _scatter(spread, fitted, np.sqrt(np.abs(standardized)), k, color)
        draw_points(influence, leverage, standardized, k)
        ordered = np.sort(standardized[np.isfinite(standardized)])
        draw_points(normal, ndtri((np.arange(len(ordered)) + 0.5) / len(ordered)), ordered, k)
    guide = {"color": "0.4", "linewidth": 1, "linestyle": ":"}
    pattern.axhline(0, **guide)
    influence.axhline(0, **guide)
    normal.axline((0, 0), slope=1, **guide)
    _draw_cooks_distances(influence, rank)
    texts = (
        ("Residuals against fitted", "fitted", "residual"),
        ("Normal quantiles", "normal quantile", "standardised residual"),
        ("Scale and location", "fitted", "√|standardised residual|"),
        ("Residuals against leverage", "leverage", "standardised residual"),
    )
    for ax, (title, x, y) in zip(np.ravel(axes), texts, strict=True):
        ax.set(title=title, xlabel=x, ylabel=y)
        ax.locator_params(axis="x", nbins=6)
    names = ", ".join(shorten(target.name) for target in targets[:5])
    pattern.figure.suptitle(printable(names + f" ({note})" * bool(note)), parse_math=False)


def _draw_cooks_distances(ax: Any, rank: int) -> None:
    """Those of 0.5 and 1, where they are in view."""
    widest, limits = ax.get_xlim()[1], ax.get_ylim()
    leverage = np.linspace(0, min(widest, 1), 200)[1:]
    for distance, style in ((0.5, "--"), (1, "-.")):
        reach = np.sqrt(distance * rank * (1 - leverage) / leverage)
        if reach[-1] < max(map(abs, limits)):
            ax.plot(
                leverage,
                reach,
                style,
                color="0.4",
                linewidth=1,
                label=f"Cook's distance {distance}",
            )
            ax.plot(leverage, -reach, style, color="0.4", linewidth=1)
            ax.legend(fontsize="small")
    ax.set(xlim=(0, widest), ylim=limits)
