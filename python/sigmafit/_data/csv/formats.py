"""Settles how each column is written, by trying the core's own cell reader on the head."""

import re
from collections import Counter
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._base.errors import DataError
from sigmafit._data.arrays import Array
from sigmafit._data.csv.looks import MINUS_SIGNS, SPACERS, SYMBOL, is_value, missing_texts
from sigmafit._data.csv.options import CSV, option
from sigmafit._data.csv.table import Table
from sigmafit._model.columns import DURATION, NUMBER, TIME_STAMP

# A time of day may follow any of these. Month-first with dots is not in use anywhere.
_DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m", "%Y/%m", "%m/%Y", "%y-%m-%d"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y"),
    *("%d/%m/%y", "%m/%d/%y", "%d-%m-%y", "%m-%d-%y", "%d.%m.%y"),
    *("%d %b %Y", "%d-%b-%Y", "%d/%b/%Y", "%d %b %y", "%d-%b-%y", "%d. %b %Y"),
    *("%b %d, %Y", "%b %d %Y", "%b-%d-%Y", "%b %Y", "%b-%Y"),
)
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")


class Format(NamedTuple):
    quantity: int = NUMBER
    time_format: str = ""
    decimal: str = "."
    thousands: str = ""
    symbol: str = ""


class _Trial(NamedTuple):
    format: Format
    values: Array
    read: int


class Formats:
    def __init__(self, table: Table, options: CSV, file_name: str) -> None:
        self._table = table
        self._options = options
        self._file_name = file_name
        self._missing = missing_texts(options)
        self._spellings: dict[str, _core.Spelling] = {}
        self._best: dict[int, list[_Trial]] = {}

    def quantity(self, column: int) -> int | None:
        """What most of a column's cells are; None for text."""
        trials = self._best_trials(column)
        return trials[0].format.quantity if 2 * trials[0].read > len(trials[0].values) else None

    def is_plainly_dates(self, column: int) -> bool:
        """Whether all of the head's cells are dates, and can be read in only one way."""
        first, *rivals = self._best_trials(column)
        is_unanimous = all(np.array_equal(trial.values, first.values) for trial in rivals)
        return (
            first.format.quantity == TIME_STAMP and first.read == len(first.values) and is_unanimous
        )

    def settle(self, column: int) -> Format:
        """The one way to read a column. Text gets a number's, and fails at its first cell."""
        first, *rivals = self._best_trials(column)
        cells = self._cells(column)
        differing = [
            t for t in rivals if not np.array_equal(t.values, first.values, equal_nan=True)
        ]
        if first.format.quantity != NUMBER:
            if differing:
                formats = " or ".join(repr(t.format.time_format) for t in (first, differing[0]))
                remedy = f"day and month could be either way round; set {option('date_format')} to"
                raise self._ambiguous(column, first, differing[0], f"{remedy} {formats}")
            return first.format
        options = self._options
        is_stated = options.decimal or options.thousands
        if not is_stated and all(map(_COMPACT_DATE.fullmatch, cells)) and len(set(cells)) > 2:
            raise DataError(
                f"{self._place(column)}: values like {cells[0]!r} could be dates or numbers; "
                f"set {option('date_format', '%Y%m%d')} or {option('decimal', '.')}"
            )
        if not rivals:
            return first.format
        if differing and (any("," in cell for cell in cells) or self._has_decimal_commas):
            remedy = f"the mark could group digits or start decimals; set {option('thousands')} or "
            raise self._ambiguous(column, first, differing[0], remedy + option("decimal"))
        # Nothing here says which mark is which, so a later `1,234` must not pass as either.
        decimal = "," if not differing and self._has_decimal_commas else "."
        return first.format._replace(decimal=decimal, thousands="")

    def for_core(self, format: Format, encoding: str) -> _core.CellFormat:
        if encoding not in self._spellings:
            self._spellings[encoding] = self._spelling(encoding)
        return _core.CellFormat(
            format.quantity,
            format.time_format.encode(encoding, "replace"),
            format.decimal,
            format.thousands,
            format.symbol.encode(encoding, "replace"),
            self._spellings[encoding],
        )

    def _spelling(self, encoding: str) -> _core.Spelling:
        values = []
        texts = set(self._missing)
        for entry in self._options.na:
            texts.add(str(entry).strip())
            with suppress(ValueError):
                values.append(float(entry.replace(",", ".") if isinstance(entry, str) else entry))

        def encoded(marks: tuple[str, ...] | set[str]) -> list[bytes]:
            # The core folds ASCII letters only, as `bytes.lower` does.
            pairs = ((mark, mark.encode(encoding, "ignore")) for mark in marks if mark)
            return [data.lower() for mark, data in pairs if data.decode(encoding) == mark]

        spacers = (*SPACERS, "_") if self._options.thousands == "_" else SPACERS
        return _core.Spelling(encoded(texts), values, encoded(spacers), encoded(MINUS_SIGNS))

    def _cells(self, column: int) -> list[str]:
        field = self._table.first_field + column
        return [row[field] for row in self._table.sample if row[field].lower() not in self._missing]

    def _best_trials(self, column: int) -> list[_Trial]:
        """The formats that read the most cells, in order of preference."""
        if column not in self._best:
            cells = self._cells(column)
            stated = self._options.date_format
            best: list[_Trial] = []
            groups = [self._number_formats(cells), self._time_formats(cells)]
            for formats in [[Format(TIME_STAMP, stated)], *groups] if stated and cells else groups:
                trials = [self._try(format, cells) for format in formats]
                most = max((trial.read for trial in trials), default=0)
                if trials and (not best or most > best[0].read or most == best[0].read == 0):
                    best = [trial for trial in trials if trial.read == most]
                if best[0].read == len(cells):
                    break
            if best[0].read == 0:
                best = [self._try(format, cells) for format in groups[0]]
            self._best[column] = best
        return self._best[column]

    def _try(self, format: Format, cells: list[str]) -> _Trial:
        values = _core.read_cells(cells, self.for_core(format, "utf-8"))
        return _Trial(format, values, int(np.count_nonzero(~np.isinf(values))))

    def _number_formats(self, cells: list[str]) -> list[Format]:
        symbols = Counter(SYMBOL.findall("\n".join(cells)))
        symbol = symbols.most_common(1)[0][0] if symbols else ""
        decimal, thousands = self._options.decimal, self._options.thousands
        return [
            Format(NUMBER, "", point, mark if thousands in (None, mark) else "", symbol)
            for point, mark in (".,", ",.")
            if decimal in (None, point) and thousands != point
        ]

    def _time_formats(self, cells: list[str]) -> list[Format]:
        if not any(map(is_value, cells[:20])):
            return []
        return [*(Format(TIME_STAMP, format) for format in _DATE_FORMATS), Format(DURATION)]

    @cached_property
    def _has_decimal_commas(self) -> bool:
        """Whether some column can only be read with a decimal comma."""
        return any(
            [(t.format.quantity, t.format.decimal) for t in self._best_trials(j)] == [(NUMBER, ",")]
            and self.quantity(j) == NUMBER
            for j in range(len(self._table.names))
            if "," in "".join([row[self._table.first_field + j] for row in self._table.sample])
        )

    def _place(self, column: int) -> str:
        return f"{self._file_name}, column {self._table.names[column]!r}"

    def _ambiguous(self, column: int, one: _Trial, other: _Trial, remedy: str) -> DataError:
        example = self._cells(column)[int(np.argmax(one.values != other.values))]
        return DataError(f"{self._place(column)}: in values like {example!r}, {remedy}")
