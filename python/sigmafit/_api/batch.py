"""A fit for each of many series of equal length."""

from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import DataError, OptionError, times_as_weights
from sigmafit._base.options import MissingOption, checked_model, missing_policy
from sigmafit._base.progress import Progress
from sigmafit._base.settings import thread_limit
from sigmafit._data.arrays import Values, as_array
from sigmafit._data.column import library_of
from sigmafit._data.faults import explain, warn_of_inestimable
from sigmafit._data.memory import common_index, is_frame
from sigmafit._model.columns import Columns, unnamed_columns
from sigmafit._results.fits import Fits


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


def _explain_in_series(fault: _core.Fault, columns: Columns, length: int) -> BaseException:
    series = getattr(fault.args[0], "row", 0) // max(length, 1)
    place = f"series {series}" if isinstance(fault.args[0], _core.BadValue) else ""
    return explain(fault.args[0], columns, place, -series * length)


class BatchFits(Fits):
    _noun = "series"

    def predict(self, x: Any = None, *, by: Any = None, data: Any = None) -> Any:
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
            values, inestimable, _ = _core.predict_in_turn(
                source, thread_limit(None), None, self._plan, self._results, length
            )
        except _core.Fault as fault:
            raise _explain_in_series(fault, self._columns, length) from None
        warn_of_inestimable(inestimable)
        return values.reshape(len(self), length)


def fit_batch(
    x: Any,
    y: Any,
    *,
    degree: int = 1,
    weights: Any = None,
    intercept: bool = True,
    ridge: float = 0.0,
    missing: MissingOption = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Fits:
    """A fit for each of `b` series of `n` rows. The other arguments are those of `fit`.

    Args:
        x: `(n,)` if all series share it, `(b, n)` or `(b, n, p)`.
        y: `(b, n)`.
        weights: `(n,)` or `(b, n)`.
    """
    _check_labels([x, y, weights])
    index = y.index if is_frame(y) and library_of(y) == "pandas" else None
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
            plan, results, counts = _core.fit_batch(
                (*first, None)[:3],
                strides,
                count,
                model,
                missing_policy(missing),
                thread_limit(threads),
                bar.watcher(),
            )
        except _core.Fault as fault:
            raise _explain_in_series(fault, columns, length) from None
        bar.advance(count)
    fits = BatchFits(plan, results, counts, columns, index)
    fits._warn_of_independent()
    return fits


def _check_labels(inputs: list[Any]) -> None:
    """Values pair by position, so labels that they have must agree."""
    frames = [v for v in inputs if is_frame(v) and library_of(v) == "pandas"]
    common_index(frames)
    cubes = {v.dims[:2] for v in inputs if library_of(v) == "xarray" and v.ndim > 1}
    is_reordered = any(
        set(f.columns) == set(frames[0].columns) and not f.columns.equals(frames[0].columns)
        for f in frames
    )
    if is_reordered or any(dims[::-1] in cubes for dims in cubes):
        raise DataError(
            "the inputs have their columns or dimensions in different orders; align them"
        )


def _unpacked(y: Any) -> tuple[Array, Any]:
    array, values = as_array(y, "y")
    return array, values[1] if isinstance(values, tuple) else np.ma.nomask
