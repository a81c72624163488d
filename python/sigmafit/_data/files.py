"""Files as a call's data."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from sigmafit import _core
from sigmafit._base.errors import FileMissing, OptionError, unreadable
from sigmafit._base.progress import Progress
from sigmafit._data.csv.file import CsvFile
from sigmafit._data.csv.options import CSV
from sigmafit._data.roles import Request
from sigmafit._data.rows import Result, Rows, Work

if TYPE_CHECKING:
    from sigmafit._data.parquet import ParquetFile


def files_of(data: Any, options: CSV) -> Iterator[tuple[Any, CSV]]:
    if isinstance(data, CSV):
        yield from files_of(data.path, data)
    elif isinstance(data, list | tuple):
        for item in data:
            yield from files_of(item, options)
    elif hasattr(data, "read"):
        yield data, options
    elif isinstance(data, str | os.PathLike):
        path = os.path.expanduser(os.fsdecode(data))
        is_pattern = any(c in path for c in "*?[") and not os.path.lexists(path)
        paths = sorted(glob.glob(path, recursive=True)) if is_pattern else [path]
        if not paths:
            raise FileMissing(f"no file matches {path}")
        yield from ((found, options) for found in paths)
    else:
        raise OptionError(
            f"data must be a path, a binary file or sf.CSV, not {type(data).__name__}"
        )


def identity_of(file: str | int) -> object:
    """The same for all names of one file. It may be given by a descriptor."""
    try:
        status = os.stat(file)
    except OSError:
        return file if isinstance(file, int) else os.path.realpath(file)
    return status.st_dev, status.st_ino


def refuse_repeats(files: Iterable[tuple[Any, CSV]]) -> None:
    """Different lines of one file, such as two tables, may both be read."""
    seen: dict[object, Any] = {}
    for file, options in files:
        source = identity_of(file) if isinstance(file, str) else id(file)
        if (part := (source, options.skip_rows, options.skip_footer or 0)) in seen:
            raise OptionError(
                f"{getattr(file, 'name', file)} is named twice (also as {seen[part]}), and would "
                "count twice; name it once, or use weights="
            )
        seen[part] = getattr(file, "name", file)


def _size_of(file: Any) -> int:
    """0 where it is not known."""
    try:
        return os.stat(file).st_size if isinstance(file, str) else 0
    except OSError as error:
        raise unreadable(file, error) from None


def _open(file: Any, options: CSV, request: Request, closer: ExitStack) -> "CsvFile | ParquetFile":
    if isinstance(file, str) and os.path.isfile(file) and os.access(file, os.R_OK):
        with open(file, "rb") as head:
            if head.read(4) == b"PAR1":
                from sigmafit._data.parquet import ParquetFile

                return ParquetFile(file, closer)
    return CsvFile(file, options, request, closer)


class FileRows(Rows):
    """The first file settles the columns, and the others line up with it by name."""

    _kept = 0

    def __init__(self, data: Any, request: Request) -> None:
        self._files = list(files_of(data, CSV(None)))
        if not self._files:
            raise OptionError("data is an empty list of files")
        refuse_repeats(self._files)
        self._sizes = [_size_of(file) for file, _ in self._files]
        with ExitStack() as closer:
            self._first = _open(*self._files[0], request, closer)
            self._roles = request.resolve(self._first)
            self._key_quantities = [self._first.key_quantity(j) for j in self._roles.keys]
            self._closer = closer.pop_all()
        self.columns = self._roles.columns
        self.key_dtypes = self._roles.key_dtypes(self._key_quantities)
        self.is_file = isinstance(self._first, CsvFile)
        self.is_vector = self._roles.is_vector

    def close(self) -> None:
        self._closer.close()

    def keep_as_text(self, count: int) -> None:
        """Read the last keys as plain text, to be copied to the output."""
        self._kept = count
        self._key_quantities[len(self._key_quantities) - count :] = [None] * count

    def swap(self) -> None:
        self._roles = self._roles.swapped()
        self.columns = self._roles.columns

    def run(self, work: Work[Result], threads: int, progress: bool | None) -> Iterator[Result]:
        with Progress(progress, sum(self._sizes) if all(self._sizes) else None, "B") as bar:
            file, roles = self._first, self._roles
            for number, (path, options) in enumerate(self._files):
                if number > 0:
                    self.close()
                    request = Request.by_names(self.columns)
                    file = _open(path, options, request, self._closer)
                    roles = request.resolve(file)
                self.place = file.place
                source = file.source(roles, self._key_quantities, self._kept, threads)
                try:
                    result = work(source, threads, bar.watcher(file.stored_bytes_read))
                except _core.Fault as fault:
                    is_general = fault.args[0] in ("quantity", "too_many_groups")
                    raise (self if is_general else file).explain(fault) from None
                file.check_last_row(source)
                bar.advance(self._sizes[number] or file.stored_bytes_read(0))
                yield result
