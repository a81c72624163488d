"""What the plot of a fit shows."""

from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import OptionError
from sigmafit._base.output import Path
from sigmafit._base.settings import thread_limit
from sigmafit._core import Quantity
from sigmafit._data.arrays import as_quantity
from sigmafit._data.faults import explained
from sigmafit._data.gather import gather
from sigmafit._data.request import Request
from sigmafit._data.rows import Rows
from sigmafit._data.sample import Sample, sample_of
from sigmafit._data.table import Work
from sigmafit._model.columns import Columns
from sigmafit._report.diagnostics import Residuals, draw_diagnostics
from sigmafit._report.plots import Curve, canvas, draw_curves, draw_observed, draw_terms
from sigmafit._results.diagnostics import standardized
from sigmafit._results.per_row import Predicted

if TYPE_CHECKING:
    from sigmafit._results.fit import Fit

_MOST_TERMS = 45
SAMPLE_SIZE = 20_000
CURVE_POINTS = 400


def from_seconds(values: Array, quantity: Quantity) -> Array:
    return values if quantity == Quantity.NUMBER else as_quantity(values * 1e9, 0, quantity)


def plot_of(
    fit: "Fit", kind: str, request: Request, data: Any, yerr: Any, ax: Any, out: Path | None
) -> Any:
    if kind == "terms" and not fit.terms:
        raise OptionError("this fit has no terms to draw")
    has_rows = request.x is not None or request.y is not None or data is not None
    if kind == "terms":
        with canvas(ax, out, height=min(1.4 + 0.28 * min(len(fit.terms), _MOST_TERMS), 14)) as axes:
            _draw_terms(axes, fit)
    elif kind == "residuals":
        if not has_rows:
            raise OptionError("a plot of the residuals needs the rows: pass x and y, or data=")
        solution = fit._with_leverage("a plot of the residuals")
        with fit._own_rows(request, data, yerr) as rows, canvas(ax, out, panels=(2, 2)) as axes:
            _draw_residuals(axes, fit, solution, sample_of(rows, SAMPLE_SIZE, thread_limit(None)))
    elif kind == "fit":
        axes = _plot_of_fit(fit, request if has_rows else None, data, yerr, ax, out)
    else:
        raise OptionError(f'kind must be "fit", "residuals" or "terms", not {kind!r}')
    return axes


def _draw_terms(ax: Any, fit: "Fit") -> None:
    s, first = fit._statistics, fit.has_intercept and len(fit.terms) > 1
    shown = slice(first, first + _MOST_TERMS)
    bounds = s.conf_int(0.95)
    targets = [(name, s.params[k, shown], bounds[k, shown]) for k, name in enumerate(fit.y_names)]
    more = len(fit.terms) - first - _MOST_TERMS
    label = (
        "estimate"
        if s.is_penalized
        else f"estimate and 95% interval, with {fit._errors_in_words(0)}"
    )
    draw_terms(
        ax, fit.terms[shown], targets, label + f"\n{more:,} more terms are not shown" * (more > 0)
    )


def _draw_residuals(axes: Any, fit: "Fit", solution: _core.Solution, sample: Sample) -> None:
    count = len(fit.y_names)
    x, y = sample.columns[:-count], sample.columns[-count:]
    with explained(fit._columns):
        residuals = _core.predict((x, y, None), 1, None, solution)[0]
        found = _core.influence((x, y, sample.weights), 1, None, solution)[0]
        fitted = _core.predict((x or np.empty((len(y[0]), 0)), None, None), 1, None, solution)[0]
    parts = fitted, residuals, *standardized(found, fit._statistics)
    targets = [
        Residuals(name, *(part[:, k] for part in parts)) for k, name in enumerate(fit.y_names)
    ]
    draw_diagnostics(axes, targets, int(fit._statistics.rank.max()), _note_on(sample))


def _note_on(sample: Sample) -> str:
    return "" if sample.is_whole else f"a sample of {SAMPLE_SIZE:,} rows"


def error_bars(sample: Sample, columns: Columns) -> Array | None:
    return sample.weights**-0.5 if columns.yerr and sample.weights is not None else None


def _plot_of_fit(
    fit: "Fit", request: Request | None, data: Any, yerr: Any, ax: Any, out: Path | None
) -> Any:
    columns, curves, span = fit._columns, None, None
    if columns.formula:
        from sigmafit._results.plots.formula import Curves

        curves = None if columns.has_bar else Curves.of(columns)
        span = curves and curves.span(fit._solution.moments, columns.x)
    is_curve = bool(curves) if columns.formula else len(columns.x) == 1
    band = fit._interval_work("confidence", 0.95) if is_curve else None
    if not (request or span or (band and not curves)):
        raise OptionError(
            "a plot of several predictors or of derived ones needs the rows: pass x and y, or data="
        )

    def band_at(points: dict[str, Any]) -> Any:
        found = fit.predict(data=points), *fit.interval(data=points)
        return [values.reshape(len(values), -1) for values in found]

    if request:
        # Error bars need the deviations, and any other weights matter only where they are 0.
        request = request.with_yerr(yerr)
        request = request.weighted_like(columns, data is not None) if columns.yerr else request
        request = request._replace(where=columns.where if request.where is None else request.where)
    with (
        gather(data, request, curves.columns if curves else columns)
        if request
        else nullcontext() as rows,
        canvas(ax, out) as axes,
    ):
        if rows:
            rows.keep_rejected_rows()
        if curves:
            curves.draw(axes, rows, span, band_at)
        else:
            _draw_fit(axes, fit._solution, columns, rows, band)
    return axes


def _draw_fit(
    ax: Any,
    solution: _core.Solution,
    columns: Columns,
    rows: Rows | None,
    band: Work[Predicted] | None,
) -> None:
    """With a `band`, which needs one predictor, a curve. Otherwise observed against fitted."""
    quantities = solution.moments.quantities
    note, x, y, bars = "", [], [], None
    if rows:
        sample = sample_of(rows, SAMPLE_SIZE, thread_limit(None))
        note, bars = _note_on(sample), error_bars(sample, rows.columns)
        x, y = sample.columns[: -len(columns.y)], sample.columns[-len(columns.y) :]
        with explained(columns):
            fitted = _core.predict((x or np.empty((len(y[0]), 0)), None, None), 1, None, solution)[
                0
            ].T
    if band is None:
        shown = map(from_seconds, fitted, quantities[len(columns.x) :])
        draw_observed(ax, list(zip(columns.y, shown, y, strict=True)), note)
        return
    curves = curves_of(solution, columns, band)
    if rows:
        curves = [
            c._replace(points=(x[0], own), errors=bars) for c, own in zip(curves, y, strict=True)
        ]
    name = columns.x[0] + " (s)" * (quantities[0] == Quantity.DURATION)
    draw_curves(ax, name, columns.y, curves, note)


def curves_of(solution: _core.Solution, columns: Columns, band: Work[Predicted]) -> list[Curve]:
    """For each target, over the range of the one predictor."""
    sums = solution.moments
    x_quantity, *y_quantities = sums.quantities
    span = np.linspace(
        np.nanmin(sums.least()[:, 0]), np.nanmax(sums.greatest()[:, 0]), CURVE_POINTS
    )
    grid = from_seconds(span, x_quantity)
    values = band((grid, None, None), 1, None)[0].T.reshape(3, len(columns.y), -1)
    curves = []
    for k, name in enumerate(columns.y):
        is_date = y_quantities[k] == Quantity.TIME_STAMP
        middle, lower, upper = (
            from_seconds(v, y_quantities[k]) if is_date else v for v in values[:, k]
        )
        has_band = bool(np.isfinite(values[1, k]).any())
        curves.append(Curve(name, grid, middle, lower, upper, has_band, None, None))
    return curves
