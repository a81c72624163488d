"""Files as one table. The first with rows settles the columns, and the others line up by name."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from sigmafit._base.errors import DataError, FileMissing, OptionError, unreadable
from sigmafit._base.output import identity_of
from sigmafit._core import Quantity
from sigmafit._data.csv.batch import BATCH_BYTES, Batch, is_small
from sigmafit._data.csv.options import CSV
from sigmafit._data.csv.table import CsvTable, Siblings
from sigmafit._data.csv.text import Text
from sigmafit._data.fingerprints import Fingerprint
from sigmafit._data.keys import KeyType, joined_types
from sigmafit._data.table import ColumnType, Part, Table, Wanted
from sigmafit._model.columns import find_column


class File(NamedTuple):
    source: Any
    """A path, a binary file or a `ParquetFile`."""
    options: CSV
    constants: Mapping[str, Any] = {}
    """The columns that its folders give it."""
    folder: str = ""


def files_of(data: Any, options: CSV) -> Iterator[File]:
    if isinstance(data, CSV):
        yield from files_of(data.path, data)
    elif isinstance(data, list | tuple):
        for item in data:
            yield from files_of(item, options)
    elif hasattr(data, "read"):
        yield File(data, options)
    elif isinstance(data, str | os.PathLike):
        path = os.path.expanduser(os.fsdecode(data))
        is_pattern = any(c in path for c in "*?[") and not os.path.lexists(path)
        paths = sorted(glob.glob(path, recursive=True)) if is_pattern else [path]
        if not is_pattern and os.path.isdir(path):
            from sigmafit._data.folders import files_in

            files = [File(found, options, constants, path) for found, constants in files_in(path)]
        else:
            files = [File(found, options) for found in paths]
        if not files:
            raise FileMissing(
                f"no file matches {path}" if is_pattern else f"the directory {path} holds no files"
            )
        yield from files
    else:
        raise OptionError(
            f"data must be a path, a binary file or sf.CSV, not {type(data).__name__}"
        )


def _sizes_of(files: Iterable[File]) -> list[int]:
    """0 for what cannot be opened again. Different lines of one file may both be read."""
    seen: dict[object, Any] = {}
    sizes = []
    for source, options, *_ in files:
        name = getattr(source, "name", source)
        try:
            status = os.stat(source) if isinstance(source, str) else None
        except OSError as error:
            raise unreadable(source, error) from None
        identity = (status.st_dev, status.st_ino) if status else id(source)
        if (lines := (identity, options.skip_rows, options.skip_footer or 0)) in seen:
            raise OptionError(
                f"{name} is named twice (also as {seen[lines]}), and would count twice; name it "
                "once, or use weights="
            )
        seen[lines] = name
        sizes.append(status.st_size if status else 0)
    return sizes


def _choice_of_rows(file: File) -> str:
    lines = (file.options.skip_rows, file.options.skip_footer or 0)
    return str(lines) * any(lines) + "".join(f"/{k}={v}" for k, v in file.constants.items())


class FileTable(Table):
    def __init__(self, data: Any, wanted_names: list[str]) -> None:
        self._files = list(files_of(data, CSV(None)))
        if not self._files:
            raise OptionError("data is an empty list of files")
        self._sizes = _sizes_of(self._files)
        self.is_rereadable = all(self._sizes)
        self.size = sum(self._sizes) * self.is_rereadable
        self._wanted_names, self._siblings = wanted_names, Siblings()
        self._kept: dict[int, Table] = {}
        """The first table, and streams that had to be opened before their turn."""
        with ExitStack() as closer:
            for number in range(len(self._files)):
                self.first = self._kept[number] = self._open(number, closer)
                if self.first.count != 0 or not isinstance(self.first, CsvTable):
                    break
            else:
                raise DataError(f"{self.first.place} has a header but no rows of data")
            self._number, self._closer = number, closer.pop_all()
        self.names, self.place, self.note = self.first.names, self.first.place, self.first.note
        self.is_text, self.index_names = isinstance(self.first, CsvTable), self.first.index_names
        self.files = [
            Fingerprint(
                os.path.basename(file.source),
                size,
                _choice_of_rows(file),
                path=os.path.abspath(file.source),
            )
            for file, size in zip(self._files, self._sizes, strict=True)
            if size
        ]
        if len(self._files) == 1:
            self.count, self.has_one_part = self.first.count, isinstance(self.first, CsvTable)

    def close(self) -> None:
        self._closer.close()

    def holds(self, path: Any) -> bool:
        sources = (file.source for file in self._files)
        return identity_of(path) in map(identity_of, sources)

    def _is_parquet(self, number: int) -> bool:
        source, _, _, folder = self._files[number]
        is_parquet = hasattr(source, "read_row_group")
        if self._sizes[number] and os.access(source, os.R_OK) and not os.path.isdir(source):
            with open(source, "rb", buffering=0) as file:
                is_parquet = file.read(4) == b"PAR1"
        if folder and not is_parquet:
            raise DataError(
                f"{folder} is a folder, but {source} is not Parquet; for other files, use a "
                f"pattern such as {os.path.join(folder, '*.csv')}"
            )
        return is_parquet

    def _open(self, number: int, closer: ExitStack, text: Text | None = None) -> Table:
        source, options, constants, _ = self._files[number]
        if text is None and self._is_parquet(number):
            from sigmafit._data.parquet import ParquetTable

            return ParquetTable(source, constants)
        return CsvTable(
            text or Text(source, options, closer),
            options,
            self._wanted_names,
            self._siblings,
            partial(self._after, number),
            source if self._sizes[number] else None,
        )

    def _after(self, number: int) -> Iterator[Table]:
        for later in range(number + 1, len(self._files)):
            if later not in self._kept and not self._sizes[later]:
                self._kept[later] = self._open(later, self._closer)
            with ExitStack() as closer:
                yield self._kept.get(later) or self._open(later, closer)

    def _first_known(self, column: int, found: Any, unknown: Any, ask: Any) -> Any:
        """Parquet gives a column of nulls no type, so a later file has to."""
        if not isinstance(self.first, CsvTable):
            later = self._after(self._number)
            while found == unknown and (table := next(later, None)):
                found = ask(table, find_column(self.names[column], table.names, table.place))
        return found

    def types_of(self, columns: list[int]) -> list[ColumnType]:
        unknown = ColumnType(Quantity.UNKNOWN)
        return [
            self._first_known(j, found, unknown, lambda table, k: table.types_of([k])[0])
            for j, found in zip(columns, self.first.types_of(columns), strict=True)
        ]

    def key_type(self, column: int) -> KeyType | None:
        found: KeyType | None = self._first_known(
            column, self.first.key_type(column), None, lambda table, k: table.key_type(k)
        )
        return found

    def is_category(self, column: int) -> bool:
        return self.first.is_category(column)

    def width_of(self, column: int) -> int | None:
        return self.first.width_of(column)

    def parts(self, wanted: Wanted, threads: int) -> Iterator[Part]:
        self._wanted_names = [self.names[j] for j in wanted.values + wanted.keys]
        self._siblings.plan = None
        first = 0
        while first < len(self._files):
            end, batch = self._batch_from(first)
            yield from [batch] if batch else []
            for number in range(end if batch else first, end):
                with ExitStack() as closer:
                    yield from self._parts_of(number, wanted, threads, closer)
            first = end

    def _batch_from(self, first: int) -> tuple[int, Batch | None]:
        """The end of the small files that start here, and those as one part if they can be."""
        options, end, size = self._files[first].options, first, 0
        plan = self._siblings.plan_for(options)
        while plan and not options.skip_footer and end < len(self._files) and size < BATCH_BYTES:
            if not is_small(self._sizes[end]) or self._files[end].options is not options:
                break
            end, size = end + 1, size + self._sizes[end]
        if plan is None or end < first + 2:
            return first + 1, None
        return end, Batch.of(
            [file.source for file in self._files[first:end]], self._sizes[first:end], plan
        )

    def _parts_of(
        self, number: int, wanted: Wanted, threads: int, closer: ExitStack
    ) -> Iterator[Part]:
        """A part that outlives this takes the open file over."""
        (source, options, *_), size = self._files[number], self._sizes[number]
        table = self._kept.get(number)
        if table is None:
            text = None if self._is_parquet(number) else Text(source, options, closer)
            if part := text and self._siblings.part_like_the_last(text, options):
                part.size = size
                part.closer.enter_context(closer.pop_all())
                yield part
                return
            table = self._open(number, closer, text)
        if table is not self.first:
            wanted = wanted.renumbered(
                lambda j: find_column(self.names[j], table.names, table.place, table.note)
            )
            self._check_like_the_first(table, wanted)
        if table.count == 0 and table is not self.first:
            return
        for part in table.parts(wanted, threads):
            if isinstance(table, CsvTable):
                part.size = size
                part.closer.enter_context(closer.pop_all())
            else:
                part.scale = size / max(table.count or 0, 1)
                part.size = int(part.size * part.scale)
            yield part

    def _check_like_the_first(self, table: Table, wanted: Wanted) -> None:
        """Widens the types of the keys to hold this file's too."""
        named = wanted.keys[: len(wanted.key_types)]
        if named and not isinstance(table, CsvTable):
            try:
                known: Any = wanted.key_types
                found = list(map(table.key_type, named))
                for k in wanted.levels:  # whose labels are those of their values in any file
                    is_spelt = known[k] and known[k].from_file and known[k].dtype is None
                    if is_spelt and (own := found[k]) and own.kind == "i":
                        known[k] = own
                known[:] = joined_types(known, found, [table.names[j] for j in named])
            except DataError as error:
                raise DataError(f"{table.place}: {error}") from None
