"""A call's data: what the core reads, and the names that its answers need."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np

from sigmafit import _core
from sigmafit._base.errors import DataError, OptionError, times_as_weights
from sigmafit._base.options import Model
from sigmafit._base.progress import Progress
from sigmafit._data.arrays import Array, as_array, stacked
from sigmafit._data.csv.options import CSV
from sigmafit._data.faults import explain
from sigmafit._data.roles import Request, Targets
from sigmafit._model.columns import Columns, unnamed_columns

Result = TypeVar("Result")
Work: TypeAlias = Callable[[Any, int, Any], Result]
"""A pass of the core, given a source, a thread limit and a watcher of its progress."""


Predicted: TypeAlias = tuple[Array, int]
"""Results per row, and at how many rows the fit cannot estimate the mean."""


def joined(parts: Iterable[Predicted]) -> Predicted:
    values, counts = zip(*parts, strict=True)
    return stacked(list(values)), sum(counts)


class Rows:
    """Data in one or more parts, such as files. Use it once, in a `with` block."""

    columns: Columns
    is_vector: bool
    """Whether `x` was one column, as opposed to a matrix or a list."""
    place = ""
    """The part that is being read, for messages."""
    whole_source: Any = None
    """The core's source, if it can read all the data at once from arrays."""
    count: int | None = None
    """The number of rows, where that is known beforehand."""
    is_file = False
    index: Any = None
    """The labels of the rows, if pandas holds them."""
    key_dtypes: list[Any]
    """Per key column; None for text."""
    _is_weighted = True

    def run(self, work: Work[Result], threads: int, progress: bool | None) -> Iterator[Result]:
        """The result of each part, of which there is at least one."""
        raise NotImplementedError

    def accumulate(
        self, degree: int, policy: int, threads: int, progress: bool | None
    ) -> _core.Moments:
        return total(
            self, partial(_core.accumulate, degree=degree, missing=policy), threads, progress
        )

    def add_to_groups(
        self,
        table: _core.GroupTable,
        model: Model,
        policy: int,
        threads: int,
        progress: bool | None,
    ) -> None:
        """`model` is the table's."""
        list(
            self.run(
                partial(_core.add_groups, table=table, missing=policy, dealing=None),
                threads,
                progress,
            )
        )

    def swap(self) -> None:
        """Make the targets the predictors, and the other way round."""
        raise NotImplementedError

    def explain(self, fault: _core.Fault, first_row: int = 0) -> DataError:
        return explain(fault, self.columns, self.place, first_row, self._is_weighted)

    def close(self) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class ArrayRows(Rows):
    count: int

    def __init__(self, x: object, y: object, weights: object) -> None:
        x_array, x_values = as_array(x, "x")
        shape = x_array.shape
        if not 0 < len(shape) < 3:
            raise _wrong_dimensions(x_array, "x", "(n,) or (n, columns)")
        y_values = weight_values = None
        y_shape: tuple[int, ...] = (0,)
        if y is not None:
            y_array, y_values = as_array(y, "y")
            y_shape = y_array.shape[1:]
            if not 0 < y_array.ndim < 3 or y_shape == (0,):
                raise _wrong_dimensions(y_array, "y", "(n,) or (n, columns)")
            if len(y_array) != shape[0]:
                raise _wrong_length(x_array, y_array, "y")
        if weights is not None:
            weight_array, weight_values = as_array(weights, "weights")
            if weight_array.ndim != 1:
                raise _wrong_dimensions(weight_array, "weights", "(n,)")
            if len(weight_array) != shape[0]:
                raise _wrong_length(x_array, weight_array, "weights")
            if weight_array.dtype.kind in "Mm":
                raise times_as_weights()
        self.columns = unnamed_columns(shape[1:], y_shape)
        self.count, self.is_vector = shape[0], len(shape) == 1
        self.whole_source = (x_values, y_values, weight_values)

    def swap(self) -> None:
        x, y, weights = self.whole_source
        self.whole_source = y, x, weights
        self.columns = self.columns.swapped()

    def run(self, work: Work[Result], threads: int, progress: bool | None) -> Iterator[Result]:
        with Progress(progress, self.count, " rows") as bar:
            try:
                result = work(self.whole_source, threads, bar.watcher())
            except _core.Fault as fault:
                raise self.explain(fault) from None
            bar.advance(self.count)
        yield result


def small_columns(x: Any, y: Any, weights: Any) -> Columns | None:
    """The columns of numeric arrays that pair up and are too short to need a progress bar.

    The core can take these as they are, in less time than `gather` would need for them.
    """
    if type(x) is not np.ndarray or x.dtype.kind not in "fiub" or not 0 < x.ndim < 3:
        return None
    shape = x.shape
    if shape[0] > 10_000:
        return None
    if weights is not None and not (
        type(weights) is np.ndarray and weights.dtype.kind in "fiub" and weights.shape == shape[:1]
    ):
        return None
    if y is None:
        return unnamed_columns(shape[1:], (0,))
    if (
        type(y) is np.ndarray
        and y.dtype.kind in "fiub"
        and 0 < y.ndim < 3
        and len(y) == shape[0]
        and y.size
    ):
        return unnamed_columns(shape[1:], y.shape[1:])
    return None


_PLAIN = {np.ndarray, list, tuple, type(None)}


def gather(
    x: Any,
    y: Any,
    weights: Any,
    data: Any,
    targets: Targets = "required",
    by: Any = None,
    fitted: Columns | None = None,
) -> Rows:
    """Check that the inputs pair up."""
    if data is not None:
        request = Request(x, y, weights, by, targets)
        if hasattr(type(data), "__dask_graph__"):
            from sigmafit._data.dask import DaskRows

            return DaskRows(x, y, weights, data, targets, by)
        if isinstance(data, str | os.PathLike | list | tuple | CSV) or (
            callable(getattr(data, "read", None)) and not hasattr(data, "__arrow_c_stream__")
        ):
            from sigmafit._data.files import FileRows

            return FileRows(data, request)
        from sigmafit._data.frames import rows_of_table

        return rows_of_table(data, request)
    if x is None or (y is None and targets == "required"):
        raise OptionError(f"{'x' if x is None else 'y'} is required, or data= with named columns")
    if by is None and type(x) in _PLAIN and type(y) in _PLAIN and type(weights) in _PLAIN:
        return ArrayRows(x, y, weights)
    if any(hasattr(type(value), "__dask_graph__") for value in (x, y, weights, by)):
        from sigmafit._data.dask import DaskRows

        return DaskRows(x, y, weights, None, targets, by)
    from sigmafit._data.cells import library_of
    from sigmafit._data.frames import rows_of_values

    if by is None and not any(map(library_of, (x, y, weights))):
        return ArrayRows(x, y, weights)
    return rows_of_values(x, y, weights, by, fitted)


def gather_like(
    fitted: Columns,
    x: Any,
    y: Any,
    weights: Any,
    data: Any,
    with_targets: bool = True,
    by: Any = None,
) -> Rows:
    """The same for more rows of known columns, which frames and `data` are searched for."""
    if data is not None:
        x = fitted.x if x is None else x
        y = fitted.y if y is None and with_targets else y
    rows = gather(x, y, weights, data, "required" if with_targets else "optional", by, fitted)
    try:
        fitted.check_widths(rows.columns)
    except DataError:
        rows.close()
        raise
    return rows


def _wrong_dimensions(array: Array, name: str, expected: str) -> DataError:
    return DataError(f"{name} must have the shape {expected}, not {array.shape}")


def _wrong_length(x: Array, other: Array, name: str) -> DataError:
    transposed = len(other) in x.shape[1:] or len(x) in other.shape[1:]
    hint = "; rows must run along the first axis" if transposed else ""
    return DataError(f"x has {len(x):,} rows but {name} has {len(other):,}{hint}")


def total(
    rows: Rows, work: Work[_core.Moments], threads: int, progress: bool | None
) -> _core.Moments:
    """The sum of the moments of all parts."""
    parts = rows.run(work, threads, progress)
    sums = next(parts)
    try:
        for part in parts:
            sums = sums.plus(part)
    except _core.Fault as fault:
        raise rows.explain(fault) from None
    return sums
