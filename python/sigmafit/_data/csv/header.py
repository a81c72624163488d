"""The head of a file as one separator cuts it: where its header and its rows are.

The rows at the end of the head are taken to be data. They say how wide the table is and which
columns hold values, and the header is the row of text above the first row like them.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice, pairwise

from sigmafit._data.csv.cells import MISSING, NUMBER, TEXT, TIME, Record, count_values
from sigmafit._data.csv.options import CSV
from sigmafit._data.csv.units import are_units, is_rule, is_unit
from sigmafit._model.columns import folded

ONE_COLUMN = "\x00"
SAMPLE_ROWS = 24
_SAMPLE_CELLS = 2000
_MOST_DETAILS = 40
_MOST_UNIT_ROWS = 4

_COMMENT = re.compile(r"#(?![A-Z]|n/a)")
_TAG = re.compile(r"#\w")
_WORD = re.compile(r"[^\W\d]")
_UNCUT_VALUES = re.compile(r"[-+\d.eE\"]+(?:[,;|\s]+[-+\d.eE\"]+)+")


class Cut:
    header: Record | None = None
    units: Sequence[str] = ()
    start = 0
    """The index of the first record after the header and its units."""
    doubt: Record | None = None
    """A first row that could be the header or data."""
    stray: Record | None = None
    """A row above the header that is like the data."""

    def __init__(
        self, sep: str, records: list[Record], options: CSV, wanted: Sequence[str]
    ) -> None:
        self.sep, self.records, self._options = sep, records, options
        self._wanted = {folded(name) for name in wanted}
        self._survey(_COMMENT)
        if not self.typical and any(_TAG.match(record.cells[0]) for record in records[-3:]):
            self._survey(re.compile(r"#(?!\w)"))  # rows such as `#a,1,2`
        if self.is_plausible():
            self._find_header()

    def _survey(self, comment: re.Pattern[str]) -> None:
        self._comment, records = comment, self.records
        count = max(3, min(SAMPLE_ROWS, _SAMPLE_CELLS // records[-1].size))
        rows = (record for record in reversed(records) if not self._is_comment(record))
        recent = list(islice(rows, count))[::-1] or records[-count:]
        votes: dict[int, int] = defaultdict(int)
        for record in recent:
            votes[record.size] += record.value_count
        self.fields = max(votes, key=votes.__getitem__)
        alike = [record for record in recent if record.size == self.fields]
        self.typical = [record for record in alike if record.value_count]
        self.width = max(record.filled for record in self.typical or alike)
        kinds = "".join([record.kinds for record in self.typical])
        columns = (kinds[j :: self.fields] for j in range(self.width))
        counts = list(enumerate((count_values(own), own.count(TEXT)) for own in columns))
        self.value_columns = [j for j, (values, texts) in counts if values and values >= texts]
        self.text_columns = [j for j, (values, texts) in counts if values < texts]
        self.coverage = len(self.typical) / len(recent)

    def is_plausible(self) -> bool:
        if self.sep in (ONE_COLUMN, self._options.sep):
            return bool(self.typical)
        # `1, 2` is not cut at its space.
        spaced = self.typical if self.sep == " " else ()
        edges = sum(any(c[-1:] in (",", ";", "|") for c in r.cells) for r in spaced)
        return self.fields > 1 and 2 * edges < len(self.typical)

    def merit(self) -> tuple[int, bool]:
        """How well a header fits, and whether the cells are free of other separators."""
        header = self.header
        if (
            header
            and self.sep == ONE_COLUMN
            and TEXT not in header.with_cells(header.cells[0].split(",")).kinds
        ):
            header = None  # such as `1,NA`
        fit = 0 if header is None else 2 if self._fits(header) else 1
        uncut = sum(
            kind == TEXT
            and len(cell) < 400
            and bool(_UNCUT_VALUES.fullmatch(cell))
            and not cell.isalpha()
            for record in self.typical
            for cell, kind in zip(record.cells, record.kinds, strict=True)
        )
        return fit + bool(header and self.holds_wanted_names(header)), 2 * uncut < len(self.typical)

    def holds_wanted_names(self, record: Record) -> bool:
        # Names like "0" are those of a file without a header, where any row may hold them.
        if all(name.isdecimal() and int(name) < self.width for name in self._wanted):
            return False
        return self._wanted <= {cell.casefold() for cell in record.cells}

    def has_row_labels(self) -> bool:
        """R writes no name for its row labels, which are unique, and quoted or counting."""
        header, rows = self.header, self.records[self.start :]
        if header is None or self._options.row_labels is not None or self._options.ragged:
            return bool(header and self._options.row_labels)
        if not self._lacks_a_name(header) or any(
            row.size == header.size and self._is_data(row, 0) for row in rows
        ):
            return False
        rows = [row for row in rows if row.size == self.fields]
        labels = [row.cells[0] for row in rows]
        is_counting = any(labels == list(map(str, range(n, n + len(rows)))) for n in (0, 1))
        # Unquoted numbers such as 250,000 also make one field too many.
        splits_numbers = self.sep == "," and any(
            all(_is_split_number(*row.cells[j : j + 2]) for row in rows)
            and any(row.cells[j + 1].startswith("0") for row in rows)
            for j in range(1, self.fields - 1)
        )
        # R does not quote its numbers.
        is_quoted = all(row.starts_quoted and row.quotes < 2 * self.fields for row in rows) and len(
            set(labels)
        ) == len(labels)
        return (is_counting or is_quoted) and not splits_numbers

    def earlier_table(self) -> "Cut | None":
        """A table with a header of its own, above the one that the head ends in."""
        records = self.records
        limit = records.index(self.typical[-1])
        for top, record in enumerate(records[: max(self.start - 3, 0)]):
            is_header = record.filled > 1 and record.kinds[: record.filled].strip(TEXT) == ""
            if not is_header or self._is_comment(record):
                continue
            first = top + 1 + (records[top + 1].value_count == 0)
            rows = (
                i
                for i in range(first, limit)
                if records[i].filled > record.filled or records[i].value_count < 2
            )
            end = next(rows, limit)
            if end >= first + 2:
                earlier = Cut(self.sep, records[:end], self._options, list(self._wanted))
                # A few rows of settings may well precede the data.
                is_wanted = (
                    earlier.header is not None and earlier.holds_wanted_names(earlier.header)
                    if self._wanted
                    else 5 * (end - first) > len(records) - self.start
                )
                if is_wanted and earlier.is_plausible():
                    return earlier
        return None

    def _is_comment(self, record: Record) -> bool:
        return self._comment.match(record.cells[0]) is not None

    def _fits(self, record: Record) -> bool:
        return record.size >= self.width and record.filled <= self.fields

    def _lacks_a_name(self, record: Record) -> bool:
        if record.size != self.fields - 1:
            return False
        if record.filled != self.width - 1:
            # The rows' last field is empty. That is a stray separator, unless R's quoted row
            # numbers show that it is an empty column.
            return record.filled == self.width and all(
                row.starts_quoted and row.cells[0].isdigit() and row.quotes < 2 * self.width
                for row in self.typical
            )
        # Otherwise this may be a title with one word too few, or one column with decimal commas.
        labels = {
            row.cells[0] for row in self.typical if row.cells[0].isdigit() or row.kinds[0] == TEXT
        }
        return (
            (self.sep != " " and self.width > 2)
            or len(labels) == len(self.typical)
            or (self.sep != "," and self.holds_wanted_names(record))
        )

    def _over_values(self, record: Record, shift: int | None = None) -> str:
        """The kinds of its cells that are in line with columns of values."""
        shift = self._lacks_a_name(record) if shift is None else shift
        places = (j - shift for j in self.value_columns)
        return "".join(record.kinds[j] for j in places if 0 <= j < record.size)

    def _is_data(self, record: Record, shift: int | None = None) -> bool:
        kinds = self._over_values(record, shift)
        is_whole = shift is not None or self._fits(record)
        return is_whole and not self._is_comment(record) and count_values(kinds) > kinds.count(TEXT)

    def _is_text(self, record: Record) -> bool:
        kinds = self._over_values(record)
        return count_values(kinds) == 0 and TEXT in kinds

    def _could_name(self, record: Record) -> bool:
        return (self._fits(record) or self._lacks_a_name(record)) and self._is_text(record)

    def _is_units(self, record: Record) -> bool:
        cells = record.cells
        if is_rule(cells) or (self.sep == " " and len(cells) < self.width):
            return is_rule(cells) or all(map(is_unit, cells))
        shift = self._lacks_a_name(record)

        def cells_over(columns: list[int]) -> list[str]:
            return [cells[j - shift] for j in columns if 0 <= j - shift < len(cells)]

        return self._is_text(record) and are_units(
            cells_over(self.value_columns), cells_over(self.text_columns)
        )

    def _as_names(self, record: Record) -> Record:
        """numpy writes its header as a comment."""
        if not self._is_comment(record):
            return record
        first, *rest = record.cells
        if self.sep == " " and not first.lstrip("# "):
            return record.with_cells(rest or [""])
        return record.with_cells([first.lstrip("# ") or first, *rest])

    def _first_data(self) -> int:
        records = self.records
        first = next((i for i, r in enumerate(records) if self._is_data(r)), len(records))
        # Details such as `Rows,500` look like data, but a row of distinct words follows them.
        for i in range(first, min(first + _MOST_DETAILS, len(records) - 1)):
            record = records[i]
            cells = record.cells[: self.width]
            if record.kinds[0] in (NUMBER, TIME):
                break
            if self._could_name(record) and all(map(_WORD.match, cells)) and len(set(cells)) > 1:
                if self._has_header_among(records[:first]) and not self.holds_wanted_names(record):
                    break
                return next((k for k in range(i, len(records)) if self._is_data(records[k])), i + 1)
        return first

    def _has_header_among(self, records: list[Record]) -> bool:
        return any(
            self._could_name(r) and not self._is_comment(r) and 2 * r.filled > self.width
            for r in records
        )

    def _find_header(self) -> None:
        records, given = self.records, self._options.header
        first = self._first_data()
        rows = [i for i, r in enumerate(records[: first + 1]) if not self._is_comment(r)]
        top = next((i for i in rows if self._fits(records[i])), first)
        place = None if given is False else self._place_of_header(first, rows)
        if place is None and given is not False and top < len(records):
            place = top if given or self._has_numbers_for_names(top) else None
        if place is None:
            # A row of values is never a title, even if it is too short.
            values = (i for i, r in enumerate(records[:top]) if TEXT not in r.kinds)
            self.start = next(values, top)
            if given is None and self.start < len(records):
                self.doubt = records[self.start] if self._is_unlike_the_rest(self.start) else None
            return
        self.header, self.start = self._as_names(records[place]), place + 1
        below = [
            i
            for i in range(place + 1, len(records))[:_MOST_DETAILS]
            if not self._is_comment(records[i])
        ]
        for i in below[:_MOST_UNIT_ROWS]:
            if not self._is_units(records[i]):
                break
            self.start, self.units = i + 1, self.units or records[i].cells
        self.stray = self._data_above(place)

    def _place_of_header(self, first: int, rows: list[int]) -> int | None:
        records = self.records
        named = [
            (i, names)
            for i, names in enumerate(map(self._as_names, records[: first + 3]))
            if self.holds_wanted_names(names)
        ]
        for i, names in named:
            if (
                self._fits(names)
                or self._lacks_a_name(names)
                or (self._options.ragged and i < first)
            ):
                return i
        texts = [i for i in rows if self._could_name(records[i])]
        if not texts:
            # The rows are then refused for their width, unless they may be ragged.
            odd = [i for i in rows if self._is_text(records[i]) and records[i].filled > 1]
            candidates = [i for i, _ in named] + (odd[:1] if self._options.ragged else [])
            return next((i for i in candidates if i < first), None)

        def is_below(i: int) -> bool:
            return i - 1 in rows and records[i - 1].line + 1 == records[i].line

        def merit(i: int) -> tuple[bool, int, bool, int]:
            """The fullest row of text, and of those the last that is neither units nor junk."""
            cells = records[i].cells
            is_second = i - 1 in texts and is_below(i)
            is_junk = is_second and not any(map(_WORD.match, cells))
            # With two columns, the row above may as well be a detail such as `By,Ann`.
            is_lesser = is_second and (
                self.width > 2 or self._is_units(records[i]) or not self._is_wordy(records[i])
            )
            return not is_junk, len(set(cells) - {""}), not is_lesser, i

        place = max(texts, key=merit)
        # An oscilloscope names its channels by number, above their units.
        above = records[place - 1]
        is_units = all(
            is_unit(records[place].cells[j]) for j in self.value_columns if j < records[place].size
        )
        if is_units and is_below(place) and self._fits(above) and above.kinds[0] == TEXT:
            return place - 1 if len(set(above.cells) - {""}) == self.width else place
        return place

    def _is_wordy(self, record: Record) -> bool:
        """Whether it has distinct words where a header would, and no marks of missing values."""
        cells = record.cells[: self.width]
        return len(set(cells)) == len(cells) and are_units(cells, [""])

    def _data_above(self, place: int) -> Record | None:
        """Details such as `Rows,500` have one value, and other tables have their own header."""
        records, header = self.records[:place], self.records[place]
        usual = self._over_values(self.typical[-1])
        alike = [r for r in records if self._is_data(r) and self._over_values(r) == usual]
        if not alike or self._has_header_among(records[: records.index(alike[0])]):
            return None
        lengths = {len(row.cells[0]) for row in self.typical}
        has_like_labels = all(len(row.cells[0]) in lengths for row in alike)
        is_adjacent = alike[-1].line + 1 == header.line
        return alike[0] if count_values(usual) > 1 or (has_like_labels and is_adjacent) else None

    def _has_numbers_for_names(self, i: int) -> bool:
        """A run of years over other numbers, or the `,0,1,2` that pandas writes over its index."""

        def are_years(record: Record) -> bool:
            cells = [
                c for c, kind in zip(record.cells, record.kinds, strict=True) if kind == NUMBER
            ]
            years = len(cells) > 1 and all(re.fullmatch(r"(1[89]|2[01])\d\d", c) for c in cells)
            return years and all(a < b for a, b in pairwise(cells))

        record, below = self.records[i], self.records[i + 1 : i + 4]
        if record.cells == ["", *map(str, range(self.width - 1))]:
            return self.width > 2 or [row.cells[0] for row in below] == list("012")[: len(below)]
        return are_years(record) and not any(map(are_years, below))

    def _is_unlike_the_rest(self, i: int) -> bool:
        """Words over values, or rising whole numbers over columns that hold no others."""
        record, others = self.records[i], self.records[i + 1 : i + 200]
        columns = [j for j in self.value_columns if j < record.size]
        if any(record.kinds[j] == TEXT and _WORD.match(record.cells[j]) for j in columns):
            return True
        cells = [record.cells[j] for j in columns]
        if len(cells) < 2 or not others or not all(c.isdecimal() and len(c) < 20 for c in cells):
            return False
        are_fractional = [
            not any(
                row.cells[j].lstrip("-").isdecimal() and row.kinds[j] != MISSING
                for row in others
                if j < row.size
            )
            for j in columns
        ]
        if record.cells == list(map(str, range(self.width))):  # as pandas names columns
            return any(are_fractional) or (self.width > 2 and others[0].cells[0] not in "01")
        is_rising = all(int(a) < int(b) for a, b in pairwise(cells))
        return self.width > 2 and len(others) > 3 and is_rising and all(are_fractional[1:])


def _is_split_number(whole: str, group: str) -> bool:
    return bool(re.fullmatch(r"\D{0,3}\d{1,3}", whole) and re.fullmatch(r"\d{3}(\.\d*)?", group))
