"""Plots, on matplotlib. Users' names are drawn as plain text, never as mathematics."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sigmafit import _core
from sigmafit._base.errors import OptionError, extra
from sigmafit._base.settings import thread_limit
from sigmafit._data.arrays import Array
from sigmafit._data.rows import gather_like
from sigmafit._data.sample import Sample, as_quantity, sample_of
from sigmafit._model.columns import DURATION, NUMBER, TIME_STAMP
from sigmafit._report.summary import printable

if TYPE_CHECKING:
    from sigmafit._api.select import Selection
    from sigmafit._results.fit import Fit

SAMPLE_SIZE = 20_000
_CURVE_POINTS = 400


def _axes(ax: Any) -> Any:
    return (
        extra("matplotlib.pyplot", "plotting", "plot").subplots(layout="constrained")[1]
        if ax is None
        else ax
    )


def _label(ax: Any, x: str, y: str, entries: list[tuple[Any, str]], legend_title: str = "") -> None:
    ax.set_xlabel(printable(x), parse_math=False)
    ax.set_ylabel(printable(y), parse_math=False)
    # Set afterwards, since matplotlib treats some labels specially.
    legend = ax.legend(
        [handle for handle, _ in entries], ["label"] * len(entries), title=legend_title or None
    )
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=printable(label), parse_math=False)


def _drawn(values: Array) -> Array:
    """Dates stay dates, and durations become seconds."""
    if values.dtype.kind == "m":
        seconds: Array = values / np.timedelta64(1, "s")
        return seconds
    return values if values.dtype.kind == "M" else values.astype(float)


def _from_seconds(values: Array, quantity: int) -> Array:
    return values if quantity == NUMBER else as_quantity(values * 1e9, 0, quantity)


def _points(ax: Any, x: Array, y: Array, k: int) -> Any:
    crowding = min(1, 15 / np.sqrt(len(x) + 1))
    style = {"s": 3 + 15 * crowding, "alpha": 0.1 + 0.6 * crowding, "rasterized": len(x) > 2000}
    return ax.scatter(_drawn(x), _drawn(y), color=f"C{k}", linewidths=0, **style)


def plot_fit(fit: "Fit", x: Any, y: Any, data: Any, ax: Any) -> Any:
    dates = extra("matplotlib.dates", "plotting", "plot")
    columns, quantities = fit._columns, fit._solution.moments.quantities
    width = len(columns.x)
    sample = None
    if x is not None or y is not None or data is not None:
        with gather_like(columns, x, y, None, data) as rows:
            sample = sample_of(rows, SAMPLE_SIZE, thread_limit(None), None)
            try:
                fitted, _ = _core.predict(
                    (sample.columns[:width], None, None), 1, None, fit._solution
                )
            except _core.Fault as fault:
                raise rows.explain(fault) from None
    elif width != 1:
        raise OptionError("a plot of several predictors needs the rows: pass x and y, or data=")

    ax = _axes(ax)
    targets = columns.y[0] if len(columns.y) == 1 else ", ".join(columns.y[:5])
    note = f"a sample of {SAMPLE_SIZE:,} rows" if sample and not sample.is_whole else ""
    if width == 1:
        x_name = columns.x[0] + (" (s)" if quantities[0] == DURATION else "")
        _label(ax, x_name, targets, _draw_curves(ax, fit, sample), note)
    elif sample:
        entries = [
            (
                _points(
                    ax,
                    _from_seconds(fitted[:, k], quantities[width + k]),
                    sample.columns[width + k],
                    k,
                ),
                name,
            )
            for k, name in enumerate(columns.y)
        ]
        corner = (ax.get_xlim()[0],) * 2
        entries.append((ax.axline(corner, slope=1, color="0.3", linewidth=1), "perfect fit"))
        _label(ax, f"fitted {targets}", f"observed {targets}", entries, note)
    for axis in (ax.xaxis, ax.yaxis):
        if isinstance(axis.get_major_locator(), dates.AutoDateLocator):
            axis.set_major_formatter(dates.ConciseDateFormatter(axis.get_major_locator()))
    return ax


def _draw_curves(ax: Any, fit: "Fit", sample: Sample | None) -> list[tuple[Any, str]]:
    sums = fit._solution.moments
    quantities = sums.quantities
    span = np.linspace(sums.least()[:, 0].min(), sums.greatest()[:, 0].max(), _CURVE_POINTS)
    grid = _from_seconds(span, quantities[0])
    curves = [
        values.reshape(len(grid), -1)
        for values in fit._per_row(
            fit._interval_work("confidence", 0.95, None), grid, None, None, None
        )
    ]
    entries = []
    for k, name in enumerate(fit._columns.y):
        quantity = TIME_STAMP if quantities[1 + k] == TIME_STAMP else NUMBER
        middle, lower, upper = (_from_seconds(values[:, k], quantity) for values in curves)
        if sample:
            _points(ax, sample.columns[0], sample.columns[1 + k], k)
        is_alone = len(fit._columns.y) == 1
        color = "C1" if is_alone else f"C{k}"
        band = ax.fill_between(_drawn(grid), lower, upper, color=color, alpha=0.2, linewidth=0)
        entries.append((ax.plot(_drawn(grid), middle, color=color)[0], "fit" if is_alone else name))
        if is_alone and np.isfinite(curves[1]).any():
            entries.append((band, "95% confidence"))
    return entries


def plot_selection(selection: "Selection", ax: Any) -> Any:
    """Against the degree, or where there is only one, against the ridge."""
    ax = _axes(ax)
    targets = selection.fit._columns.y
    shape = (len(targets), len(selection.degrees), len(selection.ridges))
    tables = np.stack(
        [selection.train_mse, selection.validation_mse, selection.validation_se]
    ).reshape(3, *shape)
    by_ridge = len(selection.degrees) == 1 < len(selection.ridges)
    grid = np.array(selection.ridges if by_ridge else selection.degrees)
    order = np.argsort(grid)
    tables = (tables.swapaxes(2, 3) if by_ridge else tables)[:, :, order]

    # Several targets get a curve each, at the chosen ridge; one target gets one per ridge.
    if len(targets) > 1:
        chosen = 0 if by_ridge else selection.ridges.index(selection.ridge)
        curves = {f", {name}": tables[:, k, :, chosen] for k, name in enumerate(targets)}
    elif tables.shape[3] > 1:
        curves = {f", ridge {r:g}": tables[:, 0, :, j] for j, r in enumerate(selection.ridges)}
    else:
        curves = {"": tables[:, 0, :, 0]}
    entries = []
    for number, (which, (train, validation, error)) in enumerate(curves.items()):
        color = f"C{number}"
        entries.append((ax.plot(grid[order], train, "--", color=color)[0], f"training{which}"))
        bars = ax.errorbar(grid[order], validation, error, fmt="o-", color=color, capsize=3)
        entries.append((bars, f"validation{which}"))
    best = selection.ridge if by_ridge else selection.degree
    entries.append((ax.axvline(best, color="0.5", linewidth=1), "chosen"))

    if not by_ridge:
        ax.set_xticks(grid)
    elif grid.min() > 0:
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=grid[order[1]])
        ax.set_xlim(left=-grid[order[1]] / 4)
    if tables[0].min() > 0 and tables[1].max() > 20 * tables[0].min():
        ax.set_yscale("log")
    of_target = f" of {targets[0]}" if len(targets) == 1 else ""
    _label(ax, "ridge" if by_ridge else "degree", f"mean squared error{of_target}", entries)
    return ax
