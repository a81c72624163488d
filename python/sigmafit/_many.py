"""The functions that make many fits in one call."""

import math
from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._arrays import Array, Values, as_array
from sigmafit._columns import Columns, unnamed_columns
from sigmafit._errors import DataError, MissingWarning, OptionError, times_as_weights, warn
from sigmafit._faults import PROBLEMS, explain, no_rows, warn_of_dropped, warn_of_missing_keys
from sigmafit._fits import Fits, GroupFits, RollingFits
from sigmafit._options import Missing, checked_model, missing_policy, whole_number
from sigmafit._progress import Progress
from sigmafit._rows import gather
from sigmafit._sample import sample_of
from sigmafit._settings import thread_limit


def _warn_of_independent(fits: Fits, noun: str) -> None:
    """For members that share no rows."""
    used, dropped = fits._used, fits._dropped
    if not used.any():
        raise no_rows(int(dropped.max()))
    warn_of_dropped(used, dropped, fits._columns)
    fits._warn_of_members(noun)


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
    _warn_of_independent(fits, "groups")
    return fits


def _by_series(
    value: Any, name: str, count: int, length: int | None, may_be_wide: bool
) -> tuple[Array, ...]:
    """An input as (series, rows, columns), with its mask if it has one, and without a copy."""
    array, values = as_array(value, name)
    shape = array.shape
    rows = shape[array.ndim > 1] if shape else None
    if (
        not 0 < array.ndim < 3 + may_be_wide
        or 0 in shape[2:]
        or (array.ndim > 1 and shape[0] != count)
        or length not in (None, rows)
    ):
        n = "n" if length is None else length
        wide = f" or ({count}, {n}, p)" if may_be_wide else ""
        raise DataError(f"{name} must have the shape ({n},) or ({count}, {n}){wide}, not {shape}")
    parts = values if isinstance(values, tuple) else (values,)
    return tuple(
        np.broadcast_to(
            p if p.ndim == 3 else p[..., None], (count, rows or 0, *(shape[2:] or (1,)))
        )
        for p in parts
    )


def _joined(parts: tuple[Array, ...]) -> Values:
    return parts[0] if len(parts) == 1 else (parts[0], parts[1])


def _explain_in_series(fault: _core.Fault, columns: Columns, length: int) -> DataError:
    if fault.args[0] not in PROBLEMS:
        return explain(fault, columns)
    problem, column, row, value = fault.args
    return DataError(
        f"series {row // length}, row {row % length}, column {columns.name(column)!r}: "
        f"{PROBLEMS[problem].format(value)}"
    )


class BatchFits(Fits):
    def predict(self, x: Any = None, *, by: Any = None, data: Any = None) -> Array:
        """Fitted values as `(b, n)`, for `x` of shape `(n,)`, `(b, n)` or `(b, n, p)`."""
        if by is not None or data is not None:
            raise OptionError("a batch predicts from x alone")
        parts = _by_series(x, "x", len(self), None, may_be_wide=True)
        _, length, width = parts[0].shape
        if width != len(self._columns.x):
            raise DataError(
                f"x must have {len(self._columns.x)} predictors on its last axis, not {width}"
            )
        source = (_joined(tuple(part.reshape(-1, width) for part in parts)), None, None)
        try:
            values = _core.predict_in_turn(
                source, thread_limit(None), None, self._family, self._results, length
            )
        except _core.Fault as fault:
            raise _explain_in_series(fault, self._columns, length) from None
        return values.reshape(len(self), length)


def fit_batch(
    x: Any,
    y: Any,
    *,
    degree: int = 1,
    weights: Any = None,
    intercept: bool = True,
    ridge: float = 0.0,
    missing: Missing = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Fits:
    """A fit for each of `b` series of `n` rows. The other arguments are those of `fit`.

    Args:
        x: `(n,)` if all series share it, `(b, n)` or `(b, n, p)`.
        y: `(b, n)`.
        weights: `(n,)` or `(b, n)`.
    """
    y = y if isinstance(y, np.ndarray) else np.ma.MaskedArray(*_unpacked(y))
    if y.ndim != 2 or y.size == 0:
        raise DataError(f"y must have the shape (series, rows), and not be empty; it is {y.shape}")
    count, length = y.shape
    inputs = [_by_series(x, "x", count, length, True), _by_series(y, "y", count, length, False)]
    if weights is not None:
        inputs.append(_by_series(weights, "weights", count, length, False))
        if inputs[2][0].dtype.kind in "Mm":
            raise times_as_weights()
    columns = unnamed_columns(inputs[0][0].shape[2:] if np.ndim(x) == 3 else (), ())
    first = [_joined(tuple(part[0] for part in parts)) for parts in inputs]
    strides = [(parts[0].strides[0], parts[1].strides[0] if parts[1:] else 0) for parts in inputs]
    model = checked_model(degree, intercept, ridge, len(columns.x))
    with Progress(progress, count, " series") as bar:
        try:
            family, results, census = _core.fit_batch(
                (*first, None)[:3],
                strides,
                count,
                model,
                missing_policy(missing),
                thread_limit(threads),
            )
        except _core.Fault as fault:
            raise _explain_in_series(fault, columns, length) from None
        bar.advance(count)
    fits = BatchFits(family, results, census, columns)
    _warn_of_independent(fits, "series")
    return fits


def _unpacked(y: Any) -> tuple[Array, Any]:
    array, values = as_array(y, "y")
    return array, values[1] if isinstance(values, tuple) else np.ma.nomask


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
        source = rows.whole_source
        if source is None:
            # Windows look back at earlier rows. The results are far larger than this copy.
            values, row_weights, _ = sample_of(rows, 0, limit, progress)
            source = (
                values[: len(columns.x)],
                values[len(columns.x) :],
                None if weights is None else row_weights,
            )
    try:
        family, results, census = _core.fit_rolling(
            source, size, min_rows, model, missing_policy(missing), limit
        )
    except _core.Fault as fault:
        raise explain(fault, columns) from None
    fits = RollingFits(family, results, census, columns)
    used, dropped = fits._used, fits._dropped
    if not used.any():
        raise no_rows(len(fits) if dropped.any() else 0)
    if dropped.any():
        warn(
            "rows with missing values were left out of their windows; see n_dropped", MissingWarning
        )
    fits._warn_of_members("windows")
    return fits
