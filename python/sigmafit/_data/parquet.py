"""A Parquet file, as an Arrow stream of its wanted columns."""

import os
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Any

from sigmafit import _core
from sigmafit._base.errors import DataError, extra
from sigmafit._data.arrow import check_fields
from sigmafit._data.faults import explain
from sigmafit._data.roles import Roles

# Row groups up to this many values are read whole, side by side, and so many of those at once.
_WHOLE_VALUES, _VALUES_AHEAD = 2_200_000, 7_000_000
_BATCH_VALUES = 500_000


class ParquetFile:
    note = ""
    _stop: BaseException | None = None
    """What ended the reading through no fault of the file. Arrow passes on only its text."""

    def __init__(self, path: str, closer: ExitStack) -> None:
        self._arrow = extra("pyarrow", "reading Parquet", "parquet")
        self._parquet = extra("pyarrow.parquet", "reading Parquet", "parquet")
        self.place = path
        self._closer = closer
        try:
            self._file = closer.enter_context(self._open(buffer_size=1 << 18))
            self._schema = self._file.schema_arrow
        except (OSError, self._arrow.ArrowException) as error:
            raise DataError(f"{path}: the Parquet file is cut off or damaged ({error})") from None
        self._size = os.path.getsize(path)
        self._fields = _core.ArrowStream(self._schema.empty_table().__arrow_c_stream__()).fields()
        self.names = [name for name, *_ in self._fields]

    def _open(self, **options: Any) -> Any:
        return self._parquet.ParquetFile(
            self.place, pre_buffer=False, page_checksum_verification=True, **options
        )

    def quantity(self, column: int) -> int | None:
        """pandas' own index is a row label."""
        return None if self.names[column].startswith("__index_level_") else self._fields[column][2]

    def key_quantity(self, column: int) -> int | None:
        return self._fields[column][2]

    def source(
        self, roles: Roles, key_quantities: Sequence[int | None], kept: int, threads: int
    ) -> _core.ArraySource:
        """The last `kept` keys become text."""
        self._roles = roles
        keys = roles.keys[: len(roles.keys) - kept]
        check_fields(self._fields, roles, len(keys))
        if list(map(self.key_quantity, keys)) != list(key_quantities[: len(keys)]):
            raise DataError(f"{self.place}: the keys are not of the kind that they were before")
        wanted = [self.names[j] for j in roles.in_order + roles.keys]
        if any(self.names.count(name) > 1 for name in wanted):
            raise DataError(f"{self.place} has several columns of the same name")
        fields = [self._schema.field(name) for name in wanted]
        fields[len(fields) - kept :] = [
            f.with_type(self._arrow.string()) for f in fields[len(fields) - kept :]
        ]
        schema = self._arrow.schema(fields)
        batches = self._closer.enter_context(
            closing(self._batches(list(dict.fromkeys(wanted)), threads or _core.default_threads()))
        )

        def arranged() -> Iterator[Any]:
            try:
                for batch in batches:
                    yield self._arrow.record_batch([batch[name] for name in wanted], schema=schema)
            except (KeyboardInterrupt, SystemExit, MemoryError) as error:
                self._stop = error
                raise

        stream = _core.ArrowStream(
            self._arrow.RecordBatchReader.from_batches(schema, arranged()).__arrow_c_stream__()
        )
        places = list(range(len(wanted)))
        split = len(roles.in_order)
        return stream.source(
            places[:split],
            len(roles.x),
            roles.weights is not None,
            places[split:],
            self._file.metadata.num_rows,
        )

    def _batches(self, names: list[str], threads: int) -> Generator[Any, None, None]:
        metadata = self._file.metadata
        groups = range(metadata.num_row_groups)
        largest = max((metadata.row_group(g).num_rows for g in groups), default=0) * len(names)
        if largest > _WHOLE_VALUES:
            for group in groups:
                yield from self._file.iter_batches(
                    _BATCH_VALUES // len(names) + 1, [group], names, threads > 1
                )
            return

        def read(group: int) -> Any:
            with self._open(metadata=metadata) as file:
                return file.read_row_group(group, names, use_threads=False).to_batches()

        ahead = min(2 * threads, _VALUES_AHEAD // (largest + 1))
        with ThreadPoolExecutor(threads) as pool:
            pending: deque[Future[Any]] = deque()
            for group in groups:
                pending.append(pool.submit(read, group))
                if len(pending) >= ahead:
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()

    def stored_bytes_read(self, rows: int) -> int:
        return int(self._size * rows // max(self._file.metadata.num_rows, 1))

    def check_last_row(self, source: Any) -> None:
        """Only text files have footers."""

    def explain(self, fault: _core.Fault) -> DataError:
        if self._stop is not None:
            raise self._stop from None
        if fault.args[0] == "stream":
            cause = fault.args[2].decode(errors="replace").partition("\n")[0]
            return DataError(f"{self.place} could not be read: {cause}")
        return explain(fault, self._roles.columns, self.place, 0, self._roles.weights is not None)
