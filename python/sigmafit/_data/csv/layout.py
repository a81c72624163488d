"""Finds the table in the head of a file: its separator, its names and its first row."""

import codecs
import re
from collections.abc import Sequence
from typing import NamedTuple

from sigmafit import _core
from sigmafit._base.errors import DataError
from sigmafit._data.csv.cells import TIME, Grammar, Record, Sample, count_values, split
from sigmafit._data.csv.header import ONE_COLUMN, SAMPLE_ROWS, Cut
from sigmafit._data.csv.options import option
from sigmafit._data.csv.text import HEAD_BYTES, Text
from sigmafit._data.csv.units import are_units

# On a tie the earlier wins: a comma may be a decimal mark, and a space may be anything.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_LARGEST_HEAD = 2 * _core.MAX_RECORD_BYTES
LONG_RECORD = f"the record is longer than {_core.MAX_RECORD_BYTES >> 20} MiB"


class Layout(NamedTuple):
    dialect: bytes
    """The separator and the terminator."""
    names: list[str]
    first_field: int
    """1 where unnamed row labels come before the named columns."""
    value_fields: list[int]
    preamble: bytes
    """All that precedes the first row."""
    header_lines: range
    line: int
    """That of the first row."""
    sample: Sample
    """The rows in the head."""
    marks: str
    """The decimal marks that its cells may hold."""
    note: str
    """Why there are no names, if there are none."""
    usual_fields: int
    """Counting empty ones at a row's end."""
    units: Sequence[str]

    @property
    def width(self) -> int:
        return self.first_field + len(self.names)

    @property
    def lines_passed_over(self) -> list[int]:
        return [line for line in range(1, self.line) if line not in self.header_lines]


class _Head:
    def __init__(self, text: Text, grammar: Grammar, size: int) -> None:
        self.text, self.grammar = text, grammar
        self.data, is_whole = text.head(size)
        self.is_final = is_whole or size >= _LARGEST_HEAD
        unquoted = re.sub(rb'"[^"\n]*"', b"", self.data[:HEAD_BYTES]) + self.data[HEAD_BYTES:]
        line_end = re.search(rb"\r*\n|\r", unquoted)
        self.terminator = line_end[0][-1:] if line_end else b"\n"
        self.data += self.terminator * is_whole
        self.offset = len(codecs.BOM_UTF8) if self.data.startswith(codecs.BOM_UTF8) else 0
        self.line = 1
        for _ in range(grammar.options.skip_rows):
            self._skip_line()
        self.sep = grammar.options.sep
        if declared := re.match(
            rb'"?sep=([ -~\t])"?\1*\s*?[\r\n]', self.data[self.offset :][:200], re.I
        ):
            self.sep = self.sep or declared[1].decode()
            self._skip_line()
        self.body = self.data[self.offset :]

    def _skip_line(self) -> None:
        self.offset = self.data.find(self.terminator, self.offset) + 1 or len(self.data)
        self.line += 1

    def split(self, sep: str) -> tuple[list[Record], int]:
        dialect = sep.encode() + self.terminator
        return split(self.body, dialect, self.text.encoding.name, self.grammar)

    def best_cut(self, wanted: Sequence[str]) -> Cut | None:
        separators = [sep for sep in _SEPARATORS if sep.encode() in self.body]
        last_lines = [
            line.strip(b' "\r').decode(self.text.encoding.name, "replace")
            for line in self.body[-2000:].split(self.terminator)[len(self.body) > 2000 : -1]
        ]
        if count_values(self.grammar.kinds(last_lines)) or not separators:
            separators.append(ONE_COLUMN)
        cuts = [
            Cut(sep, records, self.grammar.options, wanted)
            for sep in ([self.sep] if self.sep else separators)
            if (records := self.split(sep)[0])
        ]
        if plausible := [cut for cut in cuts if cut.is_plausible()]:
            enough = 0.6 * max(cut.coverage for cut in plausible)
            rivals = [cut for cut in plausible if cut.coverage >= enough]
            best = max(rivals, key=Cut.merit) if len(rivals) > 1 else rivals[0]
            return best.earlier_table() or best
        return max(
            cuts, key=lambda cut: (cut.sep != " " and cut.width > 1, cut.width), default=None
        )

    def check_end(self, sep: str) -> None:
        """Explains why a head that should hold rows does not."""
        end = self.split(sep)[1]
        rest = self.body[end:]
        where = f"{self.text.name}, line {self.line + self.body.count(self.terminator, 0, end)}"
        if self.terminator in rest and b'"' in rest:
            raise DataError(f"{where}: a quote is opened and never closed")
        if len(rest) > _core.MAX_RECORD_BYTES:
            raise DataError(f"{where}: {LONG_RECORD}")


def find_layout(text: Text, grammar: Grammar, wanted: Sequence[str]) -> Layout:
    """`wanted` are the names that the caller will look for. A lone header gives no sample."""
    size = HEAD_BYTES
    while True:
        head = _Head(text, grammar, size)
        size *= 4
        if head.body.count(head.terminator) < SAMPLE_ROWS and not head.is_final:
            continue
        cut = head.best_cut(wanted)
        if cut and cut.fields > _core.MAX_COLUMNS:
            raise DataError(f"{text.name} has more than {_core.MAX_COLUMNS:,} columns")
        if cut and cut.is_plausible() and cut.start < len(cut.records):
            return _layout_of(cut, head)
        if head.is_final:
            break
    if cut is None or cut.is_plausible() or len(cut.records) < 2:
        head.check_end(cut.sep if cut else head.sep or ",")
    if cut is None:
        skipped = f" after {option('skip_rows')}" if head.line > 1 else ""
        raise DataError(f"{text.name} is empty{skipped}")
    if not cut.is_plausible() and grammar.options.header is not False:
        # No cell looks like a value. The columns' formats will say what is wrong, or read them.
        records = cut.records
        place = next((i for i, r in enumerate(records) if cut.holds_wanted_names(r)), 0)
        cut.header, cut.start = records[place], place + 1
        if len(records) == place + 2 and are_units(records[-1].cells, []):
            cut.start += 1
    return _layout_of(cut, head)


def _layout_of(cut: Cut, head: _Head) -> Layout:
    name, header = head.text.name, cut.header
    if cut.doubt:
        raise DataError(
            f"{name}, line {head.line + cut.doubt.line}: this row is unlike the rest, so it could "
            "be the header or data; say which with header= (--[no-]header)"
        )
    if header and cut.stray:
        raise DataError(
            f"{name}, line {head.line + cut.stray.line}: this row is like the data, but the header "
            f"is below it, in line {head.line + header.line}; move the header up, or leave out "
            f"what precedes it with {option('skip_rows', head.line + header.line - 1)}"
        )
    if (
        header
        and cut.sep == " "
        and header.size < cut.width
        and TIME * 2 in cut.typical[-1].kinds[: header.size]
    ):
        raise DataError(
            f"{name}: blanks cut each date from its time, so the rows have more fields than "
            f"names; pass over the header with {option('skip_rows', head.line + header.line)}, "
            "and give columns by position"
        )
    start, header_lines = _start_of_rows(cut, head)
    line = head.line + head.body.count(head.terminator, 0, start)
    first_field, note = int(cut.has_row_labels()), ""
    if header is None:
        names = [str(j) for j in range(cut.width)]
        note = f"no header was found above line {line}"
        if cut.start > 0:
            above = cut.records[cut.start - 1]
            note += f" (line {head.line + above.line} has {above.filled} fields"
            note += f", and the rows have {cut.width})"
    else:
        names = header.cells[: max(header.filled, cut.width - first_field)]
    width = first_field + len(names)
    fewest = min(width, cut.width)
    has_quotes = b'"' in head.body
    return Layout(
        dialect=cut.sep.encode() + head.terminator,
        names=names,
        first_field=first_field,
        value_fields=cut.value_columns,
        preamble=head.data[: head.offset + start],
        header_lines=header_lines,
        line=line,
        sample=Sample([row for row in cut.records[cut.start :] if row.size >= fewest], width),
        marks="".join(m for m in ".," if m.encode() in head.body and (m != cut.sep or has_quotes)),
        note=note,
        usual_fields=cut.fields,
        units=cut.units,
    )


def _start_of_rows(cut: Cut, head: _Head) -> tuple[int, range]:
    """Rows start right after the header and its units, even if they are empty."""

    def line_after(record: Record) -> int:
        return record.line + 1 + "".join(record.cells).count(head.terminator.decode())

    if cut.header is None:
        return cut.records[cut.start].offset, range(0)
    last = cut.records[cut.start - 1]
    start = last.offset
    for _ in range(last.line, line_after(last)):
        start = head.body.index(head.terminator, start) + 1
    return start, range(head.line + cut.header.line, head.line + line_after(cut.header))
