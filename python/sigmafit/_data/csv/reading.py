"""The head of a file as one separator cuts it: where its header and its rows are.

The rows at the end of the head are taken to be data. They say how wide the table is and which
columns hold values, and the header is the row of text above the first row like them.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from sigmafit._data.csv.looks import is_value, missing_texts
from sigmafit._data.csv.options import CSV

ONE_COLUMN = "\x00"
SAMPLE_ROWS = 24
_SAMPLE_CELLS = 2000
_MOST_DETAILS = 40

_COMMENT = re.compile(r"#(?![A-Z]|n/a)")
_UNCUT_VALUES = re.compile(r"[-+\d.eE\"]*\d[-+\d.eE\"]*(?:[,;|\s]+[-+\d.eE\"]+)+")
_RULE = re.compile(r"[-=+|: ]*")
_UNIT = re.compile(r"[(\[].*[)\]]|(?![\d#?+.-])(?=.*[\w°%$€£]).{1,24}")
_PLAINLY_UNIT = re.compile(r"[(\[].*[)\]]|.*[°%/²³].*|[^A-Z]{0,4}|[A-Z]{1,3}")


class Record(NamedTuple):
    """The offset and the line count from the start of the head's body."""

    offset: int
    line: int
    cells: list[str]
    quotes: int

    @property
    def filled(self) -> int:
        """The number of cells up to the last that is not empty."""
        return next((j for j in range(len(self.cells), 0, -1) if self.cells[j - 1]), 0)

    @property
    def is_comment(self) -> bool:
        return _COMMENT.match(self.cells[0]) is not None


class Reading:
    def __init__(
        self, sep: str, records: list[Record], options: CSV, wanted: Sequence[str]
    ) -> None:
        self.sep = sep
        self.records = records
        self._options = options
        self._missing = missing_texts(options)
        self._wanted = {name.strip().casefold() for name in wanted}

        count = max(3, min(SAMPLE_ROWS, _SAMPLE_CELLS // len(records[-1].cells)))
        rows = (record for record in reversed(records) if not record.is_comment)
        recent = list(islice(rows, count))[::-1] or records[-count:]
        looks = [list(map(is_value, record.cells)) for record in recent]
        votes: Counter[int] = Counter()
        for flags in looks:
            votes[len(flags)] += sum(flags)
        self.fields = votes.most_common(1)[0][0]
        typical = [(r, f) for r, f in zip(recent, looks, strict=True) if len(f) == self.fields]
        self.typical = [record for record, flags in typical if any(flags)]
        self.width = max(record.filled for record in self.typical or [r for r, _ in typical])
        self.value_columns = [
            j
            for j in range(self.width)
            if 2 * sum(flags[j] for _, flags in typical)
            >= max(1, sum(not self._is_missing(record.cells[j]) for record in self.typical))
        ]
        self.coverage = len(self.typical) / len(recent)
        self.header: Record | None = None
        self.doubt: Record | None = None
        self.start = 0
        if self.is_plausible():
            self.header, self.start, self.doubt = self._find_header()

    def _is_missing(self, cell: str) -> bool:
        return cell.lower() in self._missing

    def _fits(self, record: Record) -> bool:
        return len(record.cells) >= self.width and record.filled <= self.fields

    def lacks_a_name(self, record: Record) -> bool:
        """R writes no name for the row labels."""
        if len(record.cells) != self.fields - 1:
            return False
        labels = [row.cells[0] for row in self.typical]
        if record.filled != self.width - 1:
            # The rows' last field is empty. That is a stray separator, unless R's quoted row
            # numbers show that it is an empty column.
            return record.filled == self.width and all(
                row.cells[0].isdigit()
                and 2 * sum(not is_value(c) for c in row.cells[: self.width]) + 2
                <= row.quotes
                < 2 * self.width
                for row in self.typical
            )
        # Otherwise this may be a title with one word too few, or one column with decimal commas.
        return (self.sep != " " and self.width > 2) or (
            len(set(labels)) == len(labels) and all(c.isdigit() or not is_value(c) for c in labels)
        )

    def _count(self, record: Record) -> tuple[int, int]:
        """How many cells under the value columns are values, and how many are other text."""
        shift = self.lacks_a_name(record)
        cells = [
            record.cells[j - shift]
            for j in self.value_columns
            if 0 <= j - shift < len(record.cells)
        ]
        values = sum(map(is_value, cells))
        return values, sum(not self._is_missing(cell) for cell in cells) - values

    def _is_data(self, record: Record) -> bool:
        values, texts = self._count(record)
        return not record.is_comment and self._fits(record) and values > texts

    def _is_text(self, record: Record) -> bool:
        values, texts = self._count(record)
        return (self._fits(record) or self.lacks_a_name(record)) and values == 0 and texts > 0

    def _is_units(self, record: Record) -> bool:
        cells = [record.cells[j] for j in self.value_columns if j < len(record.cells)]
        is_units = self._is_text(record) and all(not c or _UNIT.fullmatch(c) for c in cells)
        return is_units or all(map(_RULE.fullmatch, record.cells))

    def _as_names(self, record: Record) -> Record:
        """numpy writes its header as a comment."""
        first = record.cells[0].lstrip("# ") if record.is_comment else record.cells[0]
        if record.is_comment and not first and self.sep == " ":
            return record._replace(cells=record.cells[1:] or [""])
        return record._replace(cells=[first or record.cells[0], *record.cells[1:]])

    def holds_wanted_names(self, record: Record) -> bool:
        # Names like "0" are those of a file without a header, where any row may hold them.
        if all(name.isdecimal() and int(name) < self.width for name in self._wanted):
            return False
        held = {cell.casefold() for cell in record.cells}
        return self._wanted <= held and (self._fits(record) or self.lacks_a_name(record))

    def _first_data(self) -> int:
        records = self.records
        first = next((i for i, r in enumerate(records) if self._is_data(r)), len(records))
        # Details such as `Rows,500` look like data, but a row of distinct words follows them.
        for i in range(first, min(first + _MOST_DETAILS, len(records) - 1)):
            cells = records[i].cells[: self.width]
            if is_value(cells[0]):
                break
            is_wordy = all(re.match(r"[^\W\d]", cell) for cell in cells) and len(set(cells)) > 1
            if self._is_text(records[i]) and is_wordy:
                if not any(map(self._could_name, records[:first])) or self.holds_wanted_names(
                    records[i]
                ):
                    return next(
                        (k for k in range(i, len(records)) if self._is_data(records[k])), i + 1
                    )
                break
        return first

    def _could_name(self, record: Record) -> bool:
        return self._is_text(record) and not record.is_comment and 2 * record.filled > self.width

    def _find_header(self) -> tuple[Record | None, int, Record | None]:
        """The header, the index of the first record after it, and a row that may be either."""
        records, given = self.records, self._options.header
        first = self._first_data()
        rows = [i for i, r in enumerate(records[: first + 1]) if not r.is_comment]
        fitting = [i for i in rows if self._fits(records[i])]
        if given is False:
            return None, self._skip_titles(fitting[0] if fitting else first), None

        place = next(
            (
                i
                for i, r in enumerate(records[: first + 3])
                if self.holds_wanted_names(self._as_names(r))
            ),
            None,
        )
        if place is None:
            place = self._likeliest_header([i for i in rows if self._is_text(records[i])])
        if place is None and fitting and (given or self._has_numbers_for_names(fitting[0])):
            place = fitting[0]
        if place is None:
            start = self._skip_titles(fitting[0] if fitting else first)
            mixed = start < len(records) and self._is_unlike_the_rest(records[start])
            return None, start, records[start] if mixed else None
        start = place + 1
        while start < min(place + 3, len(records) - 1) and self._is_units(records[start]):
            start += 1
        return self._as_names(records[place]), start, None

    def _likeliest_header(self, texts: list[int]) -> int | None:
        """The fullest row of text, and of those the last that is neither units nor junk."""

        def merit(i: int) -> tuple[int, bool, int]:
            cells = [cell for cell in self.records[i].cells if cell]
            is_second = i - 1 in texts and self.records[i - 1].line + 1 == self.records[i].line
            # With two columns, the row above may as well be a detail such as `By,Ann`.
            is_lesser = is_second and (self.width > 2 or all(map(_PLAINLY_UNIT.fullmatch, cells)))
            return len(set(cells)), not is_lesser, i

        return max(texts, key=merit, default=None)

    def _has_numbers_for_names(self, i: int) -> bool:
        """A run of years over other numbers, or the `,0,1,2` that pandas writes."""

        def are_years(record: Record) -> bool:
            cells = [
                c
                for j in self.value_columns
                if j < len(record.cells) and is_value(c := record.cells[j])
            ]
            years = len(cells) > 1 and all(re.fullmatch(r"(1[89]|2[01])\d\d", c) for c in cells)
            return years and all(a < b for a, b in pairwise(cells))

        record = self.records[i]
        counting = ["", *map(str, range(self.width - 1))]
        return (self.width > 2 and record.cells == counting) or (
            are_years(record) and not any(map(are_years, self.records[i + 1 : i + 4]))
        )

    def _is_unlike_the_rest(self, record: Record) -> bool:
        """Words over values, or rising whole numbers over columns that are all decimals."""
        cells = [record.cells[j] for j in self.value_columns if j < len(record.cells)]
        if any(re.match(r"[^\W\d]", c) and not (is_value(c) or self._is_missing(c)) for c in cells):
            return True
        others = [row for row in self.typical if row is not record]
        return (
            self.width > 2
            and len(cells) > 1
            and len(others) > 3
            and all(map(str.isdecimal, cells))
            and all(int(a) < int(b) for a, b in pairwise(cells))
            and not any(row.cells[j].isdecimal() for row in others for j in self.value_columns[1:])
        )

    def _skip_titles(self, start: int) -> int:
        """A row of values is never a title, even if it is too short."""
        return next(
            (
                i
                for i, r in enumerate(self.records[:start])
                if all(is_value(c) for c in r.cells if c)
            ),
            start,
        )

    def merit(self) -> tuple[int, bool]:
        """How well a header fits, and whether the cells are free of other separators."""
        header = self.header
        fit = 0 if header is None else 1 if self.lacks_a_name(header) else 2
        cells = [cell for record in self.typical for cell in record.cells]
        uncut = sum(bool(_UNCUT_VALUES.fullmatch(c)) and not is_value(c) for c in cells)
        return fit + bool(header and self.holds_wanted_names(header)), 2 * uncut < len(self.typical)

    def is_plausible(self) -> bool:
        if self.sep in (ONE_COLUMN, self._options.sep):
            return bool(self.typical)
        # `1, 2` is not cut at its space.
        edges = sum(any(c[-1:] in (",", ";", "|") for c in r.cells) for r in self.typical)
        return self.fields > 1 and 2 * edges * (self.sep == " ") < len(self.typical)
