"""Data frames, mappings and loose columns in memory as a table."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._base.errors import DataError
from sigmafit._base.progress import Progress
from sigmafit._data.column import Column, column_of, library_of
from sigmafit._data.copies import copied
from sigmafit._data.faults import explain
from sigmafit._data.keys import KeyType
from sigmafit._data.table import ColumnType, Part, Result, Table, Wanted, Work
from sigmafit._model.columns import Columns


def is_frame(value: object) -> bool:
    kind = value.__class__
    return (hasattr(kind, "columns") or hasattr(kind, "data_vars")) and not isinstance(
        value, np.ndarray
    )


def _index_of(value: Any) -> Any:
    library = library_of(value)
    if library == "xarray" and isinstance(value.dims, tuple) and value.dims:
        return value.indexes.get(value.dims[0])
    return value.index if library == "pandas" and hasattr(value, "iloc") else None


def common_index(values: Sequence[Any], known: Any = None) -> Any:
    """None if no value has labels for its rows."""
    indexes = [index for index in (known, *map(_index_of, values)) if index is not None]
    if any(len(index) == len(indexes[0]) and not index.equals(indexes[0]) for index in indexes[1:]):
        raise DataError(
            "the inputs have different indexes, and rows pair by position; align them, or "
            "pass .to_numpy() if position is what you mean"
        )
    return indexes[0] if indexes else None


def stored_by_pandas(metadata: bytes | None) -> tuple[set[str], set[str]]:
    """The names of the index's columns and of the categoricals, from Arrow's metadata."""
    if not metadata:
        return set(), set()
    import json

    try:
        stored = json.loads(metadata)
        return (
            {name for name in stored.get("index_columns", ()) if isinstance(name, str)},
            {
                c["field_name"]
                for c in stored.get("columns", ())
                if c["pandas_type"] == "categorical"
            },
        )
    except (ValueError, KeyError, TypeError, AttributeError):
        return set(), set()


def source_of(column: Callable[[int], Column], wanted: Wanted) -> tuple[tuple[Any, ...], int]:
    """What the core takes for these columns, and their number of rows."""
    x, y, keys = [*map(column, wanted.x)], [*map(column, wanted.y)], [*map(column, wanted.keys)]
    weights = [] if wanted.weights is None else [column(wanted.weights)]
    used = x + y + weights + keys
    if len({each.shape[0] for each in used}) > 1:
        shapes = ", ".join(str(each.shape) for each in used)
        raise DataError(f"the inputs differ in their number of rows: their shapes are {shapes}")
    named = len(keys) - wanted.kept
    for k, orders in (wanted.orders or {}).items():
        if order := keys[k].order():
            orders[order] = None
    source = (
        [each.values() for each in x],
        [each.values() for each in y],
        weights[0].values() if weights else None,
        *[each.keys() if k < named else copied(each) for k, each in enumerate(keys)],
    )
    return source, used[0].shape[0] if used else 0


def part_of(
    column: Callable[[int], Column], wanted: Wanted, place: str = "", first_row: int = 0
) -> Part:
    source, count = source_of(column, wanted)
    part = Part(_core.ArraySource(source), place, first_row)
    part.size = count
    return part


class MemoryTable(Table):
    def __init__(
        self, labels: Sequence[Any], fetch: Callable[[int], Any], metadata: bytes | None = None
    ) -> None:
        """`fetch` gives a column by position, or something that `column_of` takes."""
        self.labels, self.names, self._fetch = labels, list(map(str, labels)), fetch
        self.index_names, self._category_names = stored_by_pandas(metadata)
        self._columns: dict[int, Column] = {}
        self._fetched: dict[int, Any] = {}

    def column(self, j: int) -> Column:
        if (column := self._columns.get(j)) is None:
            value = self._fetched[j] = self._fetch(j)
            column = (
                value
                if isinstance(value, Column)
                else column_of(value, f"column {self.names[j]!r}")
            )
            if not 0 < len(column.shape) < 3:
                hint = "; put a single value in a list" * (not column.shape)
                raise DataError(
                    f"{column.name} must be a vector, not of shape {column.shape}{hint}"
                )
            self._columns[j], self.count = column, column.shape[0]
        return column

    def pair_up(self, columns: list[int]) -> None:
        """The series in a mapping may each have an index of their own."""
        self.index = common_index([self._fetched[j] for j in columns if self.column(j)])

    def types_of(self, columns: list[int]) -> list[ColumnType]:
        types = {j: self.column(j).type() for j in columns}
        return [
            t._replace(is_label=True)
            if self.names[j] in self.index_names or self.is_category(j)
            else t
            for j, t in types.items()
        ]

    def is_category(self, column: int) -> bool:
        return self.column(column).is_category or self.names[column] in self._category_names

    def is_factor(self, column: int) -> bool:
        is_plain = self.column(column).is_plain and not self._category_names
        return not is_plain and super().is_factor(column)

    def width_of(self, column: int) -> int | None:
        shape = self.column(column).shape
        return shape[1] if len(shape) > 1 else None

    def key_type(self, column: int) -> KeyType | None:
        return self.column(column).key_type()

    def parts(self, wanted: Wanted, threads: int) -> Iterator[Part]:
        yield part_of(self.column, wanted)

    def run(
        self,
        work: Work[Result],
        wanted: Wanted,
        columns: Columns,
        threads: int,
        progress: bool | None,
    ) -> Result:
        """With one part there is nothing to keep track of, which small fits notice."""
        source, count = source_of(self.column, wanted)
        with Progress(progress, count, " rows") as bar:
            try:
                result = work(source, threads, bar.watcher())
            except _core.Fault as fault:
                raise explain(fault.args[0], columns, "", 0, wanted.weights is not None) from None
            bar.advance(count)
        return result


def _pandas_table(frame: Any, wanted_names: Sequence[str]) -> MemoryTable:
    """The levels of its index that are asked for by name come after its columns."""
    index, labels = frame.index, frame.columns.tolist()
    is_own = type(frame) is sys.modules["pandas"].DataFrame and hasattr(frame, "_get_column_array")
    levels = [name for name in index.names if name in wanted_names and name not in labels]

    def fetch(j: int) -> Any:
        if j >= len(labels):
            return index.get_level_values(levels[j - len(labels)])
        # Making a series takes longer than the core takes to fit a small one.
        return frame._get_column_array(j) if is_own else frame.iloc[:, j]

    table = MemoryTable(labels + levels, fetch)
    table.index, table.index_names = index, set(levels)
    return table


def memory_table(data: Any, wanted_names: Sequence[str] = ()) -> MemoryTable | None:
    """None for anything that does not hold its columns in memory."""
    library = library_of(data)
    if library == "pandas" and is_frame(data):
        return _pandas_table(data, wanted_names)
    if library == "pyarrow" and hasattr(data, "column_names"):
        return MemoryTable(
            data.column_names, data.column, (data.schema.metadata or {}).get(b"pandas")
        )
    if library == "polars" and hasattr(data, "to_series"):
        return MemoryTable(data.columns, data.to_series)
    if isinstance(data, Mapping):
        labels = [*data, *getattr(data, "coords", ())]
    elif isinstance(data, np.ndarray) and data.dtype.names is not None:
        labels = list(data.dtype.names)
    elif is_frame(data) and library != "polars" and not hasattr(data, "__arrow_c_stream__"):
        labels = list(data.columns)
    else:
        return None
    table = MemoryTable(labels, lambda j: data[labels[j]])
    table.index_names = set(map(str, data.dims)) if library == "xarray" else set()
    return table
