"""Results as lines and tables, and those as text or HTML."""

import html
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from sigmafit._model.columns import TIME_STAMP, listing

if TYPE_CHECKING:
    from sigmafit._api.select import Selection
    from sigmafit._results.fit import Fit

Part: TypeAlias = list[str] | list[list[str]]
"""Lines of a paragraph, or rows of a table with its header first."""


def printable(text: str) -> str:
    """Users' text with control characters spelt out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def text_table(rows: list[list[str]]) -> str:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    )


def _lines_and_rows(part: Part) -> tuple[list[str], list[list[str]]]:
    return [p for p in part if isinstance(p, str)], [p for p in part if not isinstance(p, str)]


def as_text(parts: list[Part]) -> str:
    return "\n\n".join(
        text_table(rows) if rows else "\n".join(map(printable, lines))
        for lines, rows in map(_lines_and_rows, parts)
    )


def as_html(parts: list[Part]) -> str:
    def escaped(text: str) -> str:
        # Notebooks typeset what stands between dollar signs, unless tags part them.
        return html.escape(printable(text)).replace("$", "<span>$</span>")

    def row(cells: list[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escaped(cell)}</{tag}>' for cell in cells)}</tr>"

    blocks = [
        f"<table><thead>{row(rows[0], 'th')}</thead>"
        f"<tbody>{''.join(row(r, 'td') for r in rows[1:])}</tbody></table>"
        if rows
        else f"<p>{'<br>'.join(map(escaped, lines))}</p>"
        for lines, rows in map(_lines_and_rows, parts)
    ]
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def _bound(value: float, quantity: int) -> str:
    if quantity == TIME_STAMP and abs(value) < 9e12:
        return str(np.datetime_as_string(np.datetime64(round(value * 1e6), "us"), unit="auto"))
    return f"{value:.10g}" + (" s" if quantity else "")


def fit_parts(fit: "Fit") -> list[Part]:
    parts: list[Part] = []
    for k in range(len(fit._columns.y)):
        parts += [_title(fit, k), _terms(fit, k), _quality(fit, k), _ranges(fit, k)]
    if fit._columns.left_out:
        parts.append([f"columns left out: {listing(fit._columns.left_out, 50)}"])
    return parts


def _title(fit: "Fit", k: int) -> list[str]:
    columns, statistics = fit._columns, fit._statistics
    title = f"Least squares fit of {columns.y[k]}: {statistics.n[k]:,} rows"
    if statistics.n_dropped[k]:
        title += f", {statistics.n_dropped[k]:,} more left out for missing values"
    if statistics.is_weighted[k]:
        title += f", weighted by {columns.weights}" if columns.weights else ", weighted"
    return [title + (f", ridge {fit._model.ridge:g}" if fit._model.ridge else "")]


def _terms(fit: "Fit", k: int) -> list[list[str]]:
    s = fit._statistics
    figures = {"estimate": (s.params[k], ".7g")}
    if not fit._model.ridge:
        lower, upper = s.conf_int(0.95)[k].T
        figures |= {
            "std. error": (s.stderr[k], ".4g"),
            "t": (s.tvalues[k], ".3g"),
            "p": (s.pvalues[k], ".2g"),
        }
        figures |= {"2.5%": (lower, ".5g"), "97.5%": (upper, ".5g")}
    rows = [["term", *figures]]
    for t, term in enumerate(fit.terms):
        cells = [format(values[t], style) for values, style in figures.values()]
        rows.append(
            [term, *(["aliased", *[""] * (len(cells) - 1)] if np.isnan(s.params[k, t]) else cells)]
        )
    return rows


def _quality(fit: "Fit", k: int) -> list[str]:
    s, model = fit._statistics, fit._model
    lines = [
        f"R²{'' if s.is_centred[k] else ' (uncentred)'} {s.r2[k]:.6g}, adjusted {s.adj_r2[k]:.6g}",
        f"mean squared error {s.mse[k]:.6g}, residual sd {s.sigma[k]:.6g} "
        f"on {s.df_resid[k]:,} degrees of freedom",
    ]
    if not model.ridge and s.df_model[k] > 0:
        test = f"F({s.df_model[k]}, {s.df_resid[k]}) {s.fvalue[k]:.5g}, p {s.f_pvalue[k]:.2g}"
        lines.append(f"{test}; AIC {s.aic[k]:.6g}, BIC {s.bic[k]:.6g}")
    if model.degree == len(fit._columns.x) == 1:
        unit = " per second" if fit._solution.moments.quantities[0] else ""
        intercept = s.params[k, 0] if model.intercept else 0
        lines.insert(0, f"slope {s.params[k, -1]:.7g}{unit}, intercept {intercept:.7g}")
    return lines


def _ranges(fit: "Fit", k: int) -> list[list[str]]:
    columns, sums = fit._columns, fit._solution.moments
    quantities = sums.quantities
    quantities[len(columns.x) :] = [quantities[len(columns.x) + k]]
    ranges = zip(
        (*columns.x, columns.y[k]), quantities, sums.least()[k], sums.greatest()[k], strict=True
    )
    return [["column", "least", "greatest"]] + [
        [name, _bound(least, quantity), _bound(greatest, quantity)]
        for name, quantity, least, greatest in ranges
    ]


def selection_parts(selection: "Selection") -> list[Part]:
    targets = selection.fit._columns.y
    shape = (len(targets), len(selection.degrees), len(selection.ridges))
    tables = {
        "training": selection.train_mse.reshape(shape),
        "validation": selection.validation_mse.reshape(shape),
    }
    labels = [
        f"{side} {'mse' if len(targets) == 1 else name}" for name in targets for side in tables
    ]
    rows = [["degree", "ridge", *labels, ""]]
    for d, degree in enumerate(selection.degrees):
        for r, ridge in enumerate(selection.ridges):
            errors = [
                f"{table[k, d, r]:.6g}" for k in range(len(targets)) for table in tables.values()
            ]
            is_chosen = (degree, ridge) == (selection.degree, selection.ridge)
            rows.append([str(degree), f"{ridge:g}", *errors, "chosen" if is_chosen else ""])
    title = [
        f"Degree {selection.degree}, ridge {selection.ridge:g}",
        f"Chosen by {selection.scheme}",
    ]
    return [title, rows, *fit_parts(selection.fit)]
