"""One file on its way through the core, and the words for what goes wrong in it."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from sigmafit import _core
from sigmafit._base.errors import DataError
from sigmafit._core import Quantity, TextProblem, ValueProblem
from sigmafit._data.csv.cells import Format, Grammar, Record, count_values, split
from sigmafit._data.csv.formats import Formats
from sigmafit._data.csv.layout import LONG_RECORD, Layout
from sigmafit._data.csv.options import option
from sigmafit._data.csv.text import HEAD_BYTES, Text
from sigmafit._data.csv.totals import Totals, ends_like_totals, is_summary_label, label_of
from sigmafit._data.faults import PROBLEMS, Undefined
from sigmafit._data.table import Part

PIECE_BYTES = 0
"""0 lets the core choose. Tests set it to put a boundary at every byte."""


class Plan(NamedTuple):
    """How to read the wanted columns of a file, and of any other with the same preamble."""

    layout: Layout
    grammar: Grammar
    formats: Formats
    settled: dict[int, Format]
    """By field."""
    core: _core.CsvTable
    encoding: str
    has_text_keys: bool = False

    def bad_value(self, where: str, cause: _core.BadText) -> DataError:
        """For a cell that cannot be read or fitted."""
        if cause.problem == TextProblem.BAD_VALUE and cause.value_problem == ValueProblem.UNDEFINED:
            return Undefined(where, cause.expression)
        layout, encoding = (
            self.layout,
            "utf-8" if self.encoding.startswith("utf") else self.encoding,
        )
        records = split(cause.cell + layout.dialect[1:], layout.dialect, encoding, self.grammar)[0]
        cell = records[0].cells[0] if records else ""
        if cause.problem == TextProblem.BAD_VALUE:
            problem = PROBLEMS[cause.value_problem].format(repr(cell))
        else:
            problem = _why_unread(cell, self.settled[cause.field], self.grammar)
        return DataError(
            f"{where}, column {layout.names[cause.field - layout.first_field]!r}: {problem}"
        )


def lines_in_words(lines: Sequence[int], count: int) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(lines), lambda p: p[1] - p[0])][:12]
    more = count - sum(map(len, runs))
    words = ", ".join(f"{run[0]}" if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)
    return words + (f" and {more:,} more" if more else "")


class CsvPart(Part):
    def __init__(self, text: Text, plan: Plan) -> None:
        self._text, self._plan = text, plan
        self._head, self._is_all_in_head = text.head(HEAD_BYTES)
        encoding = text.encoding if plan.has_text_keys else None
        body = text.body(len(plan.layout.preamble))
        self._source = _core.CsvSource(body, plan.core, encoding, PIECE_BYTES)
        super().__init__(self._source, text.name)

    def progress(self, count: int) -> int:
        return self._text.stored_bytes_read(count)

    def finish(self) -> str:
        notes, layout = self._source.notes(), self._plan.layout
        head = self._head[len(layout.preamble) :]
        last_lines = b"\n".join(self._text.ending[-2000:].splitlines()[-5:])
        if self._plan.grammar.options.skip_footer != 0 and (
            notes.totals
            or _core.mentions_totals(head)
            or ends_like_totals(last_lines, self._text.encoding.name)
        ):
            self._check_totals(head, notes)
        remarks = [
            f"the first field of {self.place} has no name, and was taken for row labels"
        ] * layout.first_field
        if (above := layout.lines_passed_over) or notes.passed_over_count:
            lines = lines_in_words(above + notes.passed_over, len(above) + notes.passed_over_count)
            remarks.append(f"lines passed over in {self.place}: {lines}")
        return "; ".join(remarks)

    def _records(self, text: bytes) -> list[Record]:
        dialect = self._plan.layout.dialect
        return split(text + dialect[1:], dialect, self._text.encoding.name, self._plan.grammar)[0]

    def _check_totals(self, head: bytes, notes: _core.CsvNotes) -> None:
        layout = self._plan.layout
        terminator = layout.dialect[1:]
        rows = {line: row for line, text in notes.totals for row in self._records(text)}
        if not self._is_all_in_head:
            head = head.rpartition(terminator)[0]
            # Line by line, since the ending may start within quotes.
            last = self._text.ending.split(terminator)[1:][-200:]
            for line, text in enumerate(last, notes.next_line - len(last)):
                if line >= layout.line and (records := self._records(text)):
                    rows[line] = records[0]
        rows |= {layout.line + row.line: row for row in self._records(head)}
        totals = Totals(rows, self._is_all_in_head, self._plan.formats, layout.first_field)
        if found := totals.first(len(layout.names)):
            last_lines = [row for line, row in rows.items() if line >= found[0]]
            labels = (label_of(row) for row in last_lines if row.value_count)
            is_at_end = notes.next_line - found[0] <= 200 and all(
                not label or is_summary_label(label) for label in labels
            )
            raise self._summary_error(*found, len(last_lines) if is_at_end else None)

    def _summary_error(self, line: int, label: str, footer: int | None) -> DataError:
        return DataError(
            f"{self.place}, line {line}: the row labelled {label!r} looks like a summary of "
            f"others; remove such rows, or {self._footer_remedy(footer)}; skip_footer=0 takes them "
            "as data"
        )

    def _footer_remedy(self, lines: int | None) -> str:
        if lines is None or lines > 10**4:
            return f"if they end the file, see {option('skip_footer')}"
        lines += self._plan.grammar.options.skip_footer or 0
        return f"leave out all from there on with {option('skip_footer', lines)}"

    def _footer_lines(self, offset: int) -> int | None:
        """The lines that are not blank from here on, and the titles just above."""
        if not (around := self._text.around(offset)):
            return None
        before, after = (part.split(self._plan.layout.dialect[1:]) for part in around)
        count = sum(bool(line.strip(self._text.blank)) for line in after)
        for line in before[:0:-1]:
            records = self._records(line)
            if records and records[0].value_count:
                break
            count += len(records)
        return count

    def explain(self, cause: _core.Cause) -> DataError | None:
        if not isinstance(cause, _core.BadText):
            return None
        if cause.problem == TextProblem.SHRANK:
            return DataError(f"{self.place} shrank while it was being read")
        where = f"{self.place}, line {cause.line}"
        if cause.problem == TextProblem.BAD_VALUE:
            return self._plan.bad_value(where, cause)
        if cause.problem == TextProblem.LONG_RECORD:
            return DataError(f"{where}: {LONG_RECORD}")
        layout, records = self._plan.layout, self._records(cause.record)
        label = label_of(records[0]) if records else ""
        if self._plan.grammar.options.skip_footer != 0 and is_summary_label(label):
            return self._summary_error(cause.line, label, self._footer_lines(cause.offset))
        if cause.problem == TextProblem.WIDTH:
            return DataError(f"{where}: {self._why_misshapen(cause)}")
        if 0 <= (column := cause.field - layout.first_field) < len(layout.names):
            where += f", column {layout.names[column]!r}"
        if cause.problem == TextProblem.OPEN_QUOTE:
            return DataError(f"{where}: the quote in {self._excerpt(cause.cell)} is never closed")
        if cause.problem == TextProblem.QUOTED_ROWS:
            return DataError(
                f"{where}: the quotes in {self._excerpt(cause.cell)} join lines that look like "
                'rows; if they are ditto or inch marks, write each as """"'
            )
        message = str(self._plan.bad_value(f"{self.place}, line {cause.line}", cause))
        if records and records[0].cells[: len(layout.names)] == layout.names:
            where = f"{self.place}, line {cause.line}"
            message = f"{where}: the header comes again; name the files instead of joining them"
        elif records and not records[0].value_count and cause.line > layout.line:
            remedy = self._footer_remedy(self._footer_lines(cause.offset))
            message += f"; if notes or another table start here, {remedy}"
        return DataError(message)

    def _excerpt(self, raw: bytes) -> str:
        text = raw.decode(self._text.encoding.name, "replace").strip()
        return repr(text[:60]) + ("..." if len(text) > 60 else "")

    def _why_misshapen(self, cause: _core.BadText) -> str:
        layout = self._plan.layout
        found = f"{self._excerpt(cause.record)} has {cause.field} fields"
        if self._plan.grammar.options.ragged:
            remedies = [f"{found}, and field {max(self._plan.settled, default=0) + 1} is wanted"]
        else:
            remedies = [
                f"{found}, and the table has {layout.width}",
                f"{option('ragged', True)} takes any row that reaches the wanted fields",
            ]
        if cause.field > layout.width:
            remedies.insert(1, "a number or text that holds the separator must be quoted")
        if cause.line > layout.line:
            footer = self._footer_remedy(self._footer_lines(cause.offset))
            remedies.append(f"for notes or another table, {footer}")
        elif cause.field == layout.width + 1:
            remedies.append(f"{option('row_labels', True)} says that the first field has no name")
        return "; ".join([*remedies, f"see also {option('sep')}"])


def _why_unread(cell: str, format: Format, grammar: Grammar) -> str:
    as_missing = f"if it means a missing value, list it in {option('na')}"
    if format.quantity != Quantity.NUMBER:
        remedy = f"see {option('date_format')}, or {as_missing}"
        return f"{cell!r} is not a time like {format.example()}; {remedy}"
    if count_values(grammar.kinds([cell])):
        return (
            f"{cell!r} is not written like the column's numbers, "
            f"{'which were whole' if format.doubts_groups else format.example()}; see "
            f"{option('decimal')}, {option('thousands')} and {option('date_format')}"
        )
    if "\N{REPLACEMENT CHARACTER}" in cell:
        return f"{cell!r} is not a number; see {option('encoding')}"
    dates = f"; for a date, see {option('date_format')}" if sum(map(str.isdigit, cell)) > 3 else ""
    return f"{cell!r} is not a number; {as_missing}{dates}"
