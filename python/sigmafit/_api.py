"""The functions that take data and return results."""

from typing import Any

from sigmafit import _core
from sigmafit._errors import DataError
from sigmafit._faults import explain, no_rows, warn_of_dropped
from sigmafit._fit import Fit
from sigmafit._moments import Moments, accumulate
from sigmafit._options import (
    DROP_JOINTLY,
    Missing,
    checked_degree,
    checked_intercept,
    checked_ridge,
    missing_policy,
)
from sigmafit._rows import Rows, gather
from sigmafit._settings import thread_limit


def fit(
    x: Any = None,
    y: Any = None,
    *,
    degree: int = 1,
    weights: Any = None,
    intercept: bool = True,
    ridge: float = 0.0,
    missing: Missing = "drop",
    threads: int | None = None,
) -> Fit:
    """Fit `y` on `x` by least squares.

    Args:
        x: The predictors, of shape `(n,)` or `(n, p)`: real numbers or times.
        y: The targets, of shape `(n,)` or `(n, k)`. Each gets the fit that it would get alone.
        degree: 0 to 20. With several predictors, all their products up to this degree.
        weights: Minimise `sum(weights * residual**2)`. A row of weight 0 is not there at all.
        intercept: Whether the model has a constant term.
        ridge: Add `ridge * sum(coef**2)`, in the caller's units.
        missing: `"drop"` leaves out rows with a missing value, and warns; `"raise"` refuses them.
        threads: At most this many. The result does not depend on it.

    Raises:
        DataError: The data cannot be fitted.
        OptionError: Another argument is not valid.
    """
    rows = gather(x, y, weights)
    columns = rows.columns
    predictors = len(columns.x)
    degree = checked_degree(degree, predictors)
    try:
        solution, params, noteworthy = _core.fit(
            rows.source,
            degree,
            missing_policy(missing),
            thread_limit(threads),
            checked_intercept(intercept, degree * predictors > 0),
            checked_ridge(ridge),
            columns.single,
        )
    except _core.Fault as fault:
        raise explain(fault, columns) from None
    result = Fit(solution, params, columns)
    if noteworthy:
        warn_of_dropped(solution.moments.rows(), solution.moments.dropped(), columns)
        result._warn_of_terms()
    return result


def moments(
    x: Any = None,
    y: Any = None,
    *,
    degree: int = 1,
    weights: Any = None,
    missing: Missing = "drop",
    threads: int | None = None,
) -> Moments:
    """The sufficient statistics of the data. The arguments are those of `fit`."""
    return Moments(degree).update(x, y, weights=weights, missing=missing, threads=threads)


def corr(x: Any = None, y: Any = None, *, weights: Any = None, threads: int | None = None) -> Any:
    """Pearson's r over the rows that are complete in all columns; NaN for a constant column.

    Two vectors give a float. Otherwise the result is a matrix of `x`'s columns by `y`'s, or by
    themselves if there is no `y`.
    """
    rows = gather(x, y, weights, needs_y=False)
    columns = rows.columns
    if not columns.x:
        raise DataError("x has no columns")
    # Predictors are multiplied with each other and targets are not, so the narrow side is x.
    swapped = 0 < len(columns.y) < len(columns.x)
    if swapped:
        x_values, y_values, weight_values = rows.source
        rows = Rows((y_values, x_values, weight_values), columns._replace(x=columns.y, y=columns.x))
    sums = accumulate(rows, 1, DROP_JOINTLY, threads)
    if not sums.rows().any():
        raise no_rows(sums.dropped()[0])
    warn_of_dropped(sums.rows(), sums.dropped(), rows.columns)
    if not columns.y:
        return sums.correlation().reshape(len(columns.x), -1).copy()
    matrix = sums.cross_correlation()
    if columns.single and columns.x == ("x",):
        return matrix.item()
    return (matrix.T if swapped else matrix).copy()
