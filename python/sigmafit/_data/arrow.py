"""Anything that gives its rows in Arrow's batches as a table."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakValueDictionary

from sigmafit import _core
from sigmafit._base.errors import DataError
from sigmafit._data.column import ArrowColumn, Column, arrow_key_type, arrow_type
from sigmafit._data.keys import KeyType
from sigmafit._data.memory import MemoryTable, part_of, stored_by_pandas
from sigmafit._data.table import ColumnType, Part, Table, Wanted

# Small batches are read together, since each part costs a few calls in Python.
_PART_ROWS = 1 << 16
# A stream that is used up looks like an empty one.
_READ: WeakValueDictionary[int, Any] = WeakValueDictionary()


class BatchTable(Table):
    def __init__(self, stream: _core.ArrowStream) -> None:
        """The stream gives the schema."""
        self._fields = stream.fields()
        self.names = [field.name for field in self._fields]
        self.index_names: set[str]
        self.index_names, self._category_names = stored_by_pandas(stream.metadata("pandas"))

    def types_of(self, columns: list[int]) -> list[ColumnType]:
        labels = self.index_names | self._category_names
        return [
            arrow_type(self._fields[j])._replace(is_label=self.names[j] in labels) for j in columns
        ]

    def is_category(self, column: int) -> bool:
        return self.names[column] in self._category_names

    def width_of(self, column: int) -> int | None:
        return self._fields[column].width

    def key_type(self, column: int) -> KeyType | None:
        return arrow_key_type(self._fields[column], f"column {self.names[column]!r}")

    def batches(self, columns: list[int], wanted: Wanted, threads: int) -> Iterator[list[Column]]:
        """At least one, of these columns."""
        raise NotImplementedError

    def parts(self, wanted: Wanted, threads: int) -> Iterator[Part]:
        columns, first_row = list(dict.fromkeys(wanted.values + wanted.keys)), 0
        for batch in self.batches(columns, wanted, threads):
            part = part_of(
                dict(zip(columns, batch, strict=True)).__getitem__, wanted, self.place, first_row
            )
            first_row += part.size
            yield part


class StreamTable(BatchTable):
    is_rereadable = False

    def __init__(self, data: Any) -> None:
        self._stream = _core.ArrowStream(data.__arrow_c_stream__())
        self._was_read = _READ.get(id(data)) is data
        with suppress(TypeError):
            _READ[id(data)] = data
        super().__init__(self._stream)

    def _open(self, columns: list[int]) -> tuple[_core.ArrowStream, list[int]]:
        """A stream, and the columns' places in it."""
        return self._stream, columns

    def batches(self, columns: list[int], wanted: Wanted, threads: int) -> Iterator[list[Column]]:
        stream, places = self._open(columns)
        while True:
            batch = _read(stream, places, _PART_ROWS)
            if self._was_read and not batch[0].shape[0]:
                raise DataError(
                    "the stream has been read already; to read one twice, wrap it in sf.Rereadable"
                )
            self._was_read = False
            yield batch
            if batch[0].shape[0] < _PART_ROWS:
                return

    def whole(self) -> MemoryTable:
        """For a stream that is passed as `x` or `y` itself."""
        columns = _read(*self._open(list(range(len(self.names)))), 2**62)
        return MemoryTable(self.names, columns.__getitem__)


def _read(stream: _core.ArrowStream, places: list[int], rows: int) -> list[Column]:
    return [ArrowColumn(c, f"column {c.field.name!r}") for c in stream.read(places, rows)]


class LazyFrameTable(StreamTable):
    """polars computes only the wanted columns, a batch at a time."""

    is_rereadable = True

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        with _as_data_error():
            super().__init__(frame.collect_schema().to_frame())

    def _open(self, columns: list[int]) -> tuple[_core.ArrowStream, list[int]]:
        import polars

        with _as_data_error():
            batches = self._frame.select(polars.nth(columns)).collect_batches()
            return _core.ArrowStream(batches.__arrow_c_stream__()), list(range(len(columns)))


@contextmanager
def _as_data_error() -> Iterator[None]:
    import polars

    try:
        yield
    except polars.exceptions.PolarsError as error:
        raise DataError(f"the polars query failed: {error}") from None
