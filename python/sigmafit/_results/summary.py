"""What the summary of a fit says."""

from typing import Any, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._core import Quantity
from sigmafit._model.columns import Columns, listing
from sigmafit._model.syntax import name_of_term
from sigmafit._report.tables import Section, p_value
from sigmafit._results.covariance import FitStatistics

_MOST_TERMS, _LEVELS_SHOWN = 40, 5
_MOST_SCREENED, _HIGH_VIF = 500, 100
_WEAK_F = 10  # Staiger and Stock's rule


class FitSummary(NamedTuple):
    columns: Columns
    terms: tuple[str, ...]
    solution: _core.Solution
    statistics: FitStatistics
    n_filtered: int
    choice: Any

    def sections(self) -> list[Section]:
        sections: list[Section] = []
        for k in range(len(self.columns.y)):
            sections.append(self._title(k))
            if self.statistics.n[k]:
                notes = self._quality(k) + self._stages(k) + self._collinear(k) + self._caution(k)
                sections += [self._terms(k)] * bool(self.terms)
                sections += [notes, self._ranges(k), self._knots()]
        if self.columns.left_out:
            sections.append([f"columns left out: {listing(self.columns.left_out, 50)}"])
        return sections

    def _title(self, k: int) -> list[str]:
        columns, statistics, ridge = self.columns, self.statistics, self.solution.model.ridge
        method = "Two-stage least" if statistics.first_stage else "Least"
        title = f"{method} squares fit of {columns.y[k]}: {statistics.n[k]:,} rows"
        if statistics.n_dropped[k]:
            title += f", {statistics.n_dropped[k]:,} more left out for missing values"
        if self.n_filtered:
            title += f", {self.n_filtered:,} more rejected by {columns.where or 'where='}"
        if statistics.is_weighted[k] and not columns.yerr:
            title += f", weighted by {columns.weights}" if columns.weights else ", weighted"
        errors = errors_in_words(statistics, columns, k)
        is_special = (statistics.robust or columns.yerr) and not ridge
        return [
            title + (f", ridge {ridge:g}" if ridge else ""),
            *self._absorbed(k),
            *([self.choice.in_words()] if self.choice else []),
            *[f"with {errors}"] * bool(is_special),
        ]

    @property
    def _absorbed_names(self) -> tuple[str, ...]:
        return self.columns.formula.absorbed_names if self.columns.formula else ()

    def _absorbed(self, k: int) -> list[str]:
        if not self._absorbed_names:
            return []
        s: Any = self.statistics
        factors = zip(self._absorbed_names, s.levels[k], strict=True)
        line = "absorbing " + ", ".join(f"{name} ({count:,} levels)" for name, count in factors)
        count = int(s.n_singletons[k])
        idle = [self._absorbed_names[f] for f in s.redundant(k)]
        note = f"{listing(idle)} only groups another factor's levels, and lowers df_resid"
        return [
            line + f"; {count:,} singleton{'s' * (count > 1)} left out" * (count > 0),
            *[note] * bool(idle),
        ]

    def _stages(self, k: int) -> list[str]:
        s: Any = self.statistics
        if not (s.first_stage and self.columns.formula):
            return []
        names = [self.terms[t] for own in self.columns.design.endogenous for t in own]
        instruments = map(name_of_term, self.columns.formula.instruments)
        lines = [f"instruments: {listing(list(instruments))}"]
        strengths = [
            (f"first-stage F of {name}", f)
            for name, f in zip(names, s.first_stage_f[k], strict=True)
        ]
        strengths = strengths[:_MOST_TERMS] + [("Cragg-Donald F", s.cragg_donald[k])] * (
            len(names) > 1
        )
        weak = (
            f", below {_WEAK_F}: the instruments are weak, so the estimates and errors may mislead"
        )
        singular = "is undefined, as it is with no more clusters than instruments"
        lines += [
            f"{label} {singular if np.isnan(f) else format(f, '.5g')}" + weak * bool(f < _WEAK_F)
            for label, f in strengths
        ]
        if spare := s.spare_instruments[k]:
            lines.append(f"Sargan chi²({spare}) {s.sargan[k]:.5g}, p {p_value(s.sargan_pvalue[k])}")
        return lines

    def _terms(self, k: int) -> list[list[str]]:
        s = self.statistics
        figures = {"estimate": (s.params[k], ".7g")}
        if not s.is_penalized:
            lower, upper = s.conf_int(0.95)[k].T
            figures |= {
                "std. error": (s.stderr[k], ".4g"),
                "z" if s.has_yerr else "t": (s.tvalues[k], ".3g"),
                "p": (s.pvalues[k], ".2g"),
            }
            figures |= {"2.5%": (lower, ".5g"), "97.5%": (upper, ".5g")}
        rows = [["term", *figures]]
        hidden = self._hidden()
        for t, term in enumerate(self.terms):
            if s.is_left_out[t]:
                continue
            if t in hidden:
                rows += [[f"... {hidden[t]:,} more; see to_frame()", *[""] * len(figures)]] * (
                    hidden[t] > 0
                )
                continue
            cells = [
                p_value(values[t]) if name == "p" else format(values[t], style)
                for name, (values, style) in figures.items()
            ]
            rows.append(
                [
                    term,
                    *(["aliased", *[""] * (len(cells) - 1)] if np.isnan(s.params[k, t]) else cells),
                ]
            )
        return rows

    def _hidden(self) -> dict[int, int]:
        """The places of levels that are too many to read, the first of each run with its length."""
        hidden: dict[int, int] = {}
        if self.columns.formula and len(self.terms) > _MOST_TERMS and not self.choice:
            for _, stretch in self.columns.design.stretches():
                rest = range(stretch.start + _LEVELS_SHOWN, stretch.stop)
                hidden |= (
                    dict.fromkeys(rest, 0) | {rest.start: len(rest)}
                    if len(rest) > _LEVELS_SHOWN
                    else {}
                )
        return hidden

    def _collinear(self, k: int) -> list[str]:
        """The powers of one predictor nearly always are, and nobody reads them one by one."""
        is_curve = len(self.columns.x) < 2 and not self.columns.levels
        if is_curve or len(self.terms) > _MOST_SCREENED or self.statistics.is_penalized:
            return []
        names = [
            t for t, vif in zip(self.terms, self.statistics.vif[k], strict=True) if vif > _HIGH_VIF
        ]
        line = f"nearly collinear, with variance inflation above {_HIGH_VIF}: {listing(names, 8)}"
        return [line] * bool(names)

    def _knots(self) -> list[str]:
        splines = self.columns.formula.knots if self.columns.formula else {}
        return [
            f"knots of {text}: {', '.join(f'{x:.7g}' for x in knots)}"
            for text, knots in splines.items()
        ]

    def _caution(self, k: int) -> list[str]:
        """Whether rounding the estimates to the digits shown would visibly move the curve."""
        columns, sums, s = self.columns, self.solution.moments, self.statistics
        if self._absorbed_names:
            return []
        if columns.formula and not columns.is_dense:
            parts = columns.design.stretches()
            monomials = [()] * columns.formula.intercept + [
                p.variables for p, at in parts for _ in range(at.start, at.stop)
            ]
        else:
            monomials = list(map(tuple, self.solution.monomials()))
        with np.errstate(all="ignore"):
            sizes = np.maximum(np.abs(sums.least()[k]), np.abs(sums.greatest()[k]))
            rounded = np.array([float(f"{value:.7g}") for value in s.params[k]])
            reach = np.array([np.prod(sizes[list(monomial)]) for monomial in monomials])
            error = np.nanmax(np.abs(rounded - s.params[k]) * reach, initial=0)
            is_visible = error > max(
                0.01 * sums.spread()[k, -1], 1e-6 * sizes[-1] * (sums.spread()[k, -1] == 0)
            )
        return [
            "The terms cancel, so these rounded estimates do not reproduce the fit; use predict."
        ] * bool(is_visible)

    def _quantities(self, k: int) -> list[Quantity]:
        columns, quantities = self.columns, self.solution.moments.quantities
        if columns.formula:
            return [
                columns.formula.quantities.get(name, Quantity.NUMBER)
                for name in (*columns.x, columns.y[k])
            ]
        return [*quantities[: len(columns.x)], quantities[len(columns.x) + k]]

    def _quality(self, k: int) -> list[str]:
        s, model = self.statistics, self.solution.model
        lines = [
            f"R²{'' if s.is_centred[k] else ' (uncentred)'} {s.r2[k]:.6g}, adjusted "
            f"{s.adj_r2[k]:.6g}"
            + (f", within {s.within_r2[k]:.6g}" if self._absorbed_names else ""),  # type: ignore[attr-defined]
            f"mean squared error {s.mse[k]:.6g}, residual sd {s.sigma[k]:.6g} "
            f"on {s.df_resid[k]:,} degrees of freedom",
        ]
        if not s.is_penalized and s.df_model[k] > 0:
            test = f"F({s.df_model[k]}, {s.df_inference[k]}) {s.fvalue[k]:.5g}"
            criteria = f"AIC {s.aic[k]:.2f}, BIC {s.bic[k]:.2f}"
            lines.append(f"{test}, p {p_value(s.f_pvalue[k])}; {criteria}")
        if s.has_yerr and not s.is_penalized:
            lines.append(
                f"chi² {s.chi2[k]:.6g} on {s.df_resid[k]:,} degrees of freedom, "
                f"p {p_value(s.chi2_pvalue[k])}"
            )
        if (
            model.degree == len(self.columns.x) == 1 == len(self.terms) - model.intercept
            and self.terms[-1] == self.columns.x[0]
            and not self._absorbed_names
        ):
            unit = "" if self._quantities(k)[0] == Quantity.NUMBER else " per second"
            intercept = s.params[k, 0] if model.intercept else 0
            lines.insert(0, f"slope {s.params[k, -1]:.7g}{unit}, intercept {intercept:.7g}")
        return lines

    def _ranges(self, k: int) -> list[list[str]]:
        columns, sums = self.columns, self.solution.moments
        quantities = self._quantities(k)
        variables = (
            {*columns.y, *(v.name for v in columns.formula.variable_places)}
            if columns.formula
            else ()
        )
        left_out = (
            set()
            if self.solution.model.degree > 1
            else {*np.compress(self.statistics.is_left_out, self.terms)}
        )
        ranges = zip(
            (*columns.x, columns.y[k]), quantities, sums.least()[k], sums.greatest()[k], strict=True
        )
        return [["column", "least", "greatest"]] + [
            [name, _bound(least, quantity), _bound(greatest, quantity)]
            for name, quantity, least, greatest in ranges
            if name not in left_out
            if not (columns.formula and name.rpartition("[")[0] in columns.formula.knots)
            and not (columns.has_bar and "[" in name and name not in variables)
        ]


def errors_in_words(s: FitStatistics, columns: Columns, k: int) -> str:
    robust = s.robust
    if not robust:
        source = (
            f" in {columns.weights}"
            if columns.weights
            else f" of {columns.yerr:g}" * (columns.yerr is not True)
        )
        return f"errors from the known yerr{source}" if s.has_yerr else "classical errors"
    if robust.kind == "HAC":
        return f"Newey-West (HAC) errors with {robust.lags[k]:,} lags"
    if robust.kind != "cluster":
        return f"robust ({robust.kind}) errors"
    names = robust.names or ["label"] * 2
    keys = (
        f"{name} ({count:,} clusters)"
        for name, count in zip(names, robust.clusters[k], strict=False)
    )
    return "errors clustered by " + " and ".join(keys)


def _bound(value: float, quantity: Quantity) -> str:
    if quantity == Quantity.TIME_STAMP and abs(value) < 9e12:
        return str(np.datetime_as_string(np.datetime64(round(value * 1e6), "us"), unit="auto"))
    return f"{value:.10g}" + ("" if quantity == Quantity.NUMBER else " s")
