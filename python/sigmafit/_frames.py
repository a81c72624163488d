"""Data frames, mappings of columns and Arrow streams as a call's data."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._cells import Cells, library_of
from sigmafit._columns import DURATION, NUMBER, TIME_STAMP, Columns, default_names, find_column
from sigmafit._errors import DataError, OptionError, times_as_weights
from sigmafit._progress import Progress
from sigmafit._roles import Request, Roles
from sigmafit._rows import Result, Rows, Work

# Columns that have to be converted are read in slices of about this many values.
_SLICE_VALUES = 1 << 19


def is_frame(value: object) -> bool:
    return bool(library_of(value)) and hasattr(type(value), "columns")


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


def _check_indexes(values: Sequence[Any]) -> None:
    indexes = [v.index for v in values if library_of(v) == "pandas" and hasattr(v, "index")]
    if any(len(index) == len(indexes[0]) and not index.equals(indexes[0]) for index in indexes[1:]):
        raise DataError(
            "the pandas inputs have different indexes, and rows pair by position; align them, or "
            "pass .to_numpy() if position is what you mean"
        )


class CellRows(Rows):
    """Columns in memory, each with its own type."""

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
        self._count = everything[0].shape[0]
        if all(cells.is_in_place for cells in everything):
            self.whole_source = self._source(0, self._count)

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
            self.whole_source = self._source(0, self._count)

    def run(self, work: Work[Result], threads: int, progress: bool | None) -> Iterator[Result]:
        width = len(self._x) + len(self._y) + len(self._keys) + 1
        step = self._count if self.whole_source else max(_SLICE_VALUES // width, 4096)
        with Progress(progress, self._count, " rows") as bar:
            for start in range(0, self._count or 1, step or 1):
                stop = min(start + step, self._count)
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
    _check_indexes([x, y, weights, *key_values])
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
    if isinstance(data, Mapping):
        _check_indexes([table.column(j) for j in roles.in_order + roles.keys])
    x, y, keys = ([table.cells(j) for j in chosen] for chosen in (roles.x, roles.y, roles.keys))
    rows = CellRows(
        roles.columns, x, y, None if roles.weights is None else table.cells(roles.weights), keys
    )
    rows.is_vector = roles.is_vector
    return rows


def check_fields(
    fields: Sequence[tuple[str, str, int | None, bool]], roles: Roles, keys: int | None = None
) -> None:
    """Checks the Arrow types of the columns and of the first `keys` keys."""
    for j in roles.in_order + roles.keys[:keys]:
        name, format, quantity, is_text = fields[j]
        if quantity is None and not (is_text and j not in roles.in_order):
            what = "text" if is_text else f"values of Arrow type {format!r}"
            raise DataError(
                f"column {name!r} holds {what}; only real numbers and times can be fitted"
            )


class ArrowRows(Rows):
    """Read in place by the core, with its chunks and its nulls."""

    note = ""

    def __init__(self, data: Any, request: Request) -> None:
        self.place = "the table"
        # Exporting a polars frame can copy columns, so only the chosen ones are exported.
        self._frame = data if library_of(data) == "polars" and hasattr(data, "to_series") else None
        self._count = len(data) if is_frame(data) and hasattr(type(data), "__len__") else None
        self._stream = self._open(data if self._frame is None else data.head(0))
        self._fields = self._stream.fields()
        self.names = [name for name, *_ in self._fields]
        self._use(request.resolve(self))
        check_fields(self._fields, self._roles)

    def _open(self, data: Any) -> _core.ArrowStream:
        try:
            return _core.ArrowStream(data.__arrow_c_stream__())
        except _core.Fault as fault:
            raise self.explain(fault) from None

    def _use(self, roles: Roles) -> None:
        self._roles, self.columns, self.is_vector = roles, roles.columns, roles.is_vector
        self._is_weighted = roles.weights is not None
        self.key_dtypes = roles.key_dtypes([self._fields[j][2] for j in roles.keys])

    def quantity(self, column: int) -> int | None:
        return self._fields[column][2]

    def swap(self) -> None:
        self._use(self._roles.swapped())

    def run(self, work: Work[Result], threads: int, progress: bool | None) -> Iterator[Result]:
        roles, stream = self._roles, self._stream
        values, keys = roles.in_order, roles.keys
        if self._frame is not None:
            chosen = sorted({*values, *keys})
            is_all = len(chosen) == len(self.names)
            stream = self._open(
                self._frame if is_all else self._frame[[self.names[j] for j in chosen]]
            )
            values, keys = ([chosen.index(j) for j in part] for part in (values, keys))
        source = stream.source(values, len(roles.x), self._is_weighted, keys, self._count)
        with Progress(progress, self._count, " rows") as bar:
            try:
                if self._count is not None:  # a table in memory, which can then be read twice
                    source.hold_all()
                result = work(source, threads, bar.watcher())
            except _core.Fault as fault:
                raise self.explain(fault) from None
            bar.advance(self._count or 0)
        yield result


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
