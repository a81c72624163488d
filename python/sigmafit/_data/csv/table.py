"""Finds the table in the head of a file: its separator, its names and its first row."""

import codecs
import re
from collections.abc import Sequence
from typing import NamedTuple

from sigmafit import _core
from sigmafit._base.errors import DataError
from sigmafit._data.csv.looks import is_value
from sigmafit._data.csv.options import CSV, option
from sigmafit._data.csv.reading import ONE_COLUMN, SAMPLE_ROWS, Reading, Record
from sigmafit._data.csv.text import HEAD_BYTES, Text

# On a tie the earlier wins: a comma may be a decimal mark, and a space may be anything.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_HEAD_CELLS = 400_000
_LARGEST_HEAD = 2 * _core.MAX_RECORD_BYTES


class Table(NamedTuple):
    dialect: bytes
    """The separator and the terminator."""
    names: list[str]
    first_field: int
    """1 where unnamed row labels come before the named columns."""
    starts_with_value: bool
    offset: int
    line: int
    sample: list[list[str]]
    """The rows in the head."""
    note: str
    """Why there are no names, if there are none."""

    @property
    def width(self) -> int:
        return self.first_field + len(self.names)


class _Head:
    def __init__(self, text: Text, options: CSV, size: int) -> None:
        self.text = text
        self.data, self.is_whole = text.head(size)
        self.is_final = self.is_whole or size >= _LARGEST_HEAD
        line_end = re.search(rb"\r*\n|\r", self.data)
        self.terminator = line_end[0][-1:] if line_end else b"\n"
        if self.is_whole:
            self.data += self.terminator
        self.offset = len(codecs.BOM_UTF8) if self.data.startswith(codecs.BOM_UTF8) else 0
        self.line = 1
        for _ in range(options.skip_rows):
            self._skip_line()
        self.sep = options.sep
        if declared := re.match(
            rb'"?sep=([ -~\t])"?\1*\s*?[\r\n]', self.data[self.offset :][:200], re.I
        ):
            self.sep = self.sep or declared[1].decode()
            self._skip_line()
        self.body = self.data[self.offset :]

    def _skip_line(self) -> None:
        self.offset = self.data.find(self.terminator, self.offset) + 1 or len(self.data)
        self.line += 1

    def cut(self, sep: str) -> tuple[list[Record], int]:
        """The records that are not blank, and the position in `body` after the last whole one."""
        dialect = sep.encode() + self.terminator
        found, end = _core.split_records(self.body, dialect, self.text.encoding, _HEAD_CELLS)
        records = [Record(*fields) for fields in found]
        if sep == " ":
            records = [r if r.cells[-1] else r._replace(cells=r.cells[: r.filled]) for r in records]
        return records, end

    def best_reading(self, options: CSV, wanted: Sequence[str]) -> Reading | None:
        separators = [sep for sep in _SEPARATORS if sep.encode() in self.body]
        if (
            any(
                is_value(line.strip(b' "\r').decode(self.text.encoding, "replace"))
                for line in self.body[-2000:].split(self.terminator)[:-1]
            )
            or not separators
        ):
            separators.append(ONE_COLUMN)
        readings = [
            Reading(sep, records, options, wanted)
            for sep in ([self.sep] if self.sep else separators)
            if (records := self.cut(sep)[0])
        ]
        plausible = [reading for reading in readings if reading.is_plausible()]
        if not plausible:
            return max(
                readings, key=lambda r: (r.sep != " " and r.width > 1, r.width), default=None
            )

        enough = 0.6 * max(reading.coverage for reading in plausible)
        return max((r for r in plausible if r.coverage >= enough), key=Reading.merit)

    def why_no_rows(self, reading: Reading | None) -> DataError:
        name = self.text.name
        end = self.cut(reading.sep if reading else self.sep or ",")[1]
        rest = self.body[end:]
        where = f"{name}, line {self.line + self.body.count(self.terminator, 0, end)}"
        if self.terminator in rest and b'"' in rest:
            return DataError(f"{where}: a quote is opened and never closed")
        if len(rest) > _core.MAX_RECORD_BYTES:
            return DataError(
                f"{where}: the record is longer than {_core.MAX_RECORD_BYTES >> 20} MiB"
            )
        if reading is None:
            skipped = f" after {option('skip_rows')}" if self.line > 1 else ""
            return DataError(f"{name} is empty{skipped}")
        return DataError(f"{name} has a header but no rows of data")


def find_table(text: Text, options: CSV, wanted: Sequence[str]) -> Table:
    """`wanted` are the names that the caller will look for."""
    size = HEAD_BYTES
    while True:
        head = _Head(text, options, size)
        size *= 4
        if head.body.count(head.terminator) < SAMPLE_ROWS and not head.is_final:
            continue
        reading = head.best_reading(options, wanted)
        if reading and reading.fields > _core.MAX_COLUMNS:
            raise DataError(f"{text.name} has more than {_core.MAX_COLUMNS:,} columns")
        if reading and reading.is_plausible() and reading.start < len(reading.records):
            return _table_of(reading, head)
        if head.is_final:
            break
    if reading is None or reading.is_plausible() or len(reading.records) < 2:
        raise head.why_no_rows(reading)
    # No cell looks like a value. The columns' formats will say what is wrong, or read them.
    reading.header, reading.start = (
        (None, 0) if options.header is False else (reading.records[0], 1)
    )
    return _table_of(reading, head)


def _table_of(reading: Reading, head: _Head) -> Table:
    if reading.doubt:
        raise DataError(
            f"{head.text.name}, line {head.line + reading.doubt.line}: this row is unlike the "
            "rest, so it could be the header or data; say which with header= (--[no-]header)"
        )
    header, first = reading.header, reading.records[reading.start]
    first_field, note = 0, ""
    if header is None:
        names = [str(j) for j in range(reading.width)]
        note = f"no header was found above line {head.line + first.line}"
        if reading.start > 0:
            above = reading.records[reading.start - 1]
            note += f" (line {head.line + above.line} has {above.filled} fields"
            note += f", and the rows have {reading.width})"
    else:
        first_field = int(reading.lacks_a_name(header))
        names = header.cells[: max(header.filled, reading.width - first_field)]
    width = first_field + len(names)
    rows = reading.records[reading.start :]
    return Table(
        dialect=reading.sep.encode() + head.terminator,
        names=names,
        first_field=first_field,
        starts_with_value=0 in reading.value_columns,
        offset=head.offset + first.offset,
        line=head.line + first.line,
        sample=[row.cells for row in rows if len(row.cells) >= width],
        note=note,
    )
