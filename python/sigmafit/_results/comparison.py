"""Several fits side by side."""

from collections.abc import Hashable
from itertools import pairwise
from typing import Any

import numpy as np

from sigmafit._base.arrays import Array, plain
from sigmafit._base.errors import OptionError
from sigmafit._report.tables import Reported, Section, p_value
from sigmafit._results.fit import Fit
from sigmafit._results.statistics import f_test

_MOST_TERMS = 60


class Comparison(Reported):
    """`f`, `df` and `p` test each fit against the one before it. They are NaN unless one of the two
    has all the terms of the other, and both are of the same rows."""

    __module__ = "sigmafit"

    def __init__(self, fits: tuple[Fit, ...]) -> None:
        self.fits = fits
        tests = [(np.nan, np.nan, np.nan, ""), *(_f_test(a, b) for a, b in pairwise(fits))]
        self.f, self.df, self.p = np.array([test[:3] for test in tests], float).T
        self._reasons = [test[3] for test in tests]

    def to_dict(self) -> dict[str, Any]:
        """As plain values, ready for JSON."""
        tests = {name: plain(getattr(self, name)) for name in ("f", "df", "p")}
        return {"fits": [fit.to_dict() for fit in self.fits], **tests}

    def _sections(self) -> list[Section]:
        fits = self.fits
        places = [{term: t for t, term in enumerate(fit.terms)} for fit in fits]
        terms = list(dict.fromkeys(term for own in places for term in own))
        rows = [["", *(f"({i}) {fit.y_names[0]}" for i, fit in enumerate(fits, 1))]]
        for term in terms[:_MOST_TERMS]:
            cells = [_estimate(fit, own.get(term)) for fit, own in zip(fits, places, strict=True)]
            rows += [[term, *(cell[0] for cell in cells)], ["", *(cell[1] for cell in cells)]]
        more = len(terms) - _MOST_TERMS
        rows += [[f"... {more:,} more", *[""] * len(fits)]] * (more > 0)
        rows.append(["errors", *(fit.vcov for fit in fits)])
        if any(fit.cluster_names for fit in fits):
            rows.append(["clustered by", *(", ".join(fit.cluster_names) for fit in fits)])
        for name in dict.fromkeys(name for fit in fits for name in fit.absorbed):
            rows.append([f"effects of {name}", *("yes" * (name in fit.absorbed) for fit in fits)])
        for label, name, style in _FIGURES:
            rows.append(
                [label, *(format(getattr(fit._statistics, name)[0], style) for fit in fits)]
            )
        notes = [
            f"({i}) against ({i + 1}): " + (reason or f"F {f:.5g} on {df:.0f} df, p {p_value(p)}")
            for i, (f, df, p, reason) in enumerate(
                zip(self.f, self.df, self.p, self._reasons, strict=True)
            )
            if i
        ]
        return [rows, notes]

    __repr__ = Reported.summary


_FIGURES = (
    ("rows", "n", ","),
    ("R²", "r2", ".4f"),
    ("adjusted R²", "adj_r2", ".4f"),
    ("AIC", "aic", ".2f"),
    ("BIC", "bic", ".2f"),
)


def _estimate(fit: Fit, term: int | None) -> tuple[str, str]:
    if term is None or fit._statistics.is_left_out[term]:
        return "", ""
    value, error = fit._statistics.params[0, term], fit._statistics.stderr[0, term]
    return (
        ("aliased", "")
        if np.isnan(value)
        else (f"{value:.5g}", f"({error:.3g})" * bool(error >= 0))
    )


def _marks(fit: Fit) -> Array:
    """For each variable and then the target, figures that other rows would hardly share."""
    sums = fit._solution.moments
    spread = np.where(sums.spread()[0] > 0, sums.spread()[0], 1)
    ends = [(end[0] - sums.mean()[0]) / spread for end in (sums.least(), sums.greatest())]
    with_target = np.nan_to_num(sums.correlation()[0, -1])
    return np.column_stack(
        [sums.least()[0], sums.greatest()[0], np.log(spread), with_target, *ends]
    )


def _are_alike(one: Array, others: Array) -> Array:
    found: Array = (one[:2] == others[..., :2]).all(-1) & (abs(one - others)[..., 2:] < 1e-8).all(
        -1
    )
    return found


def _terms_of(fit: Fit, variables: list[int]) -> list[Hashable]:
    """Each as its variables, by the given numbers, and its levels."""
    columns = fit._columns
    if not columns.formula or columns.is_dense:
        return [
            (tuple(sorted(variables[v] for v in m)), frozenset()) for m in fit._solution.monomials()
        ]
    design, factors = columns.design, columns.formula.factors
    terms: list[Hashable] = [((), frozenset())] * fit.has_intercept
    for part in design.parts:
        monomial = tuple(sorted(variables[v] for v in part.variables))
        for cell in design.cells_of(part):
            pairs = zip(part.factors, cell, strict=True)
            terms.append(
                (
                    monomial,
                    frozenset(
                        (factors[f].subject, design.levels[f][level]) for (f, _), level in pairs
                    ),
                )
            )
    return terms


def _f_test(one: Fit, other: Fit) -> tuple[float, float, float, str]:
    small, large = sorted((one, other), key=lambda fit: int(fit._statistics.rank[0]))
    a, b, marks, others = small._statistics, large._statistics, _marks(small), _marks(large)
    are_weighted_alike = np.isclose(a._log_weights[0], b._log_weights[0], 1e-9)
    reason = ""
    if small.endogenous or large.endogenous:
        reason = "a fit has instruments"
    elif {*small.absorbed} != {*large.absorbed}:
        reason = "they absorb different factors"
    elif a.n[0] != b.n[0] or not _are_alike(marks[-1], others[-1]) or not are_weighted_alike:
        reason = "their rows, weights or targets differ"
    elif small.ridge or large.ridge:
        reason = "a fit has a ridge"
    elif small.chosen_by or large.chosen_by:
        reason = "a search chose a fit's terms"
    else:
        # Variables are known by their values, since those of arrays have no names of their own.
        firsts = [int(np.argmax(_are_alike(mark, others))) for mark in others]
        own = [
            firsts[int(np.argmax(same))] if (same := _are_alike(mark, others[:-1])).any() else -1
            for mark in marks[:-1]
        ]
        few, many = _terms_of(small, own), _terms_of(large, firsts)
        missing = {*few} - {*many} - ({((), frozenset())} if b.is_centred[0] else set())
        if missing or a.rank[0] == b.rank[0]:
            reason = "neither adds to the other's terms"
    if reason:
        return np.nan, np.nan, np.nan, "no test, since " + reason
    df = int(b.rank[0] - a.rank[0])
    known = set(few)
    added = np.flatnonzero([term not in known for term in many] & ~np.isnan(b.params[0]))
    if len(added) == df:
        f = float(np.mean(b.wald_scores(0, added) ** 2))
    elif b.robust:
        return np.nan, np.nan, np.nan, "no test, since their terms are coded differently"
    else:
        f = float((a.rss[0] - b.rss[0]) / df / (1 if b.has_yerr else b.sigma[0] ** 2))
    return f, df, float(f_test(f, df, b.df_inference[0])), ""


def compare(*fits: Fit) -> Comparison:
    """Fits side by side, with an F test between neighbours that are nested and of the same rows.

    The test is under the covariance of the larger one.
    """
    fits = tuple(fits[0]) if len(fits) == 1 and isinstance(fits[0], list | tuple) else fits
    if not fits or not all(isinstance(fit, Fit) and len(fit.y_names) == 1 for fit in fits):
        raise OptionError("compare takes fits that each have one target")
    return Comparison(fits)
