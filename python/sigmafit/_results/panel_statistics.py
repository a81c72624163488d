"""The statistics of a fit with absorbed factors or instruments."""

from functools import cached_property
from typing import Any

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._data.keys import KeyType, as_given, order_of
from sigmafit._model.design import share_of_numbers
from sigmafit._model.formula import Factor
from sigmafit._results.covariance import FitStatistics
from sigmafit._results.statistics import statistic

_DTYPES = {"b": "?", "M": "M8[ns]", "m": "m8[ns]"}


class PanelStatistics(FitStatistics):
    def __init__(
        self, solution: _core.Solution, params: Array, has_yerr: bool, exogenous: int
    ) -> None:
        """`exogenous` counts those terms, with any intercept."""
        super().__init__(solution, params, has_yerr)
        self._targets, self._exogenous = _core.panel_targets(solution), exogenous

    def _each(self, name: str) -> Array:
        return np.array([getattr(target, name) for target in self._targets])

    def _found(self, name: str) -> Array:
        return np.array([getattr(target.identification, name) for target in self._targets])

    @statistic
    def levels(self) -> Any:
        """By target and factor, those that are left once the singletons are."""
        return self._each("levels")

    def redundant(self, k: int) -> list[int]:
        return self._targets[k].redundant

    @statistic
    def n_singletons(self) -> Any:
        return self._each("singletons")

    @statistic
    def within_r2(self) -> Any:
        total = self._each("within_total")
        is_defined = (total > 0) & bool(self.levels.size)
        explained = self._each("slope_squares") if not self.first_stage else total - self._residual
        return np.where(is_defined, explained / total, np.nan)

    @statistic
    def df_model(self) -> Any:
        return np.nan_to_num(self._each("slope_rank")).astype(np.int64)

    @statistic
    def _tested_squares(self) -> Any:
        return self._each("slope_squares")

    def _has_constant_direction(self, k: int) -> bool:
        return not self.levels.size and super()._has_constant_direction(k)

    def df_for_clusters(self, k: int, nested: list[bool]) -> int:
        """A factor whose levels lie within clusters counts for nothing, as in fixest."""
        if not nested:
            return super().df_for_clusters(k, nested)
        effects = sum(
            int(n) - 1 for n, is_in in zip(self.levels[k], nested, strict=True) if not is_in
        )
        return int(self.n[k] - self.df_model[k]) - 1 - effects

    @cached_property
    def first_stage(self) -> "PanelStatistics | None":  # type: ignore[override]
        """Its targets are the endogenous terms on the rows of each target in turn."""
        found = _core.first_stage(self._solution)
        return found and PanelStatistics(found[0], found[1], False, self._exogenous)

    @statistic
    def first_stage_f(self) -> Any:
        first = self.first_stage
        if not first:
            return np.zeros((len(self.n), 0))
        values = np.full(len(first.n), np.nan)
        if self.robust and self.robust.first_stage_f:
            values[:] = self.robust.first_stage_f
        for k in np.flatnonzero(first.n).tolist() if first.robust or not self.robust else ():
            terms = self._exogenous + np.flatnonzero(~np.isnan(first.params[k, self._exogenous :]))
            values[k] = np.mean(first.wald_scores(k, terms) ** 2) if len(terms) else np.nan
        is_exact = (first._residual == 0) & (first.df_resid > 0) & (first._tested_squares > 0)
        return np.where(is_exact, np.inf, values).reshape(len(self.n), -1)

    @statistic
    def cragg_donald(self) -> Any:
        """From the least canonical correlation of the endogenous terms and the instruments."""
        from scipy.linalg import eigh

        values, count = np.full(len(self.n), np.nan), self.first_stage_f.shape[1]
        for k, found in enumerate(target.identification for target in self._targets):
            if self.first_stage and found.endogenous == count:
                added, left = (np.reshape(m, (count, count)) for m in (found.added, found.left))
                units = np.outer(*[added.diagonal() ** -0.5] * 2)
                least = 1 / eigh(left * units, added * units, eigvals_only=True)[-1]
                values[k] = least * self.first_stage.df_resid[k * count] / found.instruments
        return values

    @statistic
    def spare_instruments(self) -> Any:
        return self._found("instruments") - self._found("endogenous")

    @statistic
    def sargan(self) -> Any:
        return np.where(self.spare_instruments > 0, self._found("sargan"), np.nan)

    @statistic
    def sargan_pvalue(self) -> Any:
        from scipy.special import chdtrc

        return chdtrc(self.spare_instruments, self.sargan)

    def effects(
        self, sums: _core.PanelSums, factors: tuple[tuple[Factor, ...], ...]
    ) -> list[tuple[Array, Array]]:
        """For each factor its sorted levels, and their values by target. After the first factor,
        the first level of each connected set is 0."""
        solution, targets = self._solution, range(len(self.n))
        levels, orders = zip(
            *(_sorted_levels(sums, *pair) for pair in enumerate(factors)), strict=True
        )
        values = [
            np.array([_core.effects_of(solution, k, f) for k in targets])
            for f in range(len(factors))
        ]
        for k in np.flatnonzero(self.n).tolist():
            for f, order in list(enumerate(orders))[1:]:
                firsts, own = np.split(_core.components_of(solution, k, f), [len(orders[0])])
                kept = order[~np.isnan(values[f][k, order])]
                sets, places = np.unique(own[kept], return_index=True)
                shifts = np.zeros(len(firsts) + len(own))
                shifts[sets] = values[f][k, kept[places]]
                values[0][k] += shifts[firsts]
                values[f][k] -= shifts[own]
        found = []
        for names, order, own in zip(levels, orders, values, strict=True):
            is_kept = ~np.isnan(own[:, order]).all(axis=0)
            found.append((names[is_kept], own[:, order[is_kept]]))
        return found


def _sorted_levels(
    sums: _core.PanelSums, f: int, columns: tuple[Factor, ...]
) -> tuple[Array, Array]:
    """As the user knows them, and the core's level at each place. Those of a product are tuples."""
    keys, ranks = [], []
    for factor, (found, codes) in zip(columns, sums.levels_of(f), strict=True):
        is_text = factor.kind == "U" or (found[2] and share_of_numbers(found[2]) < 1)
        dtype = None if is_text else np.dtype(_DTYPES.get(factor.kind, "f8"))
        labels = as_given(*found, KeyType(dtype))
        rank = np.empty(len(labels), np.intp)
        rank[order_of(labels, None)] = np.arange(len(labels))
        keys.append(labels[codes])
        ranks.append(rank[codes])
    order = np.lexsort(ranks[::-1])
    if len(keys) == 1:
        return keys[0][order], order
    tuples = zip(
        *(own[order] if own.dtype.kind in "Mm" else own[order].tolist() for own in keys),
        strict=True,
    )
    return np.fromiter(tuples, object, len(order)), order
