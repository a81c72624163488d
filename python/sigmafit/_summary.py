"""A fit as a table of text."""

from typing import TYPE_CHECKING

import numpy as np

from sigmafit._columns import TIME_STAMP, listing

if TYPE_CHECKING:
    from sigmafit._fit import Fit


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


def _bound(value: float, quantity: int) -> str:
    if quantity == TIME_STAMP and abs(value) < 9e12:
        return str(np.datetime_as_string(np.datetime64(round(value * 1e6), "us"), unit="auto"))
    return f"{value:.10g}" + (" s" if quantity else "")


def summarize(fit: "Fit") -> str:
    sections = [_section(fit, k) for k in range(len(fit._columns.y))]
    if fit._columns.left_out:
        sections.append(f"columns left out: {listing(fit._columns.left_out, 50)}")
    return "\n\n".join(sections)


def _section(fit: "Fit", k: int) -> str:
    columns, solution, statistics = fit._columns, fit._solution, fit._statistics
    title = f"Least squares fit of {printable(columns.y[k])}: {statistics.n[k]:,} rows"
    if statistics.n_dropped[k]:
        title += f", {statistics.n_dropped[k]:,} more left out for missing values"
    if columns.weights:
        title += f", weighted by {printable(columns.weights)}"
    if solution.ridge:
        title += f", ridge {solution.ridge:g}"
    terms = [["term", "estimate", "std. error"]]
    for term, param, error in zip(
        fit.terms, np.atleast_2d(fit.params)[k], statistics.stderr[k], strict=True
    ):
        terms.append(
            [term, "aliased", ""] if np.isnan(param) else [term, f"{param:.7g}", f"{error:.4g}"]
        )
    label = "R²" if solution.intercept else "R² (uncentred)"
    quality = (
        f"{label} {statistics.r2[k]:.6g}, adjusted {statistics.adj_r2[k]:.6g}\n"
        f"mean squared error {statistics.mse[k]:.6g}, residual sd {statistics.sigma[k]:.6g} "
        f"on {statistics.df_resid[k]:,} degrees of freedom"
    )
    if solution.degree == len(columns.x) == 1:
        slope, intercept = np.atleast_2d(fit.coef)[k, 0], np.atleast_1d(fit.intercept)[k]
        unit = " per second" if solution.moments.quantities[0] else ""
        quality = f"slope {slope:.7g}{unit}, intercept {intercept:.7g}\n{quality}"
    sums = solution.moments
    quantities = sums.quantities
    quantities[len(columns.x) :] = [quantities[len(columns.x) + k]]
    ranges = [["column", "least", "greatest"]] + [
        [name, _bound(least, quantity), _bound(greatest, quantity)]
        for name, quantity, least, greatest in zip(
            (*columns.x, columns.y[k]), quantities, sums.least()[k], sums.greatest()[k], strict=True
        )
    ]
    return "\n\n".join([title, text_table(terms), quality, text_table(ranges)])
