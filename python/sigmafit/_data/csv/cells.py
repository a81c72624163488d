"""The core's grammar of cells, as a file's options set it up."""

from contextlib import suppress
from typing import NamedTuple

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._core import Quantity
from sigmafit._data.csv.options import CSV

MISSING, NUMBER, TIME, TEXT = "-0ta"
"""The letters of `Grammar.kinds`."""

_MARKERS = ("na", "n/a", "nan", "null", "none", "#n/a", "<na>", "nat")
_SPACERS = (" ", "\N{NO-BREAK SPACE}", "\N{NARROW NO-BREAK SPACE}", "\N{THIN SPACE}", "'", "\u2019")
_MINUS_SIGNS = ("-", "\N{MINUS SIGN}")


class Format(NamedTuple):
    """How a column is written. The fields are those of the core's `CellFormat`."""

    quantity: Quantity = Quantity.NUMBER
    time_format: str = ""
    decimal: str = "."
    thousands: str = ""
    symbol: str = ""
    is_truth: bool = False
    doubts_groups: bool = False

    def example(self) -> str:
        if self.quantity != Quantity.NUMBER:
            return self.time_format or "%H:%M:%S"
        number = f"1{self.thousands}234{self.decimal}5"
        number = number + "%" if self.symbol == "%" else self.symbol + number
        return "true and false" if self.is_truth else number


VERBATIM = _core.CellFormat(
    Quantity.NUMBER,
    b"",
    ".",
    "",
    b"",
    False,
    False,
    False,
    False,
    _core.Spelling([], [], [], [], []),
)
"""Takes a key as it is written, even if it spells a missing value."""


def count_values(kinds: str) -> int:
    return kinds.count(NUMBER) + kinds.count(TIME)


class Grammar:
    def __init__(self, options: CSV) -> None:
        self.options = options
        self._listed = [str(entry).strip() for entry in options.na]
        self.missing = {"", ".", *_MARKERS, *map(str.lower, self._listed)}
        self._spellings: dict[tuple[str, bool], _core.Spelling] = {}

    def kinds(self, cells: list[str]) -> str:
        """A letter per cell, for what it could be in any format."""
        return _core.kinds_of(cells, self._spelling("utf-8", False))

    def read(self, cells: list[str], format: Format) -> Array:
        """NaN for a missing cell, and infinity for one that the format cannot read."""
        return _core.read_cells(cells, self.for_core(format, "utf-8"))

    def for_core(
        self,
        format: Format,
        encoding: str,
        is_key: bool = False,
        is_lenient: bool = False,
        is_level: bool = False,
    ) -> _core.CellFormat:
        quantity, time_format, decimal, thousands, symbol, is_truth, doubts_groups = format
        return _core.CellFormat(
            quantity,
            time_format.encode(encoding, "replace"),
            decimal,
            thousands,
            symbol.encode(encoding, "replace"),
            is_truth,
            doubts_groups,
            is_lenient,
            is_level,
            self._spelling(encoding, is_key and quantity == Quantity.NUMBER),
        )

    def _spelling(self, encoding: str, is_key: bool) -> _core.Spelling:
        def encoded(*marks: str) -> list[bytes]:
            # The core folds ASCII letters only, as `bytes.lower` does.
            pairs = ((mark, mark.encode(encoding, "ignore")) for mark in marks if mark)
            return [data.lower() for mark, data in pairs if data.decode(encoding) == mark]

        if (encoding, is_key) not in self._spellings:
            options, values = self.options, []
            for text in self._listed:
                with suppress(ValueError):
                    values.append(float(text.replace(",", ".")))
            self._spellings[encoding, is_key] = _core.Spelling(
                encoded(*self._listed, *(() if is_key else (".", *_MARKERS))),
                encoded(*_MARKERS) if is_key and not options.keep_na_keys else [],
                values,
                encoded(*_SPACERS, "_" if options.thousands == "_" else ""),
                encoded(*_MINUS_SIGNS),
            )
        return self._spellings[encoding, is_key]


class Record:
    """One line of a file, or several that quotes join. Both places count from the text's start."""

    __slots__ = (
        "_cells",
        "_grammar",
        "_kinds",
        "line",
        "offset",
        "place",
        "quotes",
        "size",
        "starts_quoted",
        "text",
    )

    def __init__(
        self, grammar: Grammar, text: _core.CutText, facts: tuple[int, int, int, int, bool, int]
    ) -> None:
        self._grammar, self.text, self._kinds = grammar, text, ""
        self._cells: list[str] | None = None
        self.place, self.offset, self.line, self.size, self.starts_quoted, self.quotes = facts

    @property
    def cells(self) -> list[str]:
        if self._cells is None:
            self._cells = self.text.row(self.place)
        return self._cells

    @property
    def kinds(self) -> str:
        self._kinds = self._kinds or self._grammar.kinds(self.cells)
        return self._kinds

    @property
    def value_count(self) -> int:
        return count_values(self.kinds)

    @property
    def filled(self) -> int:
        """The number of cells up to the last that is not empty."""
        cells = self.cells
        return (
            self.size
            if cells[-1]
            else next((j for j in range(self.size, 0, -1) if cells[j - 1]), 0)
        )

    def with_cells(self, cells: list[str]) -> "Record":
        other = Record(
            self._grammar, self.text, (self.place, self.offset, self.line, len(cells), False, 0)
        )
        other._cells = cells
        return other


class Sample:
    """Some records of one text, with a cell for every field."""

    def __init__(self, records: list[Record], width: int) -> None:
        self._records, self._width = records, width
        self._places = [record.place for record in records]

    def __len__(self) -> int:
        return len(self._records)

    def column(self, field: int) -> list[str]:
        return self._records[0].text.column(self._places, field) if self._records else []

    def first_rows(self, count: int) -> list[list[str]]:
        return [row.cells + [""] * (self._width - row.size) for row in self._records[:count]]


def split(
    text: bytes, dialect: bytes, encoding: str, grammar: Grammar, most_cells: int = 400_000
) -> tuple[list[Record], int]:
    """The records that are not blank, and the position after the last whole one."""
    cut = _core.CutText(text, dialect, encoding)
    found, end = cut.records(most_cells)
    records = [Record(grammar, cut, facts) for facts in found]
    if dialect.startswith(b" "):
        records = [r if r.cells[-1] else r.with_cells(r.cells[: r.filled or 1]) for r in records]
    return records, end
