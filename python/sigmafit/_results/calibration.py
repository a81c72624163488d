"""A fit of one predictor as a curve, and its inverse."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import DataError, OptionError, RangeWarning, warn
from sigmafit._core import Quantity
from sigmafit._data.arrays import as_array, is_one_value
from sigmafit._data.column import column_of
from sigmafit._data.faults import explained
from sigmafit._model.columns import Columns, listing
from sigmafit._results.plots.fit import from_seconds

if TYPE_CHECKING:
    from sigmafit._results.fit import Fit

_GRID, _HALVINGS = 2049, 60
_FORMS = {
    "inverse": "terms such as x, x^2, ns(x), log(x) or sqrt(x)",
    "to_polynomial": "the terms x, x^2 and so on",
}


class Inverse(NamedTuple):
    """The `x` at which the curve has a reading, and the bounds of those that agree with it."""

    x: Any
    lower: Any
    upper: Any


def refusal(call: str, fit: "Fit") -> OptionError:
    return OptionError(
        f"{call} needs one target, and one predictor in {_FORMS[call]}; "
        f"this fit of {listing(fit.y_names, 3)} has {listing(fit.terms, 6)}"
        + ", and absorbed factors or instruments"
        * fit._columns.has_bar
    )


def predictor_of(fit: "Fit", call: str) -> tuple[int, Quantity]:
    """Its place among the variables, and what it holds."""
    columns, sums = fit._columns, fit._solution.moments
    names: tuple[str, ...] = columns.x
    if formula := columns.formula:
        from sigmafit._data.recipe import inputs_of

        has_factor = any(factor.text in formula.used for factor in formula.factors)
        names = () if has_factor else inputs_of(formula, with_targets=False)
    if len(names) != 1 or names[0] not in columns.x or len(columns.y) != 1:
        raise refusal(call, fit)
    place = columns.x.index(names[0])
    return place, formula.quantities.get(names[0], Quantity.NUMBER) if formula else sums.quantities[
        0
    ]


def _root(excess: Callable[[Array], Array], inside: Array, outside: Array) -> Array:
    """By halving, between where `excess` is at most 0 and where it is above."""
    for _ in range(_HALVINGS):
        middle = inside / 2 + outside / 2
        is_over = excess(middle) > 0
        inside, outside = np.where(is_over, inside, middle), np.where(is_over, middle, outside)
    return inside


def _span_of(fit: "Fit") -> tuple[float, float, Quantity, Callable[[Array], Array]]:
    """Bounds of the curve's own scale, what the predictor holds, and the way to it from there."""
    columns, sums = fit._columns, fit._solution.moments
    least, greatest = sums.least()[0], sums.greatest()[0]
    try:
        place, quantity = predictor_of(fit, "inverse")
        return least[place], greatest[place], quantity, lambda x: x
    except OptionError:
        formula = columns.formula
        if not formula or formula.factors or len(columns.y) != 1:
            raise
        from sigmafit._data.recipe import inputs_of

        inputs = inputs_of(formula, with_targets=False)
        if len(inputs) != 1 or inputs[0] in formula.quantities:
            raise
        for text, knots in formula.knots.items():
            if getattr(formula.splines[text].x, "id", None) == inputs[0]:
                return knots[0], knots[-1], Quantity.NUMBER, lambda x: x
        for place, name in enumerate(columns.x):
            if undo := _INVERSES.get(name.replace("`", "").removesuffix(f"({inputs[0]})")):
                return least[place], greatest[place], Quantity.NUMBER, undo
        raise


_INVERSES: dict[str, Callable[[Array], Array]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda x: 10.0**x,
    "log1p": np.expm1,
    "sqrt": lambda x: np.square(np.maximum(x, 0)),
}


def _as_numbers(readings: Any) -> Array:
    """With times as seconds, and NaN for what is missing."""
    is_one = is_one_value(readings)
    column = column_of([readings] if is_one else readings, "y0")
    if len(column.shape) != 1:
        raise DataError(f"y0 must be one reading or a vector, not of shape {column.shape}")
    with explained(Columns(("y0",), (), single=True)):
        words, (quantity,) = _core.sample((column.values(), None, None), 1, None, 2**40, False)
    numbers: Array = words[:, 1] / (1 if quantity == Quantity.NUMBER else 1e9)
    return numbers.reshape(()) if is_one else numbers


def noise_of(fit: "Fit", weights: Any, yerr: Any) -> Any:
    """The variance of a new reading, over that of a row of weight 1."""
    s = fit._statistics
    if weights is None and yerr is None:
        # Only equal weights have the same arithmetic and geometric mean.
        mean = s.scaled_weight[0] * 2.0 ** s._weight_exponent[0] / s.n[0]
        if abs(math.log(mean) - s._log_weights[0] / s.n[0]) > 1e-12:
            option = "yerr" if fit._columns.yerr else "weights"
            raise OptionError(
                f"for the inverse of a weighted fit, pass the new reading's {option}="
            )
        return 1 / mean
    if weights is not None and yerr is not None:
        raise OptionError("give either weights= or yerr=")
    given = as_array(np.atleast_1d(weights if yerr is None else yerr), "weights")[0].astype(float)
    if (given <= 0).any():
        raise DataError("a reading's weight or yerr must be positive")
    return (1 / given if yerr is None else given**2).reshape(
        np.shape(weights if yerr is None else yerr)
    )


def inverse_of(fit: "Fit", readings: Any, level: float, noise: Any) -> Inverse:
    """Inverts the prediction band. `noise` is the variance of a reading over that of weight 1."""
    least, greatest, quantity, undo = _span_of(fit)
    seconds = _as_numbers(readings)
    try:
        y0, noise = np.broadcast_arrays(seconds, noise)
    except ValueError:
        raise DataError("the readings need one weight or yerr for all, or one for each") from None
    shape, y0, noise = y0.shape, y0.ravel(), noise.ravel()
    s = fit._statistics
    own_reach = s.band_widths(level)[0] * np.sqrt(noise * 2.0 ** s._weight_exponent[0])

    def x_at(points: Array) -> Array:
        return from_seconds(undo(points), quantity)

    def curve(points: Array) -> Array:
        values: Array = fit.predict(x_at(points)).ravel()
        return values

    def excess(points: Array) -> Array:
        lower, upper = (bound.ravel() for bound in fit.interval(x_at(points), level=level))
        over: Array = np.abs(curve(points) - y0) - np.hypot((upper - lower) / 2, own_reach)
        return over

    values = curve(np.linspace(least, greatest, _GRID))
    sign = np.sign(values[-1] - values[0])
    if np.ptp(values) == 0:
        raise DataError("the curve is flat, so a reading says nothing about x")
    if sign == 0 or (sign * np.diff(values) < 0).any():
        raise DataError(
            f"the curve is not monotone from {x_at(np.array(least))} to "
            f"{x_at(np.array(greatest))}, so a reading may come from several x; fit a lower "
            "degree or a narrower range"
        )
    ends = sorted(values[[0, -1]])
    is_beyond = (y0 < ends[0]) | (y0 > ends[1])
    if count := np.count_nonzero(is_beyond):
        warn(
            f"{count:,} of {len(y0):,} readings lie outside the fitted curve, which runs from "
            f"{ends[0]:.6g} to {ends[1]:.6g}, and give NaN",
            RangeWarning,
        )
    x = _root(
        lambda at: sign * (curve(at) - y0), *(np.full(len(y0), end) for end in (least, greatest))
    )

    def bound(side: int) -> Array:
        """The nearest place at which the band leaves the reading, up to 8 ranges away."""
        inside, outside = x, np.full(len(x), np.nan)
        for step in side * (greatest - least) * 2.0 ** np.arange(-10, 3.1, 0.5):
            is_open = np.isnan(outside)
            try:
                is_over = excess(trial := np.where(is_open, x + step, x)) > 0
            except DataError:  # past the range in which the terms are defined
                break
            outside = np.where(is_open & is_over, trial, outside)
            inside = np.where(is_open & ~is_over, trial, inside)
        found = _root(excess, inside, np.where(np.isnan(outside), inside, outside))
        found = np.where(np.isnan(outside), side * np.inf, found)
        return np.where(np.isnan(own_reach), np.nan, found)

    def shaped(points: Array) -> Any:
        points = np.where(is_beyond | np.isnan(y0), np.nan, points)
        if quantity != Quantity.NUMBER:
            return x_at(np.where(np.isinf(points), np.nan, points)).reshape(shape)[()]
        return undo(points).reshape(shape) if shape else float(undo(points)[0])

    return Inverse(shaped(x), shaped(bound(-1)), shaped(bound(1)))
