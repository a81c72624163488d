"""A fit for each of many series of equal length."""

import math
from typing import Any

from sigmafit import _core
from sigmafit._base.errors import times_as_weights
from sigmafit._base.options import MissingOption, checked_model, missing_policy
from sigmafit._base.progress import Progress
from sigmafit._base.settings import thread_limit
from sigmafit._data.series import Stack, joined, parts_of
from sigmafit._model.columns import unnamed_columns
from sigmafit._results.batches import BatchFits


def fit_batch(
    x: Any,
    y: Any,
    *,
    axis: int | str | None = None,
    degree: int = 1,
    weights: Any = None,
    intercept: bool = True,
    ridge: float = 0.0,
    missing: MissingOption = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> BatchFits:
    """A fit for each of `b` series of `n` rows. The other arguments are those of `fit`.

    Args:
        x: `(n,)` if all series share it, `(b, n)` or `(b, n, p)`.
        y: `(b, n)`.
        weights: `(n,)`, or shaped as `y`.
        axis: Where the rows are in a `y` of any shape, or the name of that xarray dimension. `x` is
            then `(n,)` or `(n, p)`, and results keep the other axes.
    """
    own_x, own_y = parts_of(x, "x"), parts_of(y, "y")
    stack = Stack.of(y, own_y[0].shape, axis)
    stack.check_labels(x, y, weights)
    length, count = own_y[0].shape[stack.rows_at], math.prod(stack.shape)
    inputs = [stack.arranged(own_x, "x", length), stack.arranged(own_y, "y", length)]
    if weights is not None:
        inputs.append(stack.arranged(parts_of(weights, "weights"), "weights", length))
        if inputs[2][0].dtype.kind in "Mm":
            raise times_as_weights()
    columns = unnamed_columns(own_x[0].shape[-1:] if stack.is_matrix(own_x) else (), ())
    first = [joined(tuple(part[(0,) * len(stack.shape)] for part in parts)) for parts in inputs]
    model = checked_model(degree, intercept, ridge, len(columns.x))
    with Progress(progress, count, " series") as bar:
        try:
            found = _core.fit_batch(
                (*first, None)[:3],
                stack.axes(inputs),
                model,
                missing_policy(missing),
                thread_limit(threads),
                bar.watcher(),
            )
        except _core.Fault as fault:
            raise stack.explain(fault, columns, length) from None
        bar.advance(count)
    fits = BatchFits(*found, columns, stack.index_of(y))
    fits._stack = stack
    fits._warn_of_rows_and_members()
    return fits
