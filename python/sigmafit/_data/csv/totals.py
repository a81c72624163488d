"""Tells rows that sum up other rows from data."""

import re
from collections import Counter

import numpy as np

from sigmafit._data.csv.cells import TEXT, Record, count_values
from sigmafit._data.csv.formats import Formats

_SUMS = (
    r"totals?|totale|totaal|sum|summe|somme|suma|gesamt\w*|insgesamt|"
    r"итого|всего|合计|总计|合計|합계"
)
_SUBTOTALS = r"(?:sub|sous|grand|overall)[- ]?totals?|zwischensumme|小计|小計"
_STATISTICS = (
    r"all|overall|average|avg|mean|median|std|std\.? ?dev|stdev|standard deviation|variance"
)
_RANGES = r"min|minimum|max|maximum|count|sd|var"

_SUBTOTAL = re.compile(rf"(?i)\W*(?:{_SUBTOTALS})\b.{{0,30}}")
_BARE = re.compile(rf"(?i)\W*(?:({_SUMS})|({_STATISTICS})|({_RANGES}))\W*")
_COMPOUND = re.compile(rf"(?i)\W*(?:{_SUMS})\b.{{0,30}}|.{{0,30}}\btotals?\W*")
_MENTION = re.compile(rf"{_SUMS}|{_SUBTOTALS}|\b(?:{_STATISTICS}|{_RANGES})\b")
_NO_LABEL = re.compile(rb"\n[,;\t|]")
_MOST_CLOSING_ROWS = 10


def ends_like_totals(last_lines: bytes, encoding: str) -> bool:
    """A quick look, which spares most files the rest."""
    words = last_lines.translate(None, b"0123456789").decode(encoding, "replace")
    return bool(_MENTION.search(words.lower()) or _NO_LABEL.search(last_lines))


def label_of(row: Record) -> str:
    """Its first text, unless a later one says "Total"."""
    texts = [cell for cell, kind in zip(row.cells, row.kinds, strict=True) if kind == TEXT]
    return next((t for t in texts if t.lower().rstrip(":") == "total"), texts[0] if texts else "")


def is_summary_label(label: str) -> bool:
    """For a row that cannot be data anyway."""
    return any(pattern.fullmatch(label) for pattern in (_SUBTOTAL, _BARE, _COMPOUND))


class Totals:
    """The rows at hand by line: those of the head, of the ending, and those that the core noted."""

    def __init__(
        self, rows: dict[int, Record], is_complete: bool, formats: Formats, first_field: int
    ) -> None:
        self._lines = sorted(
            line for line, row in rows.items() if not row.cells[0].startswith("# ")
        )
        self._rows = [rows[line] for line in self._lines]
        self._is_complete, self._formats, self._first_field = is_complete, formats, first_field
        self._labels = list(map(label_of, self._rows))
        self._counts = Counter(self._labels)
        self._values: dict[int, np.ndarray] = {}

    def first(self, columns: int) -> tuple[int, str] | None:
        """The line and the label of the first row that is a summary."""
        self._columns = range(columns)
        closing = self._start_of_closing_rows()
        ranges = sum(
            bool((m := _BARE.fullmatch(label)) and m[3]) for label in self._labels[closing:]
        )
        start, trials = 0, 0
        suspects: dict[str, int] = {}
        # A spreadsheet's AutoSum leaves the label empty.
        last = len(self._rows) - 1
        if (
            last > 2
            and all(self._labels[:last])
            and not self._labels[last]
            and self._adds_up(last, 0, not self._is_complete)
        ):
            return self._lines[last], ""
        for i, label in enumerate(self._labels):
            if not (is_summary_label(label) and self._rows[i].value_count):
                continue
            bare, is_alone, is_closing = (
                _BARE.fullmatch(label),
                self._counts[label] == 1,
                i >= closing,
            )
            if _SUBTOTAL.fullmatch(label):
                is_summary = True
            elif bare and not bare[1]:
                # ALL and SD are a company and a state, and Max is a name.
                is_plain = label != "ALL" if bare[2] else ranges > 1
                is_first = not count_values(self._rows[i].kinds.partition(TEXT)[0])
                is_summary = is_closing and is_alone and is_plain and is_first
            else:
                trials += 1
                is_summary = bool(bare and is_alone) or (
                    (is_closing or trials < 20) and self._adds_up(i, start, is_closing and is_alone)
                )
                start = i + 1
                # A name that comes often may add up once by chance.
                if is_summary and not (bare or is_alone or is_closing):
                    is_summary = suspects.setdefault(label, i) < i
                elif not is_summary:
                    suspects.pop(label, None)
            if is_summary:
                return self._lines[suspects.get(label, i)], label
        return None

    def _start_of_closing_rows(self) -> int:
        """Notes may follow the last row of values."""
        start = len(self._rows)
        while start > max(len(self._rows) - 100, 0) and not count_values(
            self._rows[start - 1].kinds
        ):
            start -= 1
        stop = max(start - _MOST_CLOSING_ROWS, 0)
        while start > stop and (
            is_summary_label(self._labels[start - 1]) or "%" in self._rows[start - 1].cells[0]
        ):
            start -= 1
        return start

    def _adds_up(self, i: int, start: int, is_closing: bool) -> bool:
        """Whether a row's numbers are the sums of all rows above, or of those from `start`."""
        findings = []
        for column in self._columns:
            values = self._column(column)
            if not np.isfinite(values[i]) or values[i] == 0:
                continue
            above = np.nan_to_num(values[:i], posinf=0)
            sums = [above[first:].sum() for first in (0, start) if i - first > 1]
            # Of a long file only some rows are at hand, and a total can be no less than their sum.
            is_beyond = (
                is_closing
                and not self._is_complete
                and above.min() >= 0
                and 0 < above.sum() <= values[i]
            )
            findings.append(is_beyond or bool(np.isclose(sums, values[i], rtol=1e-3, atol=0).any()))
        return any(findings) and (
            all(findings) or (is_closing and i > 2 and 2 * sum(findings) >= len(findings))
        )

    def _column(self, column: int) -> np.ndarray:
        if column not in self._values:
            field = self._first_field + column
            cells = [row.cells[field] if field < row.size else "" for row in self._rows]
            self._values[column] = self._formats.values(column, cells)
        return self._values[column]
