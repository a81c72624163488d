"""A stream that serves several calls."""

from collections.abc import Callable, Iterator
from typing import Any, Self

from sigmafit import _core
from sigmafit._base.errors import OptionError
from sigmafit._data.keys import KeyType
from sigmafit._data.table import ColumnType, Part, Result, Table, Wanted, Work
from sigmafit._model.columns import Columns, listing


class Rereadable:
    """Wraps any `data`, so that even a pipe or an Arrow stream can be passed to several calls.

    The first call keeps the columns that it reads in a temporary file, and later calls may use any
    of those. Data that can be read again anyway is not copied. Use it in a `with` block.
    """

    __module__ = "sigmafit"

    def __init__(self, data: Any) -> None:
        self.data = data
        self._table: SpooledTable | None = None

    def _opened(self, open_table: Callable[[Any], Table]) -> Table:
        if self._table is None:
            table = open_table(self.data)
            if table.is_rereadable:
                return table
            self._table = SpooledTable(table, is_shared=True)
        return self._table

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._table:
            self._table.release()
        self._table = None


class SpooledTable(Table):
    def __init__(self, stream: Table, is_shared: bool) -> None:
        """One that is shared between calls stays open until it is released."""
        from tempfile import TemporaryFile

        self._stream = stream
        self.names, self.place, self.note = stream.names, stream.place, stream.note
        self._file, self._is_shared = TemporaryFile(), is_shared  # noqa: SIM115
        self.is_text, self.files = stream.is_text, stream.files
        self._spool = _core.Spool(self._file.fileno())
        self._kept: Wanted | None = None
        self._is_started = False

    def release(self) -> None:
        self._file.close()
        self._stream.close()

    def close(self) -> None:
        if not self._is_shared:
            self.release()

    def types_of(self, columns: list[int]) -> list[ColumnType]:
        return self._stream.types_of(columns)

    def is_category(self, column: int) -> bool:
        return self._stream.is_category(column)

    def width_of(self, column: int) -> int | None:
        return self._stream.width_of(column)

    def key_type(self, column: int) -> KeyType | None:
        return self._stream.key_type(column)

    def run(
        self,
        work: Work[Result],
        wanted: Wanted,
        columns: Columns,
        threads: int,
        progress: bool | None,
    ) -> Result:
        if self._is_started:
            return super().run(work, wanted, columns, threads, progress)
        self._is_started = self.has_one_part = True

        def recording(source: _core.Source, threads: int, watcher: Any) -> Result:
            result = work(self._spool.recording(source), threads, watcher)
            self._spool.finish(source)
            return result

        result = self._stream.run(recording, wanted, columns, threads, progress)
        self._kept, self.remarks = wanted, self._stream.remarks
        return result

    def parts(self, wanted: Wanted, threads: int) -> Iterator[Part]:
        kept = self._kept or Wanted([], [], None, [])
        lost = {*wanted.values} - {*kept.values} | {*wanted.keys} - {*kept.keys}
        if lost:
            raise OptionError(
                f"{self.place} can be read only once, and the first call did not keep "
                f"{listing([self.names[j] for j in sorted(lost)])}"
            )
        stored = [j for j in kept.values for _ in range(self.width_of(j) or 1)]

        def places(columns: list[int]) -> list[int]:
            return [stored.index(j) + i for j in columns for i in range(self.width_of(j) or 1)]

        keys = list(map(kept.keys.index, wanted.keys))
        source = self._spool.source(
            places(wanted.values), len(places(wanted.x)), wanted.weights is not None, keys
        )
        yield Part(source, self.place)
