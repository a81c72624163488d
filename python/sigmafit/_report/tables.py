"""Lines and tables, as text, HTML or CSV."""

from typing import TypeAlias

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import printable

Section: TypeAlias = list[str] | list[list[str]]
"""Lines of a paragraph, or rows of a table with its header first."""


class Reported:
    __slots__ = ()

    def _sections(self) -> list[Section]:
        raise NotImplementedError

    def summary(self) -> str:
        """The result as text to read."""
        return as_text(self._sections())

    def _repr_html_(self) -> str:
        return as_html(self._sections())

    def __str__(self) -> str:
        return self.summary()


def p_value(p: float) -> str:
    return "<1e-300" if p < 1e-300 else f"{p:.2g}"


def _text_table(rows: list[list[str]]) -> str:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    )


def _lines_and_rows(section: Section) -> tuple[list[str], list[list[str]]]:
    return [p for p in section if isinstance(p, str)], [
        p for p in section if not isinstance(p, str)
    ]


def as_text(sections: list[Section]) -> str:
    return "\n\n".join(
        _text_table(rows) if rows else "\n".join(map(printable, lines))
        for lines, rows in map(_lines_and_rows, filter(None, sections))
    )


def as_html(sections: list[Section]) -> str:
    from html import escape

    def escaped(text: str) -> str:
        # Notebooks typeset what stands between dollar signs, unless tags part them.
        return escape(printable(text)).replace("$", "<span>$</span>")

    def row(cells: list[str], tag: str) -> str:
        styles = ["text-align:left", *["text-align:right;padding-left:1em"] * (len(cells) - 1)]
        pairs = zip(styles, map(escaped, cells), strict=True)
        return "<tr>" + "".join(f'<{tag} style="{s}">{cell}</{tag}>' for s, cell in pairs) + "</tr>"

    blocks = [
        f"<table><thead>{row(rows[0], 'th')}</thead>"
        f"<tbody>{''.join(row(r, 'td') for r in rows[1:])}</tbody></table>"
        if rows
        else f"<p>{'<br>'.join(map(escaped, lines))}</p>"
        for lines, rows in map(_lines_and_rows, filter(None, sections))
    ]
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def cells_of(values: Array, float_style: str = "") -> list[str]:
    if values.dtype.kind in "Mm":
        texts = np.datetime_as_string(values, unit="auto") if values.dtype.kind == "M" else values
        return list(map(str, texts))
    return [format(v, float_style) if isinstance(v, float) else str(v) for v in values.tolist()]


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def as_csv(columns: list[tuple[str, Array]]) -> str:
    def cells(name: str, values: Array) -> list[str]:
        if values.dtype.kind == "O":
            return [_core.csv_cell(_encodable(str(cell))) for cell in (name, *values)]
        return [_core.csv_cell(_encodable(name)), *cells_of(values)]

    rows = zip(*(cells(*column) for column in columns), strict=True)
    return "".join(",".join(row) + "\n" for row in rows)
