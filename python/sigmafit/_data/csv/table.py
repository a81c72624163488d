"""A CSV file as a table. Several are one table, and settle their formats together."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._base.errors import DataError
from sigmafit._base.progress import Progress
from sigmafit._base.settings import thread_limit
from sigmafit._core import Quantity
from sigmafit._data.csv.cells import VERBATIM, Format, Grammar
from sigmafit._data.csv.formats import Formats
from sigmafit._data.csv.layout import find_layout
from sigmafit._data.csv.options import CSV, option
from sigmafit._data.csv.part import CsvPart, Plan
from sigmafit._data.csv.text import HEAD_BYTES, Text, TooFarAhead
from sigmafit._data.keys import KeyType
from sigmafit._data.table import ColumnType, Part, Table, Wanted
from sigmafit._model.columns import folded, is_same_name


class Siblings:
    """What the CSV files of one call share."""

    def __init__(self) -> None:
        self.formats: dict[tuple[str, bytes], list[Format]] = defaultdict(list)
        """By column and separator, those that have been used."""
        self.symbols: dict[str, tuple[str, str]] = {}
        """By column, its symbol and the file that showed it."""
        self.units: dict[str, tuple[str, str]] = {}
        """The same for its row of units."""
        self.plan: Plan | None = None
        """That of the last file which needed its own."""

    def plan_for(self, options: CSV) -> Plan | None:
        """The last, unless the files so far have differed in their formats."""
        is_usable = self.plan and self.plan.grammar.options is options
        return self.plan if is_usable and all(len(f) < 2 for f in self.formats.values()) else None

    def part_like_the_last(self, text: Text, options: CSV) -> Part | None:
        if (plan := self.plan_for(options)) is None:
            return None
        (head, is_whole), preamble = text.head(HEAD_BYTES), plan.layout.preamble
        rows = head[len(preamble) :] + plan.layout.dialect[1:] * is_whole
        is_alike = head.startswith(preamble) and _core.reads_cleanly(rows, plan.core)
        return CsvPart(text, plan) if is_alike else None


class CsvTable(Table):
    def __init__(
        self,
        text: Text,
        options: CSV,
        wanted_names: list[str],
        siblings: Siblings,
        later: Callable[[], Iterable[Table]],
        path: str | None,
    ) -> None:
        """`later` gives the files after this one. `path` is None unless it can be opened again."""
        self._unread: Text | None = text
        self._options, self._siblings, self._later, self._path = options, siblings, later, path
        self._grammar = Grammar(options)
        self.layout = find_layout(text, self._grammar, wanted_names)
        self.formats = Formats(self.layout, self._grammar, text.name)
        self.names, self.place, self.note = self.layout.names, text.name, self.layout.note
        self.encoding, self._core_encoding = text.stored_encoding, text.encoding.name
        if (
            options.encoding is None
            and not "".join(self.names).isascii()
            and not self.encoding.startswith("utf")
        ):
            self.note = f"it was read as {self.encoding} (see {option('encoding')})"
        self.count = None if self.layout.sample else 0
        self._asked: set[tuple[int, bool]] = set()

    def types_of(self, columns: list[int]) -> list[ColumnType]:
        self._investigate([j for j in columns if self.names[j] and not self.formats.cells(j)])
        formats = self.formats
        return [
            ColumnType(formats.quantity(j), zone=formats.zone(j), is_truth=formats.is_truth(j))
            for j in columns
        ]

    def key_type(self, column: int) -> KeyType:
        """Keys are text, unless they are dates that can be read in only one way."""
        if self.formats.is_all_dates(column) and not self.formats.doubt(column):
            self._investigate([column])
            if not self.formats.doubt(column):
                return KeyType(np.dtype("M8[ns]"), from_file=True)
        return KeyType(None, from_file=True)

    def format_of(self, column: int) -> Format:
        name = folded(self.names[column])
        if column < len(self.layout.units) and (unit := self.layout.units[column]):
            before, place = self._siblings.units.setdefault(name, (unit, self.place))
            if before.strip("([ ])") != unit.strip("([ ])"):
                raise DataError(
                    f"column {self.names[column]!r} is in {before!r} in {place}, and in {unit!r} "
                    f"in {self.place}"
                )
        known = self._siblings.formats[name, self.layout.dialect[:1]]
        usable = [format for format in known if self.formats.reads_all(column, format)]
        if len(usable) == 1:
            return usable[0]
        self._investigate([column])
        format = self.formats.settle(column)
        if self.formats.quantity(column) not in (Quantity.UNKNOWN, None):
            known += [format] * (format not in known)
            self._check_symbol(name, column, format.symbol)
        return format

    def _check_symbol(self, name: str, column: int, symbol: str) -> None:
        before, place = self._siblings.symbols.setdefault(name, (symbol, self.place))
        if before != symbol and ("%" in (before, symbol) or (before and symbol)):
            raise DataError(
                f"column {self.names[column]!r} has numbers with {before or 'no sign'} in {place} "
                f"and with {symbol or 'no sign'} in {self.place}, so their units may differ"
            )
        if symbol:
            self._siblings.symbols[name] = symbol, self.place

    def _investigate(self, columns: list[int]) -> None:
        """Reads on, here and in later files, while a column is empty or its format in doubt."""
        formats = self.formats

        def open_among(
            candidates: list[int], asked: set[tuple[int, bool]]
        ) -> list[tuple[int, bool]]:
            questions = ((j, not formats.cells(j)) for j in candidates)
            return [q for q in questions if q not in asked and (q[1] or formats.rivals(q[0]))]

        can_read_on = self._path is not None or self._unread is not None
        columns = [j for j, _ in open_among(columns, self._asked)] if can_read_on else []
        for table in chain([self], self._later()) if columns else ():
            if not isinstance(table, CsvTable) or table.layout.dialect[0] != self.layout.dialect[0]:
                continue
            places = {
                j: table._place_of(self.names[j]) if table is not self else j for j in columns
            }
            asked: set[tuple[int, bool]] = set()
            while questions := open_among([j for j in columns if places[j] is not None], asked):
                asked.update(questions)
                found = table._evidence(
                    [(places[j] or 0, formats.rivals(j), e) for j, e in questions]
                )
                for (j, _), cells in zip(questions, found, strict=True):
                    if table is self or formats.is_news(j, cells):
                        formats.add_evidence(j, cells)
            self._asked |= asked
            if not open_among(columns, set()):
                return

    def _place_of(self, name: str) -> int | None:
        return next((j for j, own in enumerate(self.names) if is_same_name(own, name)), None)

    @contextmanager
    def _text_for_now(self) -> Iterator[Text]:
        with ExitStack() as closer:
            if self._path is not None:
                yield Text(self._path, self._options, closer)
            else:
                assert self._unread is not None
                with self._unread.looking_ahead():
                    yield self._unread

    def _evidence(self, questions: list[tuple[int, list[Format], bool]]) -> list[list[str]]:
        columns = [j for j, _, _ in questions]
        # Ragged rows need not reach a column that the head leaves empty.
        if self.count == 0 or (self._options.ragged and not all(map(self.formats.cells, columns))):
            return [self.formats.cells(j).copy() for j in columns]
        key = self._grammar.for_core(Format(), self._core_encoding)
        plan = self._plan({}, [], 0, False, [(j, key) for j in columns])
        asked = [
            ([self._grammar.for_core(f, "utf-8") for f in formats], e)
            for _, formats, e in questions
        ]
        with self._text_for_now() as text, Progress(None, None, "B") as bar:
            part = CsvPart(text, plan._replace(has_text_keys=True))
            try:
                found = _core.find_evidence(
                    part.source, thread_limit(None), bar.watcher(part.progress), asked
                )
            except _core.Fault as fault:
                raise part.explain(fault.args[0]) or fault from None
            except TooFarAhead:
                raise self.formats.doubt(columns[0]) or DataError(
                    f"the first GiB of {self.place} does not show how column "
                    f"{self.names[columns[0]]!r} is written; read it from a file, name the "
                    f"predictors, or set {option('date_format')} or {option('decimal')}"
                ) from None
        return [[cell.decode(errors="replace") for cell in cells] for cells in found]

    def _plan(
        self,
        formats: dict[int, Format],
        values: list[int],
        predictors: int,
        is_weighted: bool,
        keys: list[tuple[int, _core.CellFormat]],
        is_lenient: bool = False,
    ) -> Plan:
        layout, options = self.layout, self._options
        shift = layout.first_field
        fields = [shift + j for j in (*values, *(j for j, _ in keys))]
        labels = (
            f
            for f in range(layout.width)
            if f not in layout.value_fields or (f == 0 and f not in fields)
        )
        core = _core.CsvTable(
            layout.dialect,
            max(fields) + 1 if options.ragged else layout.width,
            layout.usual_fields if "" in layout.sample.column(layout.width - 1) else 2**32,
            options.ragged,
            next(iter(layout.value_fields), None),
            next(labels, None),
            layout.line,
            [
                (
                    shift + j,
                    self._grammar.for_core(formats[j], self._core_encoding, is_lenient=is_lenient),
                )
                for j in values
            ],
            predictors,
            is_weighted,
            [(shift + j, format) for j, format in keys],
        )
        settled = dict.fromkeys(fields, Format()) | {shift + j: f for j, f in formats.items()}
        return Plan(layout, self._grammar, self.formats, settled, core, self.encoding)

    def parts(self, wanted: Wanted, threads: int) -> Iterator[Part]:
        named = wanted.named_keys
        dates = [
            j for j, key in zip(named, wanted.key_types, strict=True) if key and key.kind == "M"
        ]
        formats = {j: self.format_of(j) for j in wanted.values + dates}
        for j in dates:
            if self.formats.cells(j) and formats[j].quantity != Quantity.TIME_STAMP:
                raise DataError(
                    f"{self.place}: the keys in {self.names[j]!r} are not dates, as they were "
                    "before"
                )

        def key_format(place: int, j: int) -> _core.CellFormat:
            is_number = place in wanted.levels and self.formats.has_numbered_levels(j)
            is_plain = j not in dates and (not is_number or self.formats.could_be_dates(j))
            format = Format() if is_plain else self.format_of(j)
            return self._grammar.for_core(
                format, self._core_encoding, True, wanted.is_lenient, is_number
            )

        keys = [(j, key_format(place, j)) for place, j in enumerate(named)] + [
            (j, VERBATIM) for j in wanted.kept_keys
        ]
        plan = self._plan(
            formats,
            wanted.values,
            len(wanted.x),
            wanted.weights is not None,
            keys,
            wanted.is_lenient,
        )
        plan = self._siblings.plan = plan._replace(has_text_keys=len(keys) > len(dates))
        text, self._unread = self._unread, None
        with ExitStack() as closer:
            part = CsvPart(text or Text(self._path, self._options, closer), plan)
            part.closer.enter_context(closer.pop_all())
        yield part

    def first_rows(self, count: int) -> list[list[Any]]:
        """As values, where a column has a format."""
        rows: list[list[Any]] = [
            row[self.layout.first_field : self.layout.width]
            for row in self.layout.sample.first_rows(count)
        ]
        for j in range(len(self.names)):
            cells, quantity = [row[j] for row in rows], self.formats.quantity(j)
            if quantity is None or self.formats.doubt(j):
                continue
            for row, value in zip(rows, self.formats.values(j, cells).tolist(), strict=True):
                if quantity != Quantity.NUMBER and np.isfinite(value):
                    kind = np.datetime64 if quantity == Quantity.TIME_STAMP else np.timedelta64
                    value = kind(round(value / 1000), "us").item()  # noqa: PLW2901
                row[j] = None if value != value else row[j] if value == np.inf else value
        return rows
