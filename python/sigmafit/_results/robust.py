"""The second pass over a fit's rows, for robust, clustered and Newey-West errors."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import DataError, InferenceWarning, OptionError, warn
from sigmafit._base.options import whole_number
from sigmafit._data.rows import Rows
from sigmafit._model.columns import listing
from sigmafit._model.expressions import unquoted
from sigmafit._results.covariance import KINDS, FitStatistics, Robust
from sigmafit._results.fit import Fit
from sigmafit._results.middles import nonnegative_root, rounded_root, sound_root
from sigmafit._results.panel_fit import check_has_leverage

_LEVERAGE_POWERS = {"HC2": 1, "HC3": 2}


class RobustErrors(NamedTuple):
    kind: str
    lags: int | None

    @classmethod
    def of(cls, vcov: Any, cluster: Any, lags: Any, yerr: Any, ridge: Any) -> "RobustErrors | None":
        """None for classical errors."""
        kinds = {kind.upper(): kind for kind in ("classical", *KINDS)}
        default = "classical" if cluster is None else "cluster"
        if (kind := default if vcov is None else kinds.get(str(vcov).upper())) is None:
            raise OptionError(
                f'vcov must be "classical", "HC0" to "HC3" or "HAC", not {vcov!r}; for clustered '
                "errors, pass cluster="
            )
        if cluster is not None and kind != "cluster":
            raise OptionError(
                f"cluster= chooses the errors itself, so it does not go with vcov={vcov!r}"
            )
        if cluster is None and kind == "cluster":
            raise OptionError("clustered errors need cluster=")
        if lags is not None and kind != "HAC":
            raise OptionError('lags= goes only with vcov="HAC"')
        if kind == "classical":
            return None
        option = "cluster=" if kind == "cluster" else f"vcov={vcov!r}"
        if yerr is not None:
            raise OptionError(
                f"yerr= takes the errors as known, and {option} estimates them; for both, pass "
                "weights=1 / yerr**2"
            )
        if np.any(ridge != 0):
            raise OptionError(
                f"a fit with ridge has no standard errors, so it does not go with {option}"
            )
        return cls(kind, None if lags is None else whole_number(lags, "lags", 0, 10**9))

    def prepare(self, rows: Rows) -> None:
        if self.kind == "cluster" and not 0 < len(rows.columns.by) < 3:
            raise OptionError(
                f"cluster= takes one or two columns of labels, not {len(rows.columns.by)}"
            )
        formula = rows.columns.formula
        if self.kind in _LEVERAGE_POWERS:
            check_has_leverage(formula, self.kind)
        if self.kind == "HAC" and formula and formula.absorbed:
            raise OptionError(
                "HAC errors are for one series, so they do not go with absorbed factors; cluster= "
                "allows for any dependence within a level"
            )
        rows.make_rereadable()

    def applied(
        self, fit: Fit, rows: Rows, has_names: bool, threads: int, progress: bool | None
    ) -> Fit:
        """`fit` is of these rows, and nobody has seen it yet."""
        s, names = fit._statistics, rows.columns.by
        lags = [self._lags_for(n) for n in s.n.tolist()] if self.kind == "HAC" else None
        rows.columns = fit._columns._replace(by=names)
        formula = fit._columns.formula
        absorbed = [unquoted(f.text) for own in (formula.absorbed if formula else ()) for f in own]
        work = partial(
            _core.sandwiches,
            solution=s.with_covariance,
            leverage_power=_LEVERAGE_POWERS.get(self.kind, 0),
            lags=lags,
            same_as=[absorbed.index(n) if has_names and n in absorbed else None for n in names],
        )
        found = rows.run(partial(work, is_exact=False), threads, progress)
        if any(own.is_rounded and sound_root(own.middle) is None for own in found):
            found = rows.run(partial(work, is_exact=True), threads, progress)
        sandwiches, first_stages = found[: len(s.n)], found[len(s.n) :]
        for k, sandwich in enumerate(sandwiches):
            _check_unchanged(s, k, *sandwich.totals)
            for name, count in zip(names, sandwich.clusters, strict=True):
                if count == 1:
                    raise DataError(
                        "clustered errors need at least 2 clusters, and all usable rows "
                        + f"of {fit._columns.y[k]!r} " * (len(s.n) > 1)
                        + f"have the same {repr(name) if has_names else 'label'}"
                    )
        if pinned := max(sandwich.pinned_rows for sandwich in sandwiches):
            warn(
                f"{pinned:,} {'row has' if pinned == 1 else 'rows have'} a leverage of 1, and so "
                "no residual; the errors of the terms that rest on such rows are too small",
                InferenceWarning,
            )
        s.robust = self._of(s, sandwiches, [own.nested for own in sandwiches], fit.terms)._replace(
            lags=tuple(lags or ()), names=names if has_names else ()
        )
        if first := s.first_stage:
            nested = [own.nested for own in sandwiches for _ in fit.endogenous]
            first.robust = self._of(first, first_stages, nested, None)
            s.robust = s.robust._replace(first_stage_f=tuple(np.ravel(fit.first_stage_f).tolist()))
        if names:
            is_void = np.isnan(s.stderr) & ~np.isnan(s.params) & (s.df_resid > 0)[:, None]
            if void := _chosen(fit.terms, is_void.any(axis=0)):
                warn(
                    f"no clustered errors for {void}: such terms fit their clusters' means "
                    "exactly, so nothing is left to estimate a variance from",
                    InferenceWarning,
                )
        return fit

    def _lags_for(self, rows: int) -> int:
        if self.lags is None:
            return min(math.floor(4 * (rows / 100) ** (2 / 9)), max(rows - 1, 0))
        if 0 < rows <= self.lags:
            raise OptionError(
                f"lags must be fewer than the {rows:,} usable rows, not {self.lags:,}"
            )
        return self.lags if rows else 0

    def _of(
        self,
        s: FitStatistics,
        sandwiches: list[_core.Sandwich],
        nested: list[list[bool]],
        terms: Sequence[str] | None,
    ) -> Robust:
        """A first stage has no names of terms."""
        roots = []
        for k, sandwich in enumerate(sandwiches):
            n, clusters = int(s.n[k]), sandwich.clusters
            factor = n / max(s.df_resid[k], 1) if self.kind in ("HC1", "HAC") else 1.0
            if clusters and n:
                df = max(s.df_for_clusters(k, nested[k]), 1)
                factor = (n - 1) / df * min(clusters) / (min(clusters) - 1)
            rank = len(s.directions[k].live)
            root = _root(s, k, sandwich, terms) if s.scaled_rss[k] > 0 else np.zeros((rank, rank))
            roots.append(np.ascontiguousarray(root * math.sqrt(factor)))
        counts = tuple(tuple(own.clusters) for own in sandwiches if own.clusters)
        return Robust(self.kind, tuple(roots), clusters=counts)


def _check_unchanged(s: FitStatistics, k: int, rows: float, total: float, squares: float) -> None:
    weight, residual, slack = s.scaled_weight[k], s.scaled_rss[k], s.slack_of_squares[k]
    is_off = abs(squares - residual) > slack or (
        s.is_centred[k] and total**2 > 1e-8 * weight * slack
    )
    if rows != s.n[k] or is_off:
        raise DataError(
            "the data changed between the two passes that robust errors take"
            + f", from {s.n[k]:,} usable rows to {rows:,.0f}" * bool(rows != s.n[k])
        )


def _chosen(terms: Sequence[str], flags: Any) -> str:
    return listing([t for t, flag in zip(terms, flags, strict=True) if flag]) * bool(any(flags))


def _root(s: FitStatistics, k: int, sandwich: _core.Sandwich, terms: Sequence[str] | None) -> Array:
    live = np.ix_(s.directions[k].live, s.directions[k].live)
    middle = sandwich.middle[live]
    if (root := sound_root(middle)) is not None:
        return root
    if len(sandwich.clusters) == 2:
        values = np.linalg.eigvalsh(middle)
        if values[0] < -1e-12 * np.abs(values).max():
            return _clipped_root(s, k, middle, terms)
    root = sandwich.exact_root()
    return rounded_root(middle) if root is None else root[live]


def _clipped_root(s: FitStatistics, k: int, middle: Array, terms: Sequence[str] | None) -> Array:
    """The covariance in the caller's units loses its negative eigenvalues (Cameron, Gelbach and
    Miller 2011)."""
    root = s.directions[k].root
    negative = _chosen(terms, (middle @ root * root).sum(axis=0) < 0) if terms else ""
    warn(
        f"the two-way clustered covariance{'' if terms else ' behind first_stage_f'} had negative "
        "eigenvalues, which were set to 0; there may be too few clusters"
        + f", and the errors of {negative} mean nothing, as their variances were negative"
        * bool(negative),
        InferenceWarning,
    )
    is_identified = root.any(axis=0)
    units = s._unit_errors()[k, is_identified]
    root = root[:, is_identified] * (units / units.max())
    return np.linalg.solve(root.T, nonnegative_root(root.T @ middle @ root).T).T
