"""The functions that take data and return results."""

from typing import Any, NamedTuple

from sigmafit import _core
from sigmafit._base.errors import DataError
from sigmafit._base.options import DROP_JOINTLY, Missing, checked_model, missing_policy
from sigmafit._base.settings import thread_limit
from sigmafit._data.arrays import Array
from sigmafit._data.faults import explain, no_rows, warn_of_dropped
from sigmafit._data.rows import gather, small_columns
from sigmafit._model.columns import Columns
from sigmafit._results.fit import Fit
from sigmafit._results.moments import Moments, accumulate


def fit(
    x: Any = None,
    y: Any = None,
    *,
    data: Any = None,
    degree: int = 1,
    weights: Any = None,
    intercept: bool = True,
    ridge: float = 0.0,
    missing: Missing = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit `y` on `x` by least squares.

    Args:
        x: The predictors, of shape `(n,)` or `(n, p)`: real numbers or times.
        y: The targets, of shape `(n,)` or `(n, k)`. Each gets the fit that it would get alone.
        data: A path, a glob, a list of paths, a binary file or `CSV`. Then `x`, `y` and `weights`
            are names or positions of its columns, and `x=None` means all other numeric ones.
        degree: 0 to 20. With several predictors, all their products up to this degree.
        weights: Minimise `sum(weights * residual**2)`. A row of weight 0 is not there at all.
        intercept: Whether the model has a constant term.
        ridge: Add `ridge * sum(coef**2)`, in the caller's units.
        missing: `"drop"` leaves out rows with a missing value, and warns; `"raise"` refuses them.
        threads: At most this many. The result does not depend on it.
        progress: Whether to show a bar. By default, on a terminal or in a notebook after a second.

    Raises:
        DataError: The data cannot be fitted.
        OptionError: Another argument is not valid.
    """
    limit, policy = thread_limit(threads), missing_policy(missing)
    columns = small_columns(x, y, weights) if data is None and progress is None else None
    try:
        if columns is not None and y is not None:
            model = checked_model(degree, intercept, ridge, len(columns.x))
            solved = _core.fit((x, y, weights), limit, model, policy, columns.single)
        else:
            with gather(x, y, weights, data) as rows:
                columns = rows.columns
                model = checked_model(degree, intercept, ridge, len(columns.x))
                sums = rows.accumulate(model.degree, policy, limit, progress)
            solved = _core.solve(sums, model, columns.single, limit)
    except _core.Fault as fault:
        assert columns is not None
        raise explain(fault, columns) from None
    solution, params, noteworthy = solved
    result = Fit(solution, params, columns)
    if noteworthy:
        warn_of_dropped(solution.moments.rows(), solution.moments.dropped(), columns)
        result._warn_of_terms()
    return result


def moments(
    x: Any = None,
    y: Any = None,
    *,
    data: Any = None,
    degree: int = 1,
    weights: Any = None,
    missing: Missing = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Moments:
    """The sufficient statistics of the data. The arguments are those of `fit`."""
    return Moments(degree).update(
        x, y, data=data, weights=weights, missing=missing, threads=threads, progress=progress
    )


def corr(
    x: Any = None,
    y: Any = None,
    *,
    data: Any = None,
    weights: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Any:
    """Pearson's r over the rows that are complete in all columns; NaN for a constant column.

    Two vectors give a float. Otherwise the result is a matrix of `x`'s columns by `y`'s, or by
    themselves if there is no `y`.
    """
    found = correlate(x, y, weights, data, threads, progress)
    return found.matrix.item() if found.of_two_vectors else found.matrix.copy()


class Correlations(NamedTuple):
    matrix: Array
    columns: Columns
    n: int
    of_two_vectors: bool


def correlate(
    x: Any, y: Any, weights: Any, data: Any, threads: int | None, progress: bool | None
) -> Correlations:
    with gather(x, y, weights, data, "optional") as rows:
        columns = rows.columns
        if not columns.x:
            raise DataError("x has no columns")
        # Predictors are multiplied with each other and targets are not, so the narrow side is x.
        swapped = 0 < len(columns.y) < len(columns.x)
        if swapped:
            rows.swap()
        sums = accumulate(rows, 1, DROP_JOINTLY, threads, progress)
    if not sums.rows().any():
        raise no_rows(sums.dropped()[0])
    warn_of_dropped(sums.rows(), sums.dropped(), rows.columns)
    matrix = sums.cross_correlation() if columns.y else sums.correlation()[0]
    of_two_vectors = rows.is_vector and columns.single and bool(columns.y)
    return Correlations(
        matrix.T if swapped else matrix, columns, int(sums.rows()[0]), of_two_vectors
    )
