"""A fit for each group, or for each window, of the same rows."""

import math
from typing import Any

from sigmafit import _core
from sigmafit._base.errors import MissingWarning, OptionError, warn
from sigmafit._base.options import Missing, checked_model, missing_policy, whole_number
from sigmafit._base.progress import Progress
from sigmafit._base.settings import thread_limit
from sigmafit._data.faults import explain, no_rows, warn_of_missing_keys
from sigmafit._data.rows import gather
from sigmafit._data.sample import sample_of
from sigmafit._model.columns import Columns
from sigmafit._results.fits import Fits, GroupFits, RollingFits


def fit_groups(
    x: Any = None,
    y: Any = None,
    *,
    by: Any,
    data: Any = None,
    degree: int = 1,
    weights: Any = None,
    intercept: bool = True,
    ridge: float = 0.0,
    missing: Missing = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> GroupFits:
    """A fit for each key, in one pass. The other arguments are those of `fit`.

    Args:
        by: Whole numbers, text or dates: an array, a list of arrays, or with `data` the names of
            one or more columns. Rows with a missing key are left out and counted.
    """
    limit = thread_limit(threads)
    with gather(x, y, weights, data, by=by) as rows:
        if not rows.columns.by:
            raise OptionError("by must give at least one column of keys")
        model = checked_model(degree, intercept, ridge, len(rows.columns.x))
        table = _core.GroupTable(model)
        rows.add_to_groups(table, model, missing_policy(missing), limit, progress)
    return finish_groups(table, rows.key_dtypes, rows.is_file, rows.columns, limit)


def finish_groups(
    table: _core.GroupTable, key_dtypes: list[Any], from_file: bool, columns: Columns, threads: int
) -> GroupFits:
    table.finish(threads)
    if len(table) == 0:
        raise no_rows(table.rows_without_key)
    fits = GroupFits(table, key_dtypes, from_file, columns, threads)
    warn_of_missing_keys(table.rows_without_key)
    fits._warn_of_independent("groups")
    return fits


def fit_rolling(
    x: Any = None,
    y: Any = None,
    *,
    window: int | None = 250,
    min_rows: int | None = None,
    data: Any = None,
    degree: int = 1,
    weights: Any = None,
    intercept: bool = True,
    ridge: float = 0.0,
    missing: Missing = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Fits:
    """A fit for the window that ends at each row. The other arguments are those of `fit`.

    Args:
        window: How many input rows it holds, usable or not. `None` expands from the first row.
        min_rows: A window with fewer usable rows gives NaN. By default `window`, or when
            expanding, the number of terms.
    """
    size = 2**62 if window is None else whole_number(window, "window", 1, 2**62)
    limit = thread_limit(threads)
    with gather(x, y, weights, data) as rows:
        columns = rows.columns
        model = checked_model(degree, intercept, ridge, len(columns.x))
        if min_rows is None:
            terms = math.comb(len(columns.x) + model.degree, model.degree) - (not model.intercept)
            min_rows = terms if window is None else size
        min_rows = whole_number(min_rows, "min_rows", 1, size)
        source, count = rows.whole_source, rows.count
        if source is None:
            # Windows look back at earlier rows. The results are far larger than this copy.
            values, row_weights, _ = sample_of(rows, 0, limit, progress)
            count = len(row_weights)
            source = (
                values[: len(columns.x)],
                values[len(columns.x) :],
                None if weights is None else row_weights,
            )
    with Progress(progress, count, " windows") as bar:
        try:
            plan, results, counts = _core.fit_rolling(
                source, size, min_rows, model, missing_policy(missing), limit, bar.watcher()
            )
        except _core.Fault as fault:
            raise explain(fault, columns) from None
        bar.advance(len(results))
    fits = RollingFits(plan, results, counts, columns, rows.index)
    used, dropped = fits._used, fits._dropped
    if not used.any():
        raise no_rows(len(fits) if dropped.any() else 0)
    if dropped.any():
        warn(
            "rows with missing values were left out of their windows; see n_dropped", MissingWarning
        )
    fits._warn_of_members("windows")
    return fits
