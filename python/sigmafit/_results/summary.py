"""What the summary of a fit says."""

from typing import NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._core import Quantity
from sigmafit._model.columns import Columns, listing
from sigmafit._report.tables import Section
from sigmafit._results.statistics import Statistics


class FitSummary(NamedTuple):
    columns: Columns
    terms: tuple[str, ...]
    solution: _core.Solution
    statistics: Statistics

    def sections(self) -> list[Section]:
        sections: list[Section] = []
        for k in range(len(self.columns.y)):
            sections.append(self._title(k))
            if self.statistics.n[k]:
                sections += [self._terms(k), self._quality(k), self._ranges(k)]
        if self.columns.left_out:
            sections.append([f"columns left out: {listing(self.columns.left_out, 50)}"])
        return sections

    def _title(self, k: int) -> list[str]:
        columns, statistics, ridge = self.columns, self.statistics, self.solution.model.ridge
        title = f"Least squares fit of {columns.y[k]}: {statistics.n[k]:,} rows"
        if statistics.n_dropped[k]:
            title += f", {statistics.n_dropped[k]:,} more left out for missing values"
        if statistics.is_weighted[k]:
            title += f", weighted by {columns.weights}" if columns.weights else ", weighted"
        return [title + (f", ridge {ridge:g}" if ridge else "")]

    def _terms(self, k: int) -> list[list[str]]:
        s = self.statistics
        figures = {"estimate": (s.params[k], ".7g")}
        if not self.solution.model.ridge:
            lower, upper = s.conf_int(0.95)[k].T
            figures |= {
                "std. error": (s.stderr[k], ".4g"),
                "t": (s.tvalues[k], ".3g"),
                "p": (s.pvalues[k], ".2g"),
            }
            figures |= {"2.5%": (lower, ".5g"), "97.5%": (upper, ".5g")}
        rows = [["term", *figures]]
        for t, term in enumerate(self.terms):
            cells = [format(values[t], style) for values, style in figures.values()]
            rows.append(
                [
                    term,
                    *(["aliased", *[""] * (len(cells) - 1)] if np.isnan(s.params[k, t]) else cells),
                ]
            )
        return rows

    def _quality(self, k: int) -> list[str]:
        s, model = self.statistics, self.solution.model
        lines = [
            f"R²{'' if s.is_centred[k] else ' (uncentred)'} {s.r2[k]:.6g}, adjusted "
            f"{s.adj_r2[k]:.6g}",
            f"mean squared error {s.mse[k]:.6g}, residual sd {s.sigma[k]:.6g} "
            f"on {s.df_resid[k]:,} degrees of freedom",
        ]
        if not model.ridge and s.df_model[k] > 0:
            test = f"F({s.df_model[k]}, {s.df_resid[k]}) {s.fvalue[k]:.5g}, p {s.f_pvalue[k]:.2g}"
            lines.append(f"{test}; AIC {s.aic[k]:.6g}, BIC {s.bic[k]:.6g}")
        if model.degree == len(self.columns.x) == 1:
            unit = "" if self.solution.moments.quantities[0] == Quantity.NUMBER else " per second"
            intercept = s.params[k, 0] if model.intercept else 0
            lines.insert(0, f"slope {s.params[k, -1]:.7g}{unit}, intercept {intercept:.7g}")
        return lines

    def _ranges(self, k: int) -> list[list[str]]:
        columns, sums = self.columns, self.solution.moments
        quantities = sums.quantities
        quantities[len(columns.x) :] = [quantities[len(columns.x) + k]]
        ranges = zip(
            (*columns.x, columns.y[k]), quantities, sums.least()[k], sums.greatest()[k], strict=True
        )
        return [["column", "least", "greatest"]] + [
            [name, _bound(least, quantity), _bound(greatest, quantity)]
            for name, quantity, least, greatest in ranges
        ]


def _bound(value: float, quantity: Quantity) -> str:
    if quantity == Quantity.TIME_STAMP and abs(value) < 9e12:
        return str(np.datetime_as_string(np.datetime64(round(value * 1e6), "us"), unit="auto"))
    return f"{value:.10g}" + ("" if quantity == Quantity.NUMBER else " s")
