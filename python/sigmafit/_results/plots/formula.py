"""The curves of a formula of one column of numbers, and at most one factor."""

import ast
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._base.settings import thread_limit
from sigmafit._core import Quantity
from sigmafit._data.recipe import inputs_of
from sigmafit._data.rows import Rows
from sigmafit._data.sample import sample_of
from sigmafit._model.columns import Columns
from sigmafit._model.design import name_of_level
from sigmafit._model.expressions import parse_expression, quoted, unquoted
from sigmafit._model.syntax import Atom
from sigmafit._report.plots import Curve, draw_curves
from sigmafit._results.plots.fit import CURVE_POINTS, SAMPLE_SIZE, error_bars, from_seconds

_MOST_CURVES = 10


class Curves(NamedTuple):
    columns: Columns
    """Those of a model that has the column itself, and the factor."""
    x: str
    factor: str | None

    @classmethod
    def of(cls, columns: Columns) -> "Curves | None":
        formula = columns.formula
        assert formula
        used = [f for f, factor in enumerate(formula.factors) if factor.text in formula.used]
        trees = [parse_expression(formula.factors[f].text) for f in used]
        names = [
            getattr(tree.args[0] if isinstance(tree, ast.Call) else tree, "id", None)
            for tree in trees
        ]
        numeric = replace(
            formula,
            terms=tuple(
                tuple(a for a in term if a.text not in formula.factor_places)
                for term in formula.terms
            ),
        )
        x = inputs_of(numeric, with_targets=False)
        if len(x) != 1 or len(used) > 1 or None in names or x[0] in names:
            return None
        if used and (len(columns.y) > 1 or len(columns.levels[used[0]]) > _MOST_CURVES):
            return None
        terms = ((Atom(quoted(x[0])),), *((Atom(formula.factors[f].text),) for f in used))
        shown = replace(
            formula,
            terms=terms,
            summed=terms,
            factors=tuple(formula.factors[f] for f in used),
            knots={},
        )
        levels = tuple(columns.levels[f] for f in used)
        return cls(
            columns._replace(formula=shown, levels=levels, is_dense=False),
            x[0],
            next(iter(names), None),
        )

    def span(self, sums: _core.Moments, names: tuple[str, ...]) -> tuple[float, float] | None:
        """As the sums know it."""
        if self.x not in names:
            return None
        return np.nanmin(sums.least()[:, names.index(self.x)]), np.nanmax(
            sums.greatest()[:, names.index(self.x)]
        )

    def draw(
        self, ax: Any, rows: Rows | None, span: Any, band: Callable[[dict[str, Any]], Any]
    ) -> None:
        """`band` gives the fitted values and their bounds at some data, each by row and target."""
        formula, targets = self.columns.formula, self.columns.y
        assert formula
        x_quantity = formula.quantities.get(self.x, Quantity.NUMBER)
        sample = sample_of(rows, SAMPLE_SIZE, thread_limit(None)) if rows else None
        x = sample.columns[0].astype(float) if sample else np.array(span)
        least, greatest = span or (x.min(), x.max())
        grid = from_seconds(np.linspace(least, greatest, CURVE_POINTS), x_quantity)
        curves = []
        for level, label in enumerate(self.columns.levels[0] if self.factor else [""]):
            values = band(
                {self.x: grid}
                | ({self.factor: np.full(len(grid), label, object)} if self.factor else {})
            )
            is_own = sample.columns[1] == level if sample and self.factor else slice(None)
            for k, target in enumerate(targets):
                is_date = formula.quantities.get(target) == Quantity.TIME_STAMP
                quantity = Quantity.TIME_STAMP if is_date else Quantity.NUMBER
                middle, lower, upper = (from_seconds(v[:, k], quantity) for v in values)
                points = bars = None
                if sample and rows:
                    bars = error_bars(sample, rows.columns)
                    bars = None if bars is None else bars[is_own]
                    observed = sample.columns[k - len(targets)][is_own].astype(float)
                    points = from_seconds(x[is_own], x_quantity), from_seconds(observed, quantity)
                name = name_of_level(label, formula.factors[0]) if self.factor else target
                has_band = bool(np.isfinite(values[1][:, k]).any())
                curves.append(Curve(name, grid, middle, lower, upper, has_band, points, bars))
        notes = [unquoted(factor.text) for factor in formula.factors]
        notes += [f"a sample of {SAMPLE_SIZE:,} rows"] * bool(sample and not sample.is_whole)
        draw_curves(
            ax,
            self.x + " (s)" * (x_quantity == Quantity.DURATION),
            targets,
            curves,
            ", ".join(notes),
        )
