"""A Parquet file as a table. Only the wanted columns are read."""

import datetime as dt
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import accumulate, groupby
from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._base.errors import DataError, extra
from sigmafit._data.arrow import BatchTable
from sigmafit._data.column import Column, NumpyColumn, column_of
from sigmafit._data.table import Wanted

# Row groups up to this many values are read whole, side by side, and so many of those at once.
_WHOLE_VALUES, _VALUES_AHEAD = 3_300_000, 10_000_000
_BATCH_VALUES, _RUN_VALUES = 500_000, 150_000


class ParquetTable(BatchTable):
    def __init__(self, file: Any, constants: Mapping[str, Any]) -> None:
        """`file` is a path or a `pyarrow.parquet.ParquetFile`."""
        self._arrow = extra("pyarrow", "reading Parquet", "parquet")
        self._parquet = extra("pyarrow.parquet", "reading Parquet", "parquet")
        self._file, self._metadata = file, None
        self.place = file if isinstance(file, str) else "the Parquet file"
        with self._opened() as opened:
            self._schema, self._metadata = opened.schema_arrow, opened.metadata
            self._int96 = {c.path for c in opened.schema if c.physical_type == "INT96"}
        self._constants = {k: v for k, v in constants.items() if k not in self._schema.names}
        schema = self._schema
        for name, value in self._constants.items():
            schema = schema.append(self._arrow.field(name, self._arrow.scalar(value).type))
        self.count = self._metadata.num_rows
        empty = self._arrow.RecordBatchReader.from_batches(schema, [])
        super().__init__(_core.ArrowStream(empty.__arrow_c_stream__()))

    @contextmanager
    def _opened(self, **options: Any) -> Iterator[Any]:
        try:
            if not isinstance(self._file, str):
                yield self._file
                return
            with self._parquet.ParquetFile(
                self._file,
                metadata=self._metadata,
                pre_buffer=False,
                page_checksum_verification=True,
                **options,
            ) as file:
                yield file
        except MemoryError:
            raise
        except (OSError, self._arrow.ArrowException) as error:
            cause = str(error).partition("\n")[0]
            raise DataError(
                f"{self.place}: the Parquet file is cut off or damaged ({cause})"
            ) from None

    def batches(self, columns: list[int], wanted: Wanted, threads: int) -> Iterator[list[Column]]:
        names = [self.names[j] for j in columns]
        if any(self.names.count(name) > 1 for name in names):
            raise DataError(f"{self.place} has several columns of the same name")
        stored = [name for name in names if name not in self._constants]
        texts = [
            self.names[j]
            for j in wanted.keys
            if self._fields[j].is_text and self.names[j] in stored
        ]
        tables = self._tables(stored, threads or _core.default_threads(), read_dictionary=texts)
        if self._int96.intersection(stored):
            tables = self._without_wrapping(
                tables, [name for name in stored if name in self._int96]
            )
        for table in tables if self.count else [self._schema.empty_table()]:
            yield [self._column(table, name) for name in names]

    def _column(self, table: Any, name: str) -> Column:
        label = f"column {name!r}"
        if name not in self._constants:
            return column_of(table[name], label)
        value = self._constants[name]
        if value is not None:
            value = np.datetime64(value) if isinstance(value, dt.date) else value
            return NumpyColumn(np.broadcast_to(value, table.num_rows), label)
        return column_of(self._arrow.nulls(table.num_rows), label)

    def _without_wrapping(self, tables: Iterator[Any], names: list[str]) -> Iterator[Any]:
        """Spark's old time stamps reach further than nanoseconds do, and have more digits than
        microseconds, so both are read."""
        coarse = self._tables(names, 1, coerce_int96_timestamp_unit="us")
        for table, other in zip(tables, coarse, strict=True):
            columns = {name: table[name] for name in table.column_names}
            for name in names:
                if (
                    np.abs(other[name].cast("int64").fill_null(0).to_numpy()) > 2**63 // 1000
                ).any():
                    columns[name] = other[name]
            yield self._arrow.table(columns)

    def _tables(self, names: list[str], threads: int, **options: Any) -> Iterator[Any]:
        metadata: Any = self._metadata
        groups = range(metadata.num_row_groups)
        width = max(len(names), 1)
        sizes = [metadata.row_group(g).num_rows * width for g in groups]
        largest = max(sizes, default=0)
        if largest > _WHOLE_VALUES or self._int96 or not isinstance(self._file, str):
            rows = 1 << 16 if self._int96 else _BATCH_VALUES // width + 1
            with self._opened(buffer_size=1 << 18, **options) as file:
                for group in groups:
                    yield from file.iter_batches(rows, [group], names, threads > 1)
            return

        def read(run: list[int]) -> Any:
            with self._opened(**options) as file:
                return file.read_row_groups(run, names, use_threads=False)

        # Small row groups are read together, since each part costs a few calls in Python.
        stretches = [end // _RUN_VALUES for end in accumulate(sizes)]
        runs = [list(run) for _, run in groupby(groups, stretches.__getitem__)]
        if len(runs) == 1 and largest < _BATCH_VALUES:
            yield read(runs[0])
            return
        ahead = min(2 * threads, _VALUES_AHEAD // max(largest + 1, _RUN_VALUES))
        with ThreadPoolExecutor(threads) as pool:
            pending: deque[Future[Any]] = deque()
            for run in runs:
                pending.append(pool.submit(read, run))
                if len(pending) >= ahead:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def first_rows(self, count: int) -> list[list[Any]]:
        with self._opened() as file:
            batch = next(file.iter_batches(max(count, 1)), self._schema.empty_table())[:count]
        constants = self._constants.values()
        return [
            [*row, *constants] for row in zip(*(c.to_pylist() for c in batch.columns), strict=True)
        ]
