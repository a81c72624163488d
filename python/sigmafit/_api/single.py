"""One fit, its sums, and correlations."""

from typing import TYPE_CHECKING, Any

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import DataError, OptionError
from sigmafit._base.options import MissingOption, checked_model, missing_policy
from sigmafit._base.settings import thread_limit
from sigmafit._data.faults import warn_of_dropped
from sigmafit._data.plain import plain_columns, plain_frame
from sigmafit._data.request import Request
from sigmafit._results.contents import Contents
from sigmafit._results.fit import Fit
from sigmafit._results.moments import Moments, refuse_robust_errors
from sigmafit._results.saved import Provenance

if TYPE_CHECKING:
    from sigmafit._data.rows import Rows
    from sigmafit._results.correlations import Correlations


def fit(
    x: Any = None,
    y: Any = None,
    *,
    data: Any = None,
    degree: int = 1,
    weights: Any = None,
    yerr: Any = None,
    where: Any = None,
    absorb: Any = None,
    intercept: bool = True,
    ridge: float = 0.0,
    vcov: str | None = None,
    cluster: Any = None,
    lags: int | None = None,
    missing: MissingOption = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit `y` on `x` by least squares.

    Args:
        x: The predictors, of shape `(n,)` or `(n, p)`: real numbers or times. Or with `data` and
            no `y`, a formula such as `"log(price) ~ area + town"`.
        y: The targets, of shape `(n,)` or `(n, k)`. Each gets the fit that it would get alone.
        data: A path, a glob, a list of paths, a binary file or `CSV`. Then `x`, `y` and `weights`
            are names or positions of its columns, and `x=None` means all other numeric ones.
        degree: 0 to 20. With several predictors, all their products up to this degree.
        weights: Minimise `sum(weights * residual**2)`. A row of weight 0 is not there at all.
        yerr: Instead, the known standard deviation of each `y`, or one for all.
        where: A condition such as `"age < 60 and town != 'Ashby'"`, or a boolean for each row.
        absorb: Arrays of labels, or with `data` their columns, that get an effect per level. A
            formula says `y ~ x | firm + year` instead.
        intercept: Whether the model has a constant term.
        ridge: Add `ridge * sum(coef**2)`, in the caller's units.
        vcov: `"HC0"` to `"HC3"` for errors that allow unequal variances, or `"HAC"` for Newey and
            West's. These and `cluster` take a second pass.
        cluster: One or two arrays of labels, or with `data` their columns, for clustered errors.
        lags: For `"HAC"`. By default `floor(4 * (n / 100)**(2 / 9))`.
        missing: `"drop"` leaves out rows with a missing value, and warns; `"raise"` refuses them.
        threads: At most this many. The result does not depend on it.
        progress: Whether to show a bar. By default, on a terminal or in a notebook after a second.

    Raises:
        DataError: The data cannot be fitted.
        OptionError: Another argument is not valid.
    """
    limit, policy = thread_limit(threads), missing_policy(missing)
    is_classical = vcov is None and cluster is None and lags is None and yerr is None
    source, columns = (x, y, weights), None
    if is_classical and progress is None and where is None and absorb is None:
        if data is None:
            columns = plain_columns(x, y, weights, degree)
        elif plain := plain_frame(data, x, y, weights, degree):
            source, columns = plain
    if columns is not None:
        model = checked_model(degree, intercept, ridge, len(columns.x))
        try:
            solution, params, noteworthy = _core.fit(source, limit, model, policy, columns.single)
        except _core.Fault:
            pass  # the general path has the words for it
        else:
            result = Fit(solution, params, columns)
            if noteworthy:
                warn_of_dropped(solution.moments.rows(), solution.moments.dropped(), columns)
                result._warn_of_terms()
            return result
    from sigmafit._data.gather import gather

    request, errors = Request(x, y, weights, cluster, where=where, absorb=absorb), None
    if not is_classical:
        from sigmafit._results.robust import RobustErrors

        request = request.with_yerr(yerr)
        errors = RobustErrors.of(vcov, cluster, lags, yerr, ridge)
    with gather(data, request) as rows:
        if errors:
            errors.prepare(rows)
        model = checked_model(
            degree, intercept, ridge, 1 if rows.columns.formula else len(rows.columns.x)
        )
        contents = Contents.of_rows(rows, model.degree, policy, limit, progress)
        contents.check_usable(rows)
        if cluster is not None:
            contents = contents._replace(columns=contents.columns._replace(by=()))
        result = Fit._of(contents, model, Provenance.of(rows), True, threads, progress)
        return errors.applied(result, rows, data is not None, limit, progress) if errors else result


def moments(
    x: Any = None,
    y: Any = None,
    *,
    data: Any = None,
    degree: int = 1,
    weights: Any = None,
    yerr: Any = None,
    where: Any = None,
    absorb: Any = None,
    vcov: str | None = None,
    cluster: Any = None,
    missing: MissingOption = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Moments:
    """The sufficient statistics of the data. The arguments are those of `fit`."""
    refuse_robust_errors(vcov, cluster)
    return Moments(degree).update(
        x,
        y,
        data=data,
        weights=weights,
        yerr=yerr,
        where=where,
        absorb=absorb,
        missing=missing,
        threads=threads,
        progress=progress,
    )


def corr(
    x: Any = None,
    y: Any = None,
    *,
    data: Any = None,
    weights: Any = None,
    where: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Any:
    """Pearson's r over the rows that are complete in all columns; NaN for a constant column.

    Two vectors give a float. Otherwise the result is a matrix of `x`'s columns by `y`'s, or by
    themselves if there is no `y`.
    """
    from sigmafit._data.gather import gather

    with gather(data, Request(x, y, weights, needs_target=False, where=where)) as rows:
        of_two_vectors = rows.is_vector and rows.columns.single and bool(rows.columns.y)
        matrix = _correlate(rows, threads, progress)[0]
    return matrix.item() if of_two_vectors else matrix


def correlations(
    x: Any = None,
    *,
    data: Any = None,
    weights: Any = None,
    where: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> "Correlations":
    """`corr` of `x`'s columns with their names, as a table to print. `data` may be a `Moments`."""
    from sigmafit._data.gather import gather
    from sigmafit._results.correlations import Correlations

    if isinstance(data, Moments):
        if x is not None or weights is not None or where is not None or len(data.y_names) > 1:
            raise OptionError(
                "sums give the correlations of all their columns, and with one target only"
            )
        matrix = data.corr().reshape(len(data.columns), -1)
        return Correlations(data.columns, int(data._filled().sums.rows()[0]), matrix)
    with gather(data, Request(x, None, weights, needs_target=False, where=where)) as rows:
        matrix, count = _correlate(rows, threads, progress)
    return Correlations(rows.columns.x, count, matrix)


def _correlate(rows: "Rows", threads: int | None, progress: bool | None) -> tuple[Array, int]:
    columns = rows.columns
    if columns.formula:
        raise OptionError("correlations are of columns, not of a formula")
    if not columns.x:
        raise DataError("x has no columns")
    # Predictors are multiplied with each other and targets are not, so the narrow side is x.
    if is_swapped := 0 < len(columns.y) < len(columns.x):
        rows.swap()

    contents = Contents.of_rows(
        rows, 1, _core.Missing.DROP_JOINTLY, thread_limit(threads), progress
    )
    contents.check_usable(rows)
    sums = contents.sums
    matrix = sums.cross_correlation() if columns.y else sums.correlation()[0]
    return (matrix.T if is_swapped else matrix).copy(), int(sums.rows()[0])
