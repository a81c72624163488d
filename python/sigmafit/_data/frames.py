"""Series, data frames and mappings of columns as a call's data."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._base.errors import DataError, OptionError, times_as_weights
from sigmafit._base.progress import Progress
from sigmafit._data.arrow import ArrowRows
from sigmafit._data.cells import Cells, is_frame, library_of
from sigmafit._data.roles import Request
from sigmafit._data.rows import Result, Rows, Work
from sigmafit._model.columns import (
    DURATION,
    NUMBER,
    TIME_STAMP,
    Columns,
    default_names,
    find_column,
)

# Columns that have to be converted are read in slices of about this many values.
_SLICE_VALUES = 1 << 19


def _labelled_columns(table: Any) -> tuple[list[Any], Any]:
    """A table's labels, and a function from a position to its column."""
    library = library_of(table)
    if library == "pandas":
        labels = list(table.columns)
        is_unique = table.columns.is_unique
        return labels, lambda j: table[labels[j]] if is_unique else table.iloc[:, j]
    if library == "polars":
        return table.columns, table.to_series
    if library == "pyarrow":
        return table.column_names, table.column
    labels = list(table.dtype.names if isinstance(table, np.ndarray) else table)
    return labels, lambda j: table[labels[j]]


def _common_index(values: Sequence[Any]) -> Any:
    """None if no value is from pandas."""
    indexes = [v.index for v in values if library_of(v) == "pandas" and hasattr(v, "index")]
    if any(len(index) == len(indexes[0]) and not index.equals(indexes[0]) for index in indexes[1:]):
        raise DataError(
            "the pandas inputs have different indexes, and rows pair by position; align them, or "
            "pass .to_numpy() if position is what you mean"
        )
    return indexes[0] if indexes else None


class CellRows(Rows):
    """Columns in memory, each with its own type."""

    count: int

    def __init__(
        self,
        columns: Columns,
        x: list[Cells],
        y: list[Cells],
        weights: Cells | None,
        keys: list[Cells],
    ) -> None:
        self.columns = columns
        self._x, self._y, self._weights, self._keys = x, y, weights, keys
        self._is_weighted = weights is not None
        vectors = [*keys, *([weights] if weights else [])]
        everything = [*x, *y, *vectors]
        shapes = ", ".join(str(cells.shape) for cells in everything)
        if any(not 0 < len(c.shape) < 3 for c in x + y) or any(len(c.shape) != 1 for c in vectors):
            raise DataError(
                f"x and y must be vectors or matrices, and weights and keys vectors; "
                f"the shapes are {shapes}"
            )
        if len({cells.shape[0] for cells in everything}) > 1:
            raise DataError(f"the inputs differ in their number of rows: their shapes are {shapes}")
        if weights and weights.quantity() in (TIME_STAMP, DURATION):
            raise times_as_weights()
        self.key_dtypes = [cells.dtype() for cells in keys]
        self.count = everything[0].shape[0]
        if all(cells.is_in_place for cells in everything):
            self.whole_source = self._source(0, self.count)

    def _source(self, start: int, stop: int) -> tuple[Any, ...]:
        return (
            [cells.values(start, stop) for cells in self._x],
            [cells.values(start, stop) for cells in self._y],
            self._weights.values(start, stop) if self._weights else None,
            *(
                c.keys(start, stop, dtype)
                for c, dtype in zip(self._keys, self.key_dtypes, strict=True)
            ),
        )

    def swap(self) -> None:
        self._x, self._y, self.columns = self._y, self._x, self.columns.swapped()
        if self.whole_source:
            self.whole_source = self._source(0, self.count)

    def run(self, work: Work[Result], threads: int, progress: bool | None) -> Iterator[Result]:
        width = len(self._x) + len(self._y) + len(self._keys) + 1
        step = self.count if self.whole_source else max(_SLICE_VALUES // width, 4096)
        with Progress(progress, self.count, " rows") as bar:
            for start in range(0, self.count or 1, step or 1):
                stop = min(start + step, self.count)
                try:
                    result = work(
                        self.whole_source or self._source(start, stop), threads, bar.watcher()
                    )
                except _core.Fault as fault:
                    raise self.explain(fault, start) from None
                bar.advance(stop - start)
                yield result


def _side(
    value: Any, stem: str, wanted: Sequence[str] | None
) -> tuple[list[Cells], tuple[str, ...], bool]:
    """The parts of `x` or `y`, their names, and whether those are the user's."""
    if value is None:
        return [], (), False
    if is_frame(value):
        labels, column = _labelled_columns(value)
        names = list(map(str, labels))
        chosen = (
            range(len(names)) if wanted is None else [find_column(n, names, stem) for n in wanted]
        )
        parts = [Cells(column(j), f"column {names[j]!r}") for j in chosen]
        return parts, tuple(names[j] for j in chosen), True
    cells = Cells(value, stem)
    name = getattr(value, "name", None) if library_of(value) else None
    if name is None or name == "":
        return [cells], default_names(stem, cells.shape[1:]), False
    return [cells], (str(name),), True


def rows_of_values(x: Any, y: Any, weights: Any, by: Any, fitted: Columns | None) -> CellRows:
    """Series, frames or keys that are given directly. A frame is matched to fitted names."""
    is_several = isinstance(by, list | tuple) and len(by) > 0 and np.ndim(by[0]) == 1
    key_values = [] if by is None else list(by) if is_several else [by]
    index = _common_index([x, y, weights, *key_values])
    x_parts, x_names, x_named = _side(x, "x", fitted.x if fitted and fitted.x_named else None)
    y_parts, y_names, y_named = _side(y, "y", fitted.y if fitted and fitted.y_named else None)
    if y is not None and not y_names:
        raise DataError("y has no columns")
    sides = [
        _side(key, f"key{j}" if is_several else "key", None) for j, key in enumerate(key_values)
    ]
    columns = Columns(
        x_names,
        y_names,
        single=not is_frame(y) and all(len(cells.shape) == 1 for cells in y_parts),
        x_named=x_named,
        y_named=y_named,
        by=tuple(name for _, names, _ in sides for name in names),
    )
    weight_cells = None if weights is None else Cells(weights, "weights")
    rows = CellRows(
        columns, x_parts, y_parts, weight_cells, [c for parts, _, _ in sides for c in parts]
    )
    rows.index = index
    rows.is_vector = not is_frame(x) and len(x_parts[0].shape) == 1
    return rows


class _ColumnTable:
    place, note = "the table", ""

    def __init__(self, table: Any) -> None:
        self.labels, self._fetch = _labelled_columns(table)
        self._fetched: dict[int, Any] = {}
        self.names = list(map(str, self.labels))

    def column(self, j: int) -> Any:
        """pandas takes longer to hand a column over than the core takes to fit a small one."""
        if j not in self._fetched:
            self._fetched[j] = self._fetch(j)
        return self._fetched[j]

    def cells(self, j: int) -> Cells:
        cells = Cells(self.column(j), f"column {self.names[j]!r}")
        if len(cells.shape) != 1:
            raise DataError(
                f"column {self.names[j]!r} must be a vector, not of shape {cells.shape}"
            )
        return cells

    def quantity(self, column: int) -> int | None:
        if str(getattr(self.column(column), "dtype", "")) == "category":
            return None
        cells = self.cells(column)
        # One stray text must not get a column of numbers left out.
        return NUMBER if cells.is_mostly_numbers() else cells.quantity()


def _rows_of_columns(data: Any, request: Request) -> Rows:
    table = _ColumnTable(data)
    labelled = {label: j for j, label in enumerate(table.labels) if isinstance(label, Integral)}
    for given in request.given:
        if isinstance(given, Integral) and labelled.get(given, given) != given:
            raise DataError(
                f"{given} could be a position or a label, and here they differ; "
                f"write {str(given)!r} for the label"
            )
    roles = request.resolve(table)
    used = roles.in_order + roles.keys
    index = _common_index(list(map(table.column, used)) if isinstance(data, Mapping) else [data])
    x, y, keys = ([table.cells(j) for j in chosen] for chosen in (roles.x, roles.y, roles.keys))
    rows = CellRows(
        roles.columns, x, y, None if roles.weights is None else table.cells(roles.weights), keys
    )
    rows.is_vector, rows.index = roles.is_vector, index
    return rows


def rows_of_table(data: Any, request: Request) -> Rows:
    is_records = isinstance(data, np.ndarray) and data.dtype.names is not None
    if isinstance(data, Mapping) or is_records or (library_of(data) == "pandas" and is_frame(data)):
        return _rows_of_columns(data, request)
    if hasattr(data, "__arrow_c_stream__") and library_of(data) != "pandas":
        return ArrowRows(data, request)
    raise OptionError(
        "data must be a data frame, a mapping of columns, an Arrow stream, a path, a binary file "
        f"or sf.CSV, not {type(data).__name__}"
    )
