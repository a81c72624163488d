"""Tests of hypotheses under a fit's own covariance."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sigmafit._base.arrays import Array, plain
from sigmafit._base.errors import OptionError
from sigmafit._core import Model
from sigmafit._model.columns import listing
from sigmafit._model.hypotheses import Hypothesis, WholeTerm, parse_hypothesis, whole_terms
from sigmafit._report.tables import Reported, Section, p_value
from sigmafit._results.statistics import f_test

if TYPE_CHECKING:
    from sigmafit._results.fit import Fit


class Wald(NamedTuple):
    """Wald's F statistic, the number of restrictions, and the p value."""

    f: Any
    df: Any
    p: Any


@dataclass(frozen=True, repr=False, eq=False)
class Anova(Reported):
    """Each term, given all others that do not contain it. Several targets add a leading axis."""

    terms: Array
    df: Array
    sum_sq: Array
    f: Array
    p: Array
    _titles: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """As plain values, ready for JSON."""
        numbers = {name: plain(getattr(self, name)) for name in ("df", "sum_sq", "f", "p")}
        return {"terms": self.terms.tolist(), **numbers}

    def _sections(self) -> list[Section]:
        sections: list[Section] = []
        columns = map(np.atleast_2d, (self.df, self.sum_sq, self.f, self.p))
        for title, *own in zip(self._titles, *columns, strict=True):
            rows = [
                [term, f"{df:,}", f"{squares:.7g}", f"{f:.5g}", p_value(p)]
                for term, df, squares, f, p in zip(self.terms, *own, strict=True)
            ]
            sections += [[title], [["term", "df", "sum of squares", "F", "p"], *rows]]
        return sections

    __repr__ = Reported.summary


def _wholes(fit: "Fit") -> dict[str, WholeTerm]:
    return whole_terms(fit._columns, [] if fit._columns.formula else fit._solution.monomials())


def _independent(rows: Array, values: Array) -> tuple[Array, Array]:
    """Without the restrictions that the others imply."""
    from scipy.linalg import qr

    def pivots(matrix: Array) -> Array:
        sizes = np.abs(matrix).max(axis=0)
        matrix = matrix / np.where(sizes > 0, sizes, 1)
        triangle, order = qr(matrix.T, mode="r", pivoting=True)
        found: Array = order[: np.count_nonzero(np.abs(triangle.diagonal()) > 1e-10)]
        return found

    kept = np.sort(pivots(rows)) if rows.size else np.zeros(0, int)
    if len(pivots(np.column_stack([rows, values]))) > len(kept):
        raise OptionError("the hypothesis contradicts itself")
    if not len(kept):
        raise OptionError("the hypothesis says nothing about any term")
    return rows[kept], values[kept]


def _tested(fit: "Fit", k: int, hypothesis: Hypothesis) -> tuple[float, int]:
    s, (rows, values, optional) = fit._statistics, hypothesis
    is_aliased = (np.isnan(s.params[k]) | s.is_left_out) & rows.any(axis=0) & (s.n[k] > 0)
    is_spared = rows[:, is_aliased].any(axis=1)
    if is_aliased.any() and (is_spared.all() or not {*np.flatnonzero(is_aliased)} <= optional):
        names = [term for term, flag in zip(fit.terms, is_aliased, strict=True) if flag]
        raise OptionError(
            f"the hypothesis involves {listing(names)}, which is "
            f"{'left out' if fit.chosen_by else 'aliased'}"
        )
    terms = np.flatnonzero(rows[~is_spared].any(axis=0))
    rows, values = _independent(rows[~is_spared][:, terms], values[~is_spared])
    if not s.n[k] or s.is_penalized:
        return np.nan, len(rows)
    return float(np.mean(s.wald_scores(k, terms, rows, values) ** 2)), len(rows)


def test_of(fit: "Fit", text: object) -> Wald:
    hypothesis = parse_hypothesis(text, fit.terms, _wholes(fit))
    found = (_tested(fit, k, hypothesis) for k in range(len(fit.y_names)))
    f, df = map(np.array, zip(*found, strict=True))
    return Wald(*map(fit._shaped, (f, df, f_test(f, df, fit._statistics.df_inference))))


def _refitted(fit: "Fit", k: int, dropped: list[WholeTerm]) -> tuple[float, int]:
    """The `rss` and the rank without some terms. Terms that were aliased may then come in."""
    contents, formula = fit._contents, fit._columns.formula
    gone, columns = {term.parts for term in dropped}, contents.columns
    model = fit._model
    if contents.panel:  # the columns that the solver saw
        contents, columns = type(contents)(fit._solution.moments, fit._columns), fit._columns
        model = Model(1, model.intercept or bool(fit.absorbed), 0)
    if formula and contents.terms:
        kept = tuple(term for term in formula.terms if frozenset(term) not in gone)
        columns, is_empty = columns._replace(formula=replace(formula, terms=kept)), not kept
        contents = contents._replace(columns=columns)
    elif fit._model.degree == 1:
        places = {t - fit.has_intercept for term in dropped for t in term.columns}
        chosen = [v for v in range(len(columns.x)) if v not in places]
        columns = columns._replace(x=tuple(columns.x[v] for v in chosen), formula=None, levels=())
        contents, is_empty = type(contents)(contents.sums.select(chosen), columns), not chosen
    else:
        return np.nan, 0
    if is_empty and not model.intercept:
        return np.nan, 0
    s = type(fit)._of(contents, model)._statistics
    return float(s.rss[k]), int(s.rank[k])


def _type_two(
    fit: "Fit", k: int, own: WholeTerm, wholes: list[WholeTerm]
) -> tuple[int, float, float]:
    """The degrees of freedom, the sum of squares and F."""
    s, above = fit._statistics, [term for term in wholes if term.parts > own.parts]
    is_aliased = np.isnan(s.params[k])
    named = [t for term in (*above, own) for t in term.columns]
    is_entangled = not fit.chosen_by and np.delete(is_aliased, named)[min(named, default=0) :].any()
    is_aliased |= s.is_left_out
    df = int(np.count_nonzero(~is_aliased[own.columns]))
    if not s.n[k] or s.is_penalized:
        return df, np.nan, np.nan
    identified = df
    if is_entangled:
        (larger, rank), (smaller, less) = (
            _refitted(fit, k, gone) for gone in (above, [*above, own])
        )
        df, squares = (rank - less, smaller - larger) if np.isfinite(smaller) else (df, np.nan)
        if s.robust and df != identified:
            return df, np.nan, np.nan
    if df and (s.robust or not is_entangled):
        terms = np.array([t for t in named if not is_aliased[t]])
        if s.robust:
            return df, np.nan, float(np.mean(s.wald_scores(k, terms)[-df:] ** 2))
        squares = s.in_target_squares(k, np.sum(s.restricted(k, terms)[1][-df:] ** 2))
    if not df:
        return 0, np.nan if s.robust else 0.0, np.nan
    variance = 1 if s.has_yerr else s.sigma[k] ** 2
    return df, squares, float(squares / df / variance) if variance > 0 else np.nan


def anova_of(fit: "Fit") -> Anova:
    wholes, s = _wholes(fit), fit._statistics
    terms = list(wholes.values())
    found = [[_type_two(fit, k, term, terms) for term in terms] for k in range(len(fit.y_names))]
    df, squares, f = np.moveaxis(np.reshape(found, (len(found), len(terms), 3)), -1, 0)
    p = f_test(f, df, s.df_inference[:, None])
    titles = tuple(
        f"Type II tests for {name}, with {fit._errors_in_words(k)}"
        for k, name in enumerate(fit.y_names)
    )
    numbers = (part[0] if fit._columns.single else part for part in (df.astype(int), squares, f, p))
    return Anova(np.array(list(wholes), object), *numbers, titles)  # type: ignore[call-arg]
