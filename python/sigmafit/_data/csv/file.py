"""One file on its way through the core, and the words for what goes wrong in it."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from sigmafit import _core
from sigmafit._base.errors import DataError
from sigmafit._data.csv.formats import Format, Formats
from sigmafit._data.csv.looks import is_value, total_label
from sigmafit._data.csv.options import CSV, option
from sigmafit._data.csv.table import find_table
from sigmafit._data.csv.text import Text
from sigmafit._data.faults import PROBLEMS
from sigmafit._data.roles import Request, Roles
from sigmafit._model.columns import NUMBER, TIME_STAMP

_VERBATIM = _core.CellFormat(NUMBER, b"", ".", "", b"", _core.Spelling([], [], [], []))

PIECE_BYTES = 0
"""0 lets the core choose. Tests set it to put a boundary at every byte."""


class CsvFile:
    def __init__(self, file: Any, options: CSV, request: Request, closer: ExitStack) -> None:
        self.text = Text(
            file, options, closer, as_utf8=bool(request.by is not None and request.by != ())
        )
        self._options = options
        self._table = find_table(self.text, options, request.names)
        self._formats = Formats(self._table, options, self.text.name)
        self._settled: dict[int, Format] = {}
        self.names = self._table.names
        self.place = self.text.name
        self.note = self._table.note

    def quantity(self, column: int) -> int | None:
        return self._formats.quantity(column)

    def key_quantity(self, column: int) -> int | None:
        """Keys are text, unless all in the head are plainly dates."""
        return TIME_STAMP if self._formats.is_plainly_dates(column) else None

    def source(
        self, roles: Roles, key_quantities: Sequence[int | None], kept: int, threads: int
    ) -> _core.CsvSource:
        """The last `kept` keys are taken as written, even if they spell a missing value."""
        table = self._table
        values = [(j, self._formats.settle(j)) for j in roles.in_order]
        keys = [
            (j, Format() if quantity is None else self._formats.settle(j))
            for j, quantity in zip(roles.keys, key_quantities, strict=True)
        ]
        for (j, format), quantity in zip(keys, key_quantities, strict=True):
            if quantity not in (None, format.quantity):
                raise DataError(
                    f"{self.place}: the keys in {self.names[j]!r} are not dates, "
                    f"as they were before"
                )
        self._settled = {table.first_field + j: format for j, format in keys + values}

        def for_core(columns: list[tuple[int, Format]]) -> list[tuple[int, _core.CellFormat]]:
            return [
                (table.first_field + j, self._formats.for_core(f, self.text.encoding))
                for j, f in columns
            ]

        return _core.CsvSource(
            self.text.body(table.offset),
            table.dialect,
            table.width,
            table.starts_with_value,
            table.line,
            for_core(values),
            len(roles.x),
            roles.weights is not None,
            for_core(keys[: len(keys) - kept])
            + [(table.first_field + j, _VERBATIM) for j, _ in keys[len(keys) - kept :]],
            PIECE_BYTES,
        )

    def stored_bytes_read(self, core_progress: int) -> int:
        return self.text.stored_bytes_read(core_progress)

    def check_last_row(self, source: Any) -> None:
        """After a pass, since a stream's end and the line's number are not known before."""
        lines = self.text.ending.split(self._table.dialect[1:])
        # Notes and comments may follow the last row of values.
        for back, line in enumerate(reversed(lines[-100:])):
            if not line.startswith(b"#") and any(map(is_value, self._cells(line))):
                return self._refuse_total(line, source.next_line - 1 - back)
        return None

    def _cells(self, record: bytes) -> list[str]:
        dialect = self._table.dialect
        found, _ = _core.split_records(record + dialect[1:], dialect, self.text.encoding, 0)
        return found[0][2] if found else []

    def _refuse_total(self, record: bytes, line: int) -> None:
        if self._options.skip_footer != 0 and (label := total_label(self._cells(record))):
            raise DataError(
                f"{self.place}, line {line}: the row labelled {label!r} looks like a summary of "
                f"the others; {option('skip_footer')} leaves out the last lines, and "
                "skip_footer=0 takes it as data"
            )

    def explain(self, fault: _core.Fault) -> DataError:
        problem, field, line, raw_cell, record = fault.args
        if problem == "shrank":
            return DataError(f"{self.place} shrank while it was being read")
        where = f"{self.place}, line {line}"
        if problem == "long_record":
            return DataError(
                f"{where}: the record is longer than {_core.MAX_RECORD_BYTES >> 20} MiB"
            )
        self._refuse_total(record, line)
        if problem == "width":
            return DataError(
                f"{where}: {self._excerpt(record)} has {field} fields, and the table has "
                f"{self._table.width}; see {option('sep')}, or {option('skip_footer')} for a footer"
            )
        column = field - self._table.first_field
        if 0 <= column < len(self.names):
            where += f", column {self.names[column]!r}"
        if problem == "open_quote":
            return DataError(f"{where}: the quote in {self._excerpt(raw_cell)} is never closed")
        cell = next(iter(self._cells(raw_cell)), "")
        if problem == "text":
            return DataError(f"{where}: {self._why_unread(cell, self._settled[field])}")
        return DataError(f"{where}: {PROBLEMS[problem].format(repr(cell))}")

    def _excerpt(self, raw: bytes) -> str:
        text = raw.decode(self.text.encoding, "replace").strip()
        return repr(text[:60]) + ("..." if len(text) > 60 else "")

    def _why_unread(self, cell: str, format: Format) -> str:
        as_missing = f"if it means a missing value, list it in {option('na')}"
        if format.quantity != NUMBER:
            like = format.time_format or "%H:%M:%S"
            return (
                f"{cell!r} is not a time like {like}; see {option('date_format')}, or {as_missing}"
            )
        if is_value(cell):
            like = f"{format.symbol}1{format.thousands}234{format.decimal}5".replace("%1", "1")
            like += "%" if format.symbol == "%" else ""
            return (
                f"{cell!r} is not written like the column's numbers, {like}; see "
                f"{option('decimal')}, {option('thousands')} and {option('date_format')}"
            )
        if "\N{REPLACEMENT CHARACTER}" in cell:
            return f"{cell!r} is not a number; see {option('encoding')}"
        dates = (
            f"; for a date, see {option('date_format')}" if sum(map(str.isdigit, cell)) > 3 else ""
        )
        return f"{cell!r} is not a number; {as_missing}{dates}"
