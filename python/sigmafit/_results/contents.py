"""Sums with their names: what `Moments` and `Fit` hold."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import DataError, Error, OptionError
from sigmafit._base.options import checked_degree
from sigmafit._core import Missing, Model
from sigmafit._data.faults import explained, warn_of_dropped
from sigmafit._model.columns import Columns, find_column, listing
from sigmafit._results.format import Saved

if TYPE_CHECKING:
    from sigmafit._data.rows import Rows


class Contents(NamedTuple):
    """Immutable, so that a `Moments` changes in one assignment or not at all."""

    sums: _core.Moments
    columns: Columns
    terms: _core.TermSums | None = None
    """Those of a formula, of which `sums` are then a part."""
    panel: _core.PanelSums | None = None
    """The same for a formula with a bar."""

    @classmethod
    def of_panel(cls, panel: _core.PanelSums, columns: Columns) -> "Contents":
        return cls(panel.moments, columns.as_summed(), None, panel)

    @classmethod
    def of_rows(
        cls, rows: Any, degree: int, missing: Missing, threads: int, progress: bool | None
    ) -> "Contents":
        if rows.columns.has_bar:
            check_degree_beside_formula(degree)
            return cls.of_panel(rows.panel_sums(missing, threads, progress), rows.columns)
        if rows.columns.formula is None or rows.columns.is_dense:
            degree = checked_degree(degree, len(rows.columns.x))
            return cls(rows.moments(degree, missing, threads, progress), rows.columns)
        check_degree_beside_formula(degree)
        terms = rows.term_sums(missing, threads, progress)
        return cls(terms.moments, rows.columns, terms)

    def check_usable(self, rows: "Rows") -> None:
        used, dropped = self.sums.rows(), self.sums.dropped()
        if not any(used.tolist()):
            raise rows.why_no_rows(int(dropped.max()))
        warn_of_dropped(used, dropped, self.columns)

    def plus(self, other: "Contents") -> "Contents":
        columns, formula = self.columns, self.columns.formula
        if bool(columns.yerr) != bool(other.columns.yerr):
            raise DataError("rows with yerr= add only to other rows with yerr=")
        if columns.where != other.columns.where:
            columns = columns._replace(where=None)
        if columns.yerr != other.columns.yerr:
            columns = columns._replace(yerr=True, weights=None)
        with explained(columns):
            if formula and other.columns.formula and (self.terms or self.panel or other.panel):
                columns = columns._replace(formula=formula.plus(other.columns.formula))
            if self.panel and other.panel:
                from sigmafit._results.panel_sums import added

                return Contents.of_panel(*added(self.panel, columns, other.panel, other.columns))
            if self.terms and other.terms:
                terms = self.terms.plus(other.terms)
                return Contents(terms.moments, columns, terms)
            if self.terms or other.terms or self.panel or other.panel:
                raise DataError(
                    "sums that were taken with a formula add only to others of the same formula"
                )
            return Contents(self.sums.plus(other._in_order_of(columns)), columns)

    def decayed(self, factor: float) -> "Contents":
        if self.panel:
            return Contents.of_panel(self.panel.decayed(factor), self.columns)
        terms = self.terms.decayed(factor) if self.terms else None
        return Contents(terms.moments if terms else self.sums.decayed(factor), self.columns, terms)

    def _in_order_of(self, wanted: Columns) -> _core.Moments:
        own = self.columns
        (own_x, own_y), (wanted_x, wanted_y) = own.comparable(), wanted.comparable()
        if own_y == wanted_y:
            if own_x == wanted_x and (own.x == wanted.x or len(set(own_x)) == len(own_x)):
                return self.sums
            if sorted(own_x) == sorted(wanted_x):
                return self.sums.select(
                    [find_column(name, own.x, "the Moments") for name in wanted.x]
                )
        raise DataError(
            f"Moments of different columns cannot be added: {listing(wanted.x + wanted.y)} "
            f"and {listing(own.x + own.y)}"
        )

    def with_levels(self, intercept: bool) -> "Contents":
        """A formula's levels and its intercept decide its columns."""
        from dataclasses import replace

        from sigmafit._model.design import ordered_levels

        formula = self.columns.formula
        assert formula
        levels = tuple(
            ordered_levels(_labels_of(self.terms, f), factor)
            for f, factor in enumerate(formula.factors)
        )
        formula = (
            formula if intercept or not formula.intercept else replace(formula, intercept=False)
        )
        return self._replace(columns=self.columns._replace(formula=formula, levels=levels))

    def solve(self, model: Model, threads: int) -> tuple[_core.Solution, Array, bool]:
        """A formula must have its levels, and says itself whether there is an intercept."""
        columns, formula = self.columns, self.columns.formula
        with explained(columns):
            if formula and self.terms:
                model = Model(
                    formula.plain_degree or 1 if formula.is_plain else 1,
                    formula.intercept,
                    model.ridge,
                )
                _ = columns.design  # which refuses a model without terms
                if not formula.is_plain:
                    return self._solve_design(model, threads)
            solved = _core.solve(self.sums, model, columns.single, threads)
        return self._without_absent_bases(*solved) if columns.levels else solved

    def core_design(self, sums: _core.TermSums) -> _core.Design:
        """For the sums of these rows, or of some that may lack levels."""
        design, orders = self.columns.design, []
        for f, levels in enumerate(self.columns.levels):
            places = {label: place for place, label in enumerate(levels)}
            own = [places.pop(label) for label in _labels_of(sums, f)]
            orders.append([*own, *places.values()])
        coded = [(part.variables, part.factors) for part in design.parts]
        return _core.Design(coded, orders, design.formula.intercept)

    @contextmanager
    def explaining_missing_products(self) -> Iterator[None]:
        """For work on a model that may be too much for the sums."""
        try:
            yield
        except ValueError as error:
            if isinstance(error, Error) or not self.columns.formula:
                raise
            raise OptionError(
                f"these sums lack products that {self.columns.formula.text} needs; take them with "
                "that formula"
            ) from None

    def _solve_design(self, model: Model, threads: int) -> tuple[_core.Solution, Array, bool]:
        assert self.terms
        with self.explaining_missing_products():
            solved = _core.solve_terms(
                self.terms,
                self.core_design(self.terms),
                model,
                self.columns.single,
                threads,
                _core.MANY_LEVELS,
            )
        return solved if len(self.columns.y) == 1 else self._without_absent_bases(*solved)

    def _without_absent_bases(
        self, solution: _core.Solution, params: Array, noteworthy: bool
    ) -> tuple[_core.Solution, Array, bool]:
        """A target without a factor's base level has no contrasts with it."""
        design, table = self.columns.design, np.atleast_2d(params).copy()
        for k, row in enumerate(table):
            for f, levels in enumerate(self.columns.levels):
                if self.terms:
                    lacks_base = not self.terms.levels_with_rows(k)[f][
                        _labels_of(self.terms, f).index(levels[0])
                    ]
                else:
                    shares = self.sums.mean()[k, design.contrasts_of(f)]
                    lacks_base = shares.sum() > 1 - 1e-13
                row[design.relative_to_base(f) if lacks_base else []] = np.nan
        table.flags.writeable = False
        return solution, table.reshape(params.shape), noteworthy

    def sections(self) -> dict[str, bytes]:
        return {
            "sums": self.sums.to_bytes(),
            "tallies": self.terms.tallies() if self.terms else b"",
            "absorbed": self.panel.to_bytes() if self.panel else b"",
        }

    @classmethod
    def restored(cls, saved: Saved) -> "Contents":
        sums = _core.Moments.from_bytes(saved.sections["sums"], bool(saved.rows["rounded"]))
        if saved.model["degree"] > sums.degree:
            raise ValueError("its degree is above that of its sums")
        columns = saved.columns_for(sums.predictors, sums.targets)
        if columns.formula and columns.has_bar:
            panel = _core.PanelSums(sums, saved.sections["absorbed"])
            widths = [list(map(len, own)) for own in (panel.codes, columns.formula.absorbed)]
            if columns != columns.as_summed() or widths[0] != widths[1]:
                raise ValueError("its sums do not match its formula")
            return cls.of_panel(panel, columns)
        if columns.formula is None or columns.is_dense:
            return cls(sums, columns)
        terms = _core.TermSums(sums, saved.sections.get("tallies", b""))
        if terms.factors != len(columns.formula.factors):
            raise ValueError("its tallies do not match its factors")
        return cls(sums, columns, terms)


def check_degree_beside_formula(degree: object) -> None:
    if degree != 1:
        raise OptionError(
            "degree= does not go with a formula, a factor or absorb=; write x^2 or poly(x, 3) in "
            "a formula"
        )


def _labels_of(sums: _core.TermSums | None, factor: int) -> list[str]:
    from sigmafit._data.keys import text_of

    assert sums
    return list(map(text_of, sums.labels(factor)))
