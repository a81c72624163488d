"""The one covariance behind a fit's errors, tests and intervals.

The core gives combinations of the terms that are orthonormal over the rows, called directions.
Along them the classical covariance is the error variance times the identity, and a robust one is a
matrix, the middle, which is kept as its root. So float64 is enough here.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array, plain
from sigmafit._base.settings import thread_limit
from sigmafit._results.header import checked
from sigmafit._results.middles import rounded_root
from sigmafit._results.statistics import Statistics, checked_range, statistic

KINDS = ("HC0", "HC1", "HC2", "HC3", "HAC", "cluster")
_SINGULAR = 1e-13


class Robust(NamedTuple):
    """Its tuples run over the targets, but for `names`."""

    kind: str
    roots: tuple[Array, ...]
    """Of the middles."""
    lags: tuple[int, ...] = ()
    clusters: tuple[tuple[int, ...], ...] = ()
    """How many each key has."""
    names: tuple[str, ...] = ()
    """Of the keys, if they were columns of `data`."""
    first_stage_f: tuple[float, ...] = ()
    """Of each endogenous term, for each target in turn."""

    def fields(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "lags": self.lags,
            "clusters": self.clusters,
            "names": self.names,
            **({"first_stage_f": plain(self.first_stage_f)} if self.first_stage_f else {}),
        }

    def section(self) -> bytes:
        return b"".join(root.astype("<f8").tobytes() for root in self.roots)

    @classmethod
    def restored(
        cls, fields: dict[str, Any], sections: Mapping[str, bytes], ranks: list[int]
    ) -> "Robust":
        kind, has_roots = fields["kind"], "covariance_root" in sections
        values = np.frombuffer(sections["covariance_root" if has_roots else "covariance"], "<f8")
        parts = np.split(values, np.cumsum(np.square(ranks))[:-1])
        squares = (part.reshape(rank, rank) for part, rank in zip(parts, ranks, strict=True))
        robust = cls(
            kind,
            tuple(squares if has_roots else map(rounded_root, squares)),
            tuple(checked(lags, int) for lags in fields["lags"]),
            tuple(tuple(checked(count, int) for count in own) for own in fields["clusters"]),
            tuple(checked(name, str) for name in fields["names"]),
            tuple(np.array(fields.get("first_stage_f", ()), float).tolist()),
        )
        counts = len(robust.lags), sum(map(bool, robust.clusters))
        if kind not in KINDS or counts != tuple(len(ranks) * (kind == k) for k in KINDS[-2:]):
            raise ValueError("its covariance does not match its kind")
        return robust


class Directions(NamedTuple):
    """Those of one target."""

    live: Array
    """The places of those that are not 0 among the core's."""
    count_in_core: int
    root: Array
    """By direction and term. A term's column has length 1, or is 0 if it is aliased."""


def _of_unit_columns(matrix: Array) -> Array:
    """In two steps, so that the squares stay in range."""
    largest = np.abs(matrix).max(axis=0, initial=0)
    matrix = matrix / np.where(largest > 0, largest, 1)
    return matrix / np.where(largest > 0, np.linalg.norm(matrix, axis=0), 1)


class FitStatistics(Statistics):
    """Errors and covariances take a longer solve, which waits until they are wanted."""

    first_stage: "FitStatistics | None" = None

    def __init__(
        self, solution: _core.Solution, params: Array, has_yerr: bool, choice: Any = None
    ) -> None:
        super().__init__(solution.model, solution.outcomes(), params)
        self._solution, self.has_yerr = solution, has_yerr
        self.robust: Robust | None = None
        self.is_penalized |= bool(choice and choice.kind == "lasso")
        self.is_left_out = np.zeros(params.shape[-1], bool)
        """By term, whether a search has set it to 0."""
        if choice:
            self.is_left_out[solution.model.intercept :] = choice.slopes == 0

    @cached_property
    def with_covariance(self) -> _core.Solution:
        return self._solution.with_errors(True, thread_limit(None))

    def _unit_errors(self) -> Array:
        detailed = vars(self).get("with_covariance")
        return (detailed or self._solution.with_errors(False, thread_limit(None))).unit_errors()

    @cached_property
    def directions(self) -> list[Directions]:
        found = [Directions(np.zeros(0, int), 0, np.zeros((0, self.params.shape[1])))] * len(self.n)
        for targets, whole in self.with_covariance.covariance_roots():
            live = np.flatnonzero(whole.any(axis=1))
            root = _of_unit_columns(whole[live])
            for k in targets:
                found[k] = Directions(live, len(whole), root)
        return found

    @statistic
    def scaled_weight(self) -> Any:
        """In the core's units, as is the next."""
        return self._weight

    @statistic
    def scaled_rss(self) -> Any:
        return self._residual

    @statistic
    def slack_of_squares(self) -> Any:
        """How far the same rows' squared residuals may add up to other than the sums say."""
        cancelled = self._weight * np.maximum(1, 1e-6 * self._solution.sizes() ** 2)
        return 1e-8 * self._residual + 1e-20 * np.maximum(self._total, cancelled)

    @statistic
    def _inference_variance(self) -> Any:
        if self.has_yerr and not self.is_penalized:
            return 2.0 ** -(2 * self._exponent + self._weight_exponent) * np.where(
                self.n, 1, np.nan
            )
        return self._classical_variance

    @statistic
    def df_inference(self) -> Any:
        if self.robust and self.robust.clusters:
            return np.array([min(counts) - 1 for counts in self.robust.clusters])
        return np.full(len(self.n), np.inf) if self.has_yerr else self.df_resid

    @statistic
    def chi2(self) -> Any:
        return self.rss.copy() if self.has_yerr else self.n * np.nan

    @statistic
    def chi2_pvalue(self) -> Any:
        from scipy.special import chdtrc

        return np.where(self.df_resid > 0, chdtrc(self.df_resid, self.chi2), np.nan)

    def _deviations(self) -> Array:
        if not self.robust:
            return super()._deviations()
        pairs = zip(self.directions, self.robust.roots, strict=True)
        variances = np.array([np.square(root @ own.root).sum(axis=0) for own, root in pairs])
        # Scores that cancel within each cluster leave only rounding.
        is_void = (
            variances < 1e-20 * self._error_variance[:, None] if self.robust.clusters else False
        )
        is_defined = (self.df_resid[:, None] > 0) & ~np.array(is_void)
        return np.where(is_defined, np.sqrt(variances), np.nan)

    @statistic
    def cov_params(self) -> Any:
        covariance = np.empty(self.params.shape + self.params.shape[-1:])
        known: dict[int, Array] = {}
        for k, (*_, root) in enumerate(self.directions):
            if self.robust:
                own = _of_unit_columns(self.robust.roots[k] @ root)
                shape = own.T @ own
            elif id(root) in known:
                shape = known[id(root)]
            else:
                shape = known[id(root)] = root.T @ root
            covariance[k] = np.outer(self.stderr[k], self.stderr[k]) * shape
        checked_range(covariance.diagonal(0, 1, 2), self.stderr, "cov_params")
        return covariance

    @statistic
    def fvalue(self) -> Any:
        if not self.robust:
            return Statistics.fvalue.func(self)
        values = np.full(len(self.n), np.nan)
        for k in np.flatnonzero(self.df_model > 0).tolist():
            fit, constant, origin = self._coordinates(k)
            if self._has_constant_direction(k):
                axes = np.linalg.qr(constant[:, None], "complete")[0][:, 1:]
            else:
                axes, fit = np.eye(len(fit)), fit + origin * constant
            values[k] = np.mean(self._standardized(k, axes, axes.T @ fit) ** 2)
        return values

    def _has_constant_direction(self, k: int) -> bool:
        return bool(self.is_centred[k])

    def df_for_clusters(self, k: int, nested: list[bool]) -> int:
        """`nested` says which absorbed factors lie within clusters."""
        return int(self.df_resid[k])

    def _coordinates(self, k: int) -> tuple[Array, Array, float]:
        fit, constant, origin = _core.coordinates(self.with_covariance, k)
        live = self.directions[k].live
        return fit[live], constant[live], origin

    def _standardized(self, k: int, axes: Array, distances: Array) -> Array:
        """Distances along orthonormal axes as independent scores, each given those before it."""
        from scipy.linalg import solve_triangular

        variance = self._inference_variance[k]
        if not variance > 0:
            return distances * np.nan
        if not self.robust:
            return distances / np.sqrt(variance)  # type: ignore[no-any-return]
        root = self.robust.roots[k]
        own = root @ axes
        noise = _SINGULAR * max(np.square(root).sum(axis=0).max(), variance)
        try:
            np.linalg.cholesky(own.T @ own - noise * np.eye(len(distances)))
        except np.linalg.LinAlgError:
            return distances * np.nan
        scores: Array = solve_triangular(np.linalg.qr(own, "r"), distances, trans="T")
        return scores

    def restricted(
        self, k: int, terms: Array, rows: Array | None = None, values: Any = 0.0
    ) -> tuple[Array, Array]:
        """Orthonormal axes for `rows @ params[terms] = values`, and the distances from it along
        them. The rows must be independent, and by default pick each term in turn."""
        from scipy.linalg import solve_triangular

        root = self.directions[k].root[:, terms]
        if rows is not None:
            rows = rows * self._unit_errors()[k, terms]
            sizes = np.abs(rows).max(axis=1)
            root, values = root @ (rows / sizes[:, None]).T, values / sizes
        # Directions that take no part must not be mixed in by rounding.
        axes, takes_part = np.zeros_like(root), root.any(axis=1)
        axes[takes_part], triangle = np.linalg.qr(root[takes_part])
        fit, constant, origin = self._coordinates(k)
        distances = axes.T @ fit + origin * (axes.T @ constant)
        if np.any(values):
            distances -= solve_triangular(triangle, values, trans="T", check_finite=False)
        return axes, distances

    def wald_scores(
        self, k: int, terms: Array, rows: Array | None = None, values: Any = 0.0
    ) -> Array:
        """The mean of their squares is the F statistic."""
        with np.errstate(all="ignore"):
            return self._standardized(k, *self.restricted(k, terms, rows, values))

    def in_target_squares(self, k: int, squares: float) -> float:
        """From the core's unit to that of `rss`."""
        return float(np.ldexp(squares, int(2 * self._exponent[k] + self._weight_exponent[k])))

    @cached_property
    def mixings(self) -> list[Array] | None:
        """For each target, combinations of its directions that have the robust covariance in
        place of the classical one."""
        if not self.robust:
            return None
        mixings = []
        for k, root in enumerate(self.robust.roots):
            (live, count, _), variance = self.directions[k], self._error_variance[k]
            mixings.append(np.zeros((len(root), count)))
            mixings[-1][:, live] = root / np.sqrt(variance) if variance > 0 else 0
        return mixings

    @statistic
    def vif(self) -> Any:
        """The diagonal of the inverse of the slopes' correlations."""
        from scipy.linalg import solve_triangular

        factors = np.full(self.params.shape, np.nan)
        for k, (*_, root) in enumerate(() if self.is_penalized else self.directions):
            slopes = np.flatnonzero(root.any(axis=0))[self._solution.model.intercept :]
            if len(slopes):
                # From the last, so that the root of a fit with an intercept is triangular already.
                triangle = np.linalg.qr(root[::-1, slopes[::-1]], "r")
                inverse = solve_triangular(triangle, np.eye(len(slopes)), check_finite=False)
                factors[k, slopes[::-1]] = np.square(inverse).sum(axis=1)
        return factors
