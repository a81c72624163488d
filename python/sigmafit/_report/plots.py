"""Plots, on matplotlib. Users' names are drawn as plain text, never as mathematics."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from sigmafit._base.arrays import Array
from sigmafit._base.errors import OptionError, extra, printable
from sigmafit._base.output import Path, check_replaceable, replacing

_SIGNATURES: dict[str, bytes | tuple[bytes, ...]] = {
    "png": b"\x89PNG",
    "svg": (b"<?xml", b"<svg"),
    "pdf": b"%PDF",
    "jpg": b"\xff\xd8\xff",
    "jpeg": b"\xff\xd8\xff",
}


class Curve(NamedTuple):
    name: str
    grid: Array
    middle: Array
    lower: Array
    upper: Array
    has_band: bool
    points: tuple[Array, Array] | None
    errors: Array | None


@contextmanager
def canvas(
    ax: Any, out: Path | None, panels: tuple[int, int] = (1, 1), height: float | None = None
) -> Iterator[Any]:
    """Axes to draw on, in so many rows and columns, whose figure is then saved to `out`."""
    if out is not None:
        kind = os.path.splitext(out)[1][1:].lower()
        if kind not in _SIGNATURES:
            raise OptionError("a plot needs a name that ends in .png, .svg, .pdf or .jpg")
        check_replaceable(out, _SIGNATURES[kind], f"a {kind.upper()} picture")
    if ax is None:
        module = extra(
            "matplotlib.pyplot" if out is None else "matplotlib.figure", "plotting", "plot"
        )
        size = (9, 7) if panels != (1, 1) else height and (7, height)
        figure = (module.figure if out is None else module.Figure)(
            layout="constrained", figsize=size
        )
        ax = figure.subplots(*panels)
    elif np.size(ax) != math.prod(panels):
        raise OptionError(f"this plot needs {math.prod(panels)} axes in ax=")
    yield ax
    if out is not None:
        with replacing(out) as file:
            np.ravel(ax)[0].figure.savefig(file, format=kind, dpi=150)


def _label(ax: Any, x: str, y: str, entries: list[tuple[Any, str]], legend_title: str = "") -> None:
    ax.set_xlabel(printable(x), parse_math=False)
    ax.set_ylabel(printable(y), parse_math=False)
    # Set afterwards, since matplotlib treats some labels specially.
    legend = ax.legend(
        [handle for handle, _ in entries], ["label"] * len(entries), title=legend_title or None
    )
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=printable(label), parse_math=False)
    dates = extra("matplotlib.dates", "plotting", "plot")
    for axis in (ax.xaxis, ax.yaxis):
        if isinstance(axis.get_major_locator(), dates.AutoDateLocator):
            axis.set_major_formatter(dates.ConciseDateFormatter(axis.get_major_locator()))


def _drawn(values: Array) -> Array:
    """Dates stay dates, and durations become seconds."""
    if values.dtype.kind == "m":
        seconds: Array = values / np.timedelta64(1, "s")
        return seconds
    return values if values.dtype.kind == "M" else values.astype(float)


def draw_points(ax: Any, x: Array, y: Array, k: int) -> Any:
    crowding = min(1, 15 / np.sqrt(len(x) + 1))
    style = {"s": 3 + 15 * crowding, "alpha": 0.1 + 0.6 * crowding, "rasterized": len(x) > 2000}
    return ax.scatter(_drawn(x), _drawn(y), color=f"C{k}", linewidths=0, **style)


def draw_curves(
    ax: Any, x_name: str, y_names: Sequence[str], curves: Sequence[Curve], note: str
) -> None:
    entries, is_alone = [], len(curves) == 1
    for k, (name, grid, middle, lower, upper, has_band, points, errors) in enumerate(curves):
        if points:
            draw_points(ax, *points, k)
        if points and errors is not None and len(errors) <= 2000 and points[1].dtype.kind != "M":
            ax.errorbar(
                *map(_drawn, points), errors, fmt="none", color=f"C{k}", alpha=0.6, linewidth=1
            )
        color = "C1" if is_alone else f"C{k}"
        band = ax.fill_between(_drawn(grid), lower, upper, color=color, alpha=0.2, linewidth=0)
        entries.append((ax.plot(_drawn(grid), middle, color=color)[0], "fit" if is_alone else name))
        entries += [(band, "95% confidence")] * (is_alone and has_band)
    _label(ax, x_name, ", ".join(y_names[:5]), entries, note)


def draw_observed(ax: Any, targets: Sequence[tuple[str, Array, Array]], note: str) -> None:
    """Each target has a name, fitted values and observed ones."""
    entries = [(draw_points(ax, x, y, k), name) for k, (name, x, y) in enumerate(targets)]
    corner = (ax.get_xlim()[0],) * 2
    entries.append((ax.axline(corner, slope=1, color="0.3", linewidth=1), "perfect fit"))
    names = ", ".join(name for name, _, _ in targets[:5])
    _label(ax, f"fitted {names}", f"observed {names}", entries, note)


def draw_terms(
    ax: Any, terms: Sequence[str], targets: Sequence[tuple[str, Array, Array]], label: str
) -> None:
    """Each target has a name, estimates, and their lower and upper bounds."""
    entries = []
    for k, (name, estimates, bounds) in enumerate(targets):
        places = np.arange(len(terms)) + 0.6 * ((k + 0.5) / len(targets) - 0.5)
        ax.hlines(places, *bounds.T, color=f"C{k}")
        entries.append((ax.plot(estimates, places, "o", color=f"C{k}", markersize=4)[0], name))
    ax.axvline(0, color="0.5", linewidth=1)
    ax.set_yticks(range(len(terms)), [printable(shorten(term)) for term in terms], parse_math=False)
    ax.set_ylim(len(terms) - 0.5, -0.5)
    _label(ax, label, "", entries)


def draw_ranked(ax: Any, targets: Sequence[tuple[str, Array, Array]], label: str) -> None:
    """As `draw_terms`, for too many groups to name. Up to 500 stand for all, at even ranks."""
    entries = []
    for k, (name, estimates, bounds) in enumerate(targets):
        order = np.argsort(estimates)[: np.count_nonzero(~np.isnan(estimates))]
        ranks = np.unique(np.linspace(0, len(order) - 1, min(len(order), 500)).astype(int))
        ax.vlines(ranks + 1, *bounds[order[ranks]].T, color=f"C{k}", alpha=0.3, linewidth=1)
        entries.append((ax.plot(ranks + 1, estimates[order[ranks]], ".", color=f"C{k}")[0], name))
    _label(ax, "groups, by their estimate", label, entries)


def shorten(name: str) -> str:
    return name if len(name) <= 40 else name[:20] + "…" + name[-19:]


def _mark_choice(ax: Any, grid: Array, chosen: float) -> tuple[Any, str]:
    """On an axis that suits the candidates."""
    positive = grid[grid > 0]
    if grid.dtype.kind == "i":
        ax.set_xticks(np.sort(grid)[:: len(grid) // 26 + 1])
    elif len(positive) == len(grid):
        ax.set_xscale("log")
    elif len(positive):
        ax.set_xscale("symlog", linthresh=positive.min())
        ax.set_xlim(left=-positive.min() / 4)
    return ax.axvline(chosen, color="0.5", linewidth=1), "chosen"


def draw_paths(
    ax: Any, x_name: str, grid: Array, chosen: int, terms: Sequence[str], paths: Array
) -> None:
    """A column of `paths` for each term. The largest at the choice get colours and names."""
    sizes, entries = np.abs(paths), []
    order = np.lexsort((-sizes.max(axis=0), -sizes[chosen]))
    marker = "o" if len(grid) <= 30 else ""
    if len(order) > 10:
        ax.plot(grid, paths[:, order[10:]], color="0.8", linewidth=0.7, rasterized=len(order) > 300)
    for number, t in enumerate(order[:10]):
        line = ax.plot(grid, paths[:, t], color=f"C{number}", marker=marker, markersize=3)[0]
        entries.append((line, shorten(terms[t])))
    _mark_choice(ax, grid, grid[chosen])
    _label(ax, x_name, "coefficient times its term's sd", entries)
    ax.get_legend().set(loc="upper left", bbox_to_anchor=(1, 1))


def draw_criterion(
    ax: Any, x_name: str, grid: Array, chosen: float, curves: Mapping[str, Array]
) -> None:
    entries = [(ax.plot(grid, values, ".-")[0], name) for name, values in curves.items()]
    _label(ax, x_name, "criterion", [*entries, _mark_choice(ax, grid, chosen)])


def draw_errors(
    ax: Any, x_name: str, y_name: str, grid: Array, chosen: float, curves: Mapping[str, Array]
) -> None:
    """Each curve has rows of training errors, validation errors and their standard errors."""
    order, entries = np.argsort(grid), []
    for number, (which, curve) in enumerate(curves.items()):
        (train, validation, error), color = curve[:, order], f"C{number}"
        entries.append((ax.plot(grid[order], train, "--", color=color)[0], f"training{which}"))
        size = 3 if len(grid) <= 30 else 1
        bars = ax.errorbar(
            grid[order],
            validation,
            error,
            fmt="o-",
            color=color,
            capsize=size,
            markersize=2 * size,
            elinewidth=size / 2,
        )
        entries.append((bars, f"validation{which}"))
    entries.append(_mark_choice(ax, grid, chosen))
    train, validation, _ = np.stack(list(curves.values()), axis=1)
    if train.min() > 0 and validation.max() > 20 * train.min():
        ax.set_yscale("log")
        # A training error that vanishes would flatten the curves that matter.
        if train.min() < validation.min() / 30:
            ax.set_ylim(validation.min() / 30, 2 * validation.max())
    _label(ax, x_name, y_name, entries)
