"""What the plot of a fit shows."""

from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.settings import thread_limit
from sigmafit._core import Quantity
from sigmafit._data.arrays import as_quantity
from sigmafit._data.faults import explained
from sigmafit._data.rows import Rows
from sigmafit._data.sample import sample_of
from sigmafit._data.table import Work
from sigmafit._model.columns import Columns
from sigmafit._report.plots import Curve, draw_curves, draw_observed
from sigmafit._results.per_row import Predicted

SAMPLE_SIZE = 20_000
CURVE_POINTS = 400


def from_seconds(values: Array, quantity: Quantity) -> Array:
    return values if quantity == Quantity.NUMBER else as_quantity(values * 1e9, 0, quantity)


def draw_fit(
    ax: Any,
    solution: _core.Solution,
    columns: Columns,
    rows: Rows | None,
    band: Work[Predicted] | None,
) -> None:
    """With a `band`, which needs one predictor, a curve. Otherwise observed against fitted."""
    sums, width = solution.moments, len(columns.x)
    x_quantities, y_quantities = sums.quantities[:width], sums.quantities[width:]
    note, x, y = "", [], []
    if rows:
        sample = sample_of(rows, SAMPLE_SIZE, thread_limit(None))
        note = "" if sample.is_whole else f"a sample of {SAMPLE_SIZE:,} rows"
        x, y = sample.columns[: -len(columns.y)], sample.columns[-len(columns.y) :]
        with explained(columns):
            fitted = _core.predict((x, None, None), 1, None, solution)[0].T
    if band is None:
        shown = map(from_seconds, fitted, y_quantities)
        draw_observed(ax, list(zip(columns.y, shown, y, strict=True)), note)
        return
    span = np.linspace(
        np.nanmin(sums.least()[:, 0]), np.nanmax(sums.greatest()[:, 0]), CURVE_POINTS
    )
    grid = from_seconds(span, x_quantities[0])
    values = band((grid, None, None), 1, None)[0].T.reshape(3, len(columns.y), -1)
    curves = []
    for k, name in enumerate(columns.y):
        is_date = y_quantities[k] == Quantity.TIME_STAMP
        middle, lower, upper = (
            from_seconds(v, y_quantities[k]) if is_date else v for v in values[:, k]
        )
        has_band = bool(np.isfinite(values[1, k]).any())
        curves.append(Curve(name, middle, lower, upper, has_band, (x[0], y[k]) if rows else None))
    draw_curves(
        ax,
        columns.x[0] + " (s)" * (x_quantities[0] == Quantity.DURATION),
        columns.y,
        grid,
        curves,
        note,
    )
