"""Settles how each column is written. A format stands only where the cells rule out its rivals."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import DataError
from sigmafit._core import Quantity
from sigmafit._data.csv.cells import Format, Grammar, count_values
from sigmafit._data.csv.layout import Layout
from sigmafit._data.csv.options import option

_COMPACT_DATES = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_OFFSET = re.compile(r":\d\d[\d.,]* ?([-+]\d\d:?\d{0,2})$")
_COMPACT_DATE = re.compile(r"(?:1[89]|20)\d+")


class _Trial(NamedTuple):
    format: Format
    values: Array
    read: int


class Formats:
    """Works from the cells in the head, and any others that are added as evidence."""

    def __init__(self, layout: Layout, grammar: Grammar, file_name: str) -> None:
        self._layout, self._grammar, self._file_name = layout, grammar, file_name
        self._sep = layout.dialect[:1].decode()
        self._cells: dict[int, list[str]] = {}
        self._best: dict[int, list[_Trial]] = {}
        self._shown_marks: dict[str, bool] = {}

    def cells(self, column: int) -> list[str]:
        """Those that are not missing."""
        if column not in self._cells:
            field = self._layout.first_field + column
            self._cells[column] = []
            self.add_evidence(column, self._layout.sample.column(field))
        return self._cells[column]

    def add_evidence(self, column: int, cells: list[str]) -> None:
        missing = self._grammar.missing
        self.cells(column).extend([cell for cell in cells if cell.lower() not in missing])
        self._best.pop(column, None)

    def is_news(self, column: int, cells: list[str]) -> bool:
        """Whether more cells could change what is known. Those of many files would add up."""
        rivals = self.rivals(column)
        if not rivals or not self.doubt(column):
            return True
        return any(self._try(format, cells).read < len(cells) for format in rivals)

    def quantity(self, column: int) -> Quantity | None:
        """What most of a column's cells are; None for text."""
        if not self.cells(column):
            return Quantity.UNKNOWN
        first = self._best_trials(column)[0]
        return first.format.quantity if 2 * first.read >= len(first.values) else None

    def has_numbered_levels(self, column: int) -> bool:
        """Beside words, a cell that looks like a number is a code too."""
        if self.quantity(column) != Quantity.NUMBER:
            return False
        first = self._best_trials(column)[0]
        return first.read == len(first.values) or not any(
            map(str.isalpha, "".join(self.cells(column)))
        )

    def zone(self, column: int) -> str:
        """An offset from UTC that its time stamps come with."""
        is_time = self.quantity(column) == Quantity.TIME_STAMP
        offsets = filter(None, map(_OFFSET.search, self.cells(column) if is_time else ()))
        return next((f"offsets such as {m[1]}" for m in offsets if m[1].strip("+-0:")), "")

    def is_truth(self, column: int) -> bool:
        return self.quantity(column) is not None and self._best_trials(column)[0].format.is_truth

    def could_be_dates(self, column: int) -> bool:
        return any(t.format.quantity == Quantity.TIME_STAMP for t in self._contenders(column))

    def is_all_dates(self, column: int) -> bool:
        first = self._best_trials(column)[0]
        return first.format.quantity == Quantity.TIME_STAMP and first.read == len(first.values)

    def reads_all(self, column: int, format: Format) -> bool:
        return self._try(format, self.cells(column)).read == len(self.cells(column))

    def rivals(self, column: int) -> list[Format]:
        """The formats between which more cells could decide, if there are several."""
        trials = self._contenders(column)
        # So many numbers are not all dates by chance.
        is_hopeless = (
            len({t.format.quantity for t in trials}) > 1 and len(set(self.cells(column))) > 20
        )
        return [trial.format for trial in trials] if len(trials) > 1 and not is_hopeless else []

    def doubt(self, column: int) -> DataError | None:
        first, *others = self._contenders(column)
        cells = self.cells(column)
        for other in others:
            differs = first.values != other.values
            if not differs.any():
                continue
            if first.format.quantity != other.format.quantity:
                if len(set(cells)) <= 1 + (len(cells[0]) < 8):
                    continue
                remedy = (
                    f"the digits could be dates or numbers; set "
                    f"{option('date_format', other.format.time_format)} or {option('decimal', '.')}"
                )
            elif first.format.quantity == Quantity.NUMBER:
                remedy = (
                    "the mark could group digits or start decimals; set "
                    f"{option('thousands')} or {option('decimal')}"
                )
            else:
                remedy = (
                    f"day, month and year could be in another order; set {option('date_format')} "
                    f"to {first.format.time_format!r} or {other.format.time_format!r}"
                )
            place = f"{self._file_name}, column {self._layout.names[column]!r}"
            return DataError(
                f"{place}: in values like {cells[int(np.argmax(differs))]!r}, {remedy}"
            )
        return None

    def settle(self, column: int) -> Format:
        """The one way to read a column. Text gets a number's, and fails at its first cell."""
        if error := self.doubt(column):
            raise error
        first, *others = self._best_trials(column)
        if not others or first.format.quantity != Quantity.NUMBER:
            return first.format
        # Nothing here says which mark is which, so a later `1,234` must not pass as either.
        is_whole = np.array_equal(first.values, others[0].values)
        if is_whole and self._shows(","):
            return first.format._replace(decimal=",", thousands="")
        doubts_groups = is_whole and self._sep == ";" and not self._shows(".")
        return first.format._replace(thousands="", doubts_groups=doubts_groups)

    def values(self, column: int, cells: list[str]) -> Array:
        """In the likeliest format."""
        return self._grammar.read(cells, self._best_trials(column)[0].format)

    def _contenders(self, column: int) -> list[_Trial]:
        trials, cells = self._best_trials(column), self.cells(column)
        first, options = trials[0], self._grammar.options
        if first.format.quantity != Quantity.NUMBER:
            return trials
        is_stated = options.decimal or options.thousands
        if cells and not is_stated and all(map(_COMPACT_DATE.fullmatch, cells)):
            as_date = Format(Quantity.TIME_STAMP, _COMPACT_DATES.get(len(cells[0]), "%Y%m%d"))
            if (trial := self._try(as_date, cells)).read == len(cells):
                return [first, trial]
        if len(trials) == 1 or np.array_equal(first.values, trials[1].values):
            return [first]
        return trials if self._could_group_digits(cells) else [first]

    def _could_group_digits(self, cells: list[str]) -> bool:
        """Whether `1.234` could be a whole number here, as `1,234` can be anywhere."""
        if any("," in cell for cell in cells) or self._shows(","):
            return True
        if self._sep == "," or self._shows("."):
            return False
        # No program writes both `950` and `1.900` unless it groups digits.
        has_both = any(c.isdecimal() for c in cells) and any(
            "." in c and c[-1] == "0" for c in cells
        )
        return self._sep == ";" or has_both

    def _shows(self, mark: str) -> bool:
        """Whether some column can only be read with this decimal mark."""
        layout = self._layout
        if mark not in self._shown_marks:
            self._shown_marks[mark] = mark in layout.marks and any(
                [(t.format.quantity, t.format.decimal) for t in self._best_trials(j)]
                == [(Quantity.NUMBER, mark)]
                and self.quantity(j) == Quantity.NUMBER
                for j in range(len(layout.names))
                if mark in "".join(layout.sample.column(layout.first_field + j))
            )
        return self._shown_marks[mark]

    def _best_trials(self, column: int) -> list[_Trial]:
        """The formats that read the most cells, in order of preference."""
        if column not in self._best:
            cells, stated = self.cells(column), self._grammar.options.date_format
            numbers = self._number_trials(cells)
            groups = (
                [[self._try(Format(Quantity.TIME_STAMP, stated), cells)]]
                if stated and cells
                else []
            )
            groups.append(numbers)
            if all(trial.read < len(cells) for group in groups for trial in group):
                groups.append([self._try(format, cells) for format in self._other_formats(cells)])
            most = max(trial.read for group in groups for trial in group)
            best = next(filter(None, ([t for t in g if t.read == most] for g in groups)))
            self._best[column] = _without_far_fetched(best) if most else numbers
        return self._best[column]

    def _try(self, format: Format, cells: list[str]) -> _Trial:
        values = self._grammar.read(cells, format)
        read = len(cells) - int(np.count_nonzero(np.isinf(values)))

        return _Trial(format, np.where(np.isfinite(values), values, 0), read)

    def _number_trials(self, cells: list[str]) -> list[_Trial]:
        text = "\n".join(cells)
        symbol = _core.symbol_in(text)
        if symbol:
            symbol = Counter(filter(None, map(_core.symbol_in, cells))).most_common(1)[0][0]
        decimal, thousands = self._grammar.options.decimal, self._grammar.options.thousands
        formats = [
            Format(Quantity.NUMBER, "", point, mark if thousands in (None, mark) else "", symbol)
            for point, mark in (".,", ",.")
            if decimal in (None, point) and thousands != point
        ]
        if formats and "." not in text and "," not in text:
            trial = self._try(formats[0], cells)
            return [trial._replace(format=format) for format in formats]
        return [self._try(format, cells) for format in formats]

    def _other_formats(self, cells: list[str]) -> list[Format]:
        if not count_values(self._grammar.kinds(cells[:20])):
            return [Format(is_truth=True)]
        dates = (Format(Quantity.TIME_STAMP, format) for format in _core.DATE_FORMATS)
        return [*dates, Format(Quantity.DURATION), Format(is_truth=True)]


def _without_far_fetched(trials: list[_Trial]) -> list[_Trial]:
    """Nearly any `31/01/24` could also be in 2031, but its neighbours would then be years apart."""

    def path(trial: _Trial) -> float:
        return float(np.abs(np.diff(trial.values)).sum())

    return [
        trial
        for trial in trials
        if trial is trials[0]
        or not trial.format.time_format.startswith(("%y/", "%y."))
        or path(trial) <= 1.5 * path(trials[0])
    ]
