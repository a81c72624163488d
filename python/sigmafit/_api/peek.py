"""How a file is read."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

from sigmafit._base.arrays import plain
from sigmafit._base.errors import DataError
from sigmafit._base.options import whole_number
from sigmafit._core import Quantity
from sigmafit._data.csv.header import ONE_COLUMN
from sigmafit._data.csv.part import lines_in_words
from sigmafit._data.csv.table import CsvTable
from sigmafit._data.files import FileTable
from sigmafit._report.tables import Reported, Section

_KINDS = {
    Quantity.NUMBER: "numbers",
    Quantity.TIME_STAMP: "time stamps",
    Quantity.DURATION: "durations",
    Quantity.UNKNOWN: "empty",
    None: "text",
}
_SEPARATORS = {"\t": "tab", " ": "runs of blanks", None: "none"}


@dataclass(frozen=True, repr=False)
class Preview(Reported):
    """What `peek` found. For Parquet, `encoding`, `sep` and `header_line` are None."""

    __module__ = "sigmafit"
    file: str
    columns: tuple[str, ...]
    kinds: tuple[str, ...]
    """Per column: numbers, time stamps, durations, text, empty or unclear."""
    formats: tuple[str, ...]
    """Per column, how it is written, or why that is unclear."""
    rows: list[list[Any]]
    """The first rows as values, with None where one is missing."""
    encoding: str | None = None
    sep: str | None = None
    header_line: int | None = None
    passed_over: tuple[int, ...] = ()
    """The lines above the first row, other than the header."""
    has_row_labels: bool = False
    """Whether each row starts with a field that has no name, and is left out."""

    def _sections(self) -> list[Section]:
        lines = [self.file]
        if self.encoding:
            lines += [
                f"encoding {self.encoding}, separator {_SEPARATORS.get(self.sep, repr(self.sep))}, "
                + (f"header in line {self.header_line}" if self.header_line else "no header"),
                "lines passed over: "
                f"{lines_in_words(self.passed_over, len(self.passed_over)) or 'none'}",
            ]
        lines += ["the first field has no name, and is taken for row labels"] * self.has_row_labels
        described = list(zip(self.columns, self.kinds, self.formats, strict=True))
        columns = [[name, kind, format * (kind != "unclear")] for name, kind, format in described]
        cells = [["missing" if v is None else str(v)[:40] for v in row] for row in self.rows]
        return [
            lines,
            [["column", "holds", "written as" if self.encoding else ""], *columns],
            [format for _, kind, format in described if kind == "unclear"],
            [list(self.columns), *cells],
        ]

    def __repr__(self) -> str:
        return self.summary()

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain values, ready for JSON."""
        rows = [
            [v if isinstance(v, int | float | None) else str(v) for v in row] for row in self.rows
        ]
        return {name: plain(value) for name, value in (vars(self) | {"rows": rows}).items()}


def _described(table: CsvTable, column: int) -> tuple[str, str]:
    quantity = table.types_of([column])[0].quantity
    if quantity in (None, Quantity.UNKNOWN):
        return _KINDS[quantity], ""
    try:
        return _KINDS[quantity], table.format_of(column).example()
    except DataError as doubt:
        return "unclear", str(doubt)


def peek(data: Any, rows: int = 5) -> Preview:
    """How a file is read: its layout, what each column holds, and its first `rows` as values.

    `data` is a path, a binary file or `CSV`. Of several files, it shows the first.
    """
    count = whole_number(rows, "rows", 0, 1000)
    with closing(FileTable(data, [])) as files:
        table: Any = files.first
        everything, names = list(range(len(table.names))), tuple(table.names)
        types = table.types_of(everything)
        if not isinstance(table, CsvTable):
            kinds = tuple(_KINDS[found.quantity] for found in types)
            return Preview(table.place, names, kinds, ("",) * len(names), table.first_rows(count))
        kinds, formats = zip(*(_described(table, j) for j in everything), strict=True)
        layout = table.layout
        sep = layout.dialect[:1].decode()
        return Preview(
            table.place,
            names,
            kinds,
            formats,
            table.first_rows(count),
            table.encoding,
            None if sep == ONE_COLUMN else sep,
            next(iter(layout.header_lines), None),
            tuple(layout.lines_passed_over),
            layout.first_field == 1,
        )
