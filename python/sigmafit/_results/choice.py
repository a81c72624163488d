"""A fit whose terms or coefficients a search has chosen, and the columns that it searched."""

from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import OptionError
from sigmafit._core import Model, Quantity, TermSums
from sigmafit._data.faults import explained
from sigmafit._results.contents import Contents
from sigmafit._results.header import checked


class Choice(NamedTuple):
    slopes: Array
    """A subset is fitted again, on the columns where these are not 0."""
    alpha: float | None = None
    """None for a subset."""
    l1_ratio: float = 1.0

    @property
    def kind(self) -> str:
        return "subset" if self.alpha is None else "lasso"

    def in_words(self) -> str:
        kept = f"{np.count_nonzero(self.slopes):,} of {len(self.slopes):,} terms"
        if self.alpha is None:
            return f"on {kept} that a search chose; the errors and p values ignore that search"
        method = (
            "the lasso" if self.l1_ratio == 1 else f"the elastic net (l1_ratio {self.l1_ratio:g})"
        )
        return f"by {method} with alpha {self.alpha:.6g}, which keeps {kept}"

    def fields(self) -> dict[str, Any]:
        return {"alpha": self.alpha, "l1_ratio": self.l1_ratio}

    def section(self) -> bytes:
        return self.slopes.astype("<f8").tobytes()

    @classmethod
    def restored(cls, fields: dict[str, Any], section: bytes) -> "Choice":
        alpha = None if fields["alpha"] is None else checked(fields["alpha"], float)
        return cls(np.frombuffer(section, "<f8"), alpha, checked(fields["l1_ratio"], float))

    def solve(self, contents: Contents, model: Model) -> tuple[_core.Solution, Array, bool]:
        """A formula must have its levels."""
        sums, columns = contents.terms or TermSums(contents.sums, b""), contents.columns
        if contents.terms and columns.formula:
            model = Model(1, columns.formula.intercept, 0)
        with explained(columns), contents.explaining_missing_products():
            design = _design_for(contents, sums, model)
            return _core.solve_chosen(
                sums, design, model, self.slopes.tolist(), self.alpha is None, columns.single
            )


def _design_for(contents: Contents, sums: TermSums, model: Model) -> _core.Design | None:
    """None if the sums are those of the columns already."""
    formula, moments = contents.columns.formula, sums.moments
    if contents.terms and formula:
        is_linear = formula.is_plain and formula.plain_degree == 1
        return None if is_linear else contents.core_design(sums)
    if model.degree == moments.degree == 1:
        return None
    if model.degree > 1 and {*moments.quantities[:-1]} - {Quantity.NUMBER}:
        raise OptionError(
            "to choose among the powers of a time, write a formula with days(t) or years(t)"
        )
    terms = (
        combinations_with_replacement(range(moments.predictors), power)
        for power in range(1, model.degree + 1)
    )
    return _core.Design([(term, []) for own in terms for term in own], [], model.intercept)


def as_columns(contents: Contents, sums: _core.Moments | TermSums, model: Model) -> _core.Moments:
    """Some rows of the contents, as linear moments of the model's columns."""
    if isinstance(sums, _core.Moments):
        if contents.terms and sums.degree == 1:
            return sums
        sums = TermSums(sums, b"")
    with contents.explaining_missing_products():
        design = _design_for(contents, sums, model)
        return _core.columns_of(sums, design) if design else sums.moments
