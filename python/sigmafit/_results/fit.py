"""The result of a fit."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._base.errors import OptionError, RangeWarning, RankWarning, warn
from sigmafit._base.options import Model
from sigmafit._base.settings import thread_limit
from sigmafit._data.arrays import Array, is_one_value
from sigmafit._data.faults import explain, warn_of_dropped, warn_of_inestimable
from sigmafit._data.rows import Predicted, Work, gather_like, joined, small_columns, total
from sigmafit._model.columns import Columns, listing
from sigmafit._results.estimates import Estimates, plain
from sigmafit._results.saved import Saveable, Saved
from sigmafit._results.statistics import Statistics, checked_range

if TYPE_CHECKING:
    from sigmafit._results.moments import Moments


class Score(NamedTuple):
    """How well a fit predicts other data."""

    r2: Any
    mse: Any
    n: Any


class _FitStatistics(Statistics):
    """Errors and covariances take a longer solve, which waits until they are wanted."""

    def __init__(self, solution: _core.Solution, params: Array) -> None:
        super().__init__(Model(*solution.model), solution.outcomes(), params)
        self._solution = solution

    @cached_property
    def with_covariance(self) -> _core.Solution:
        return self._solution.with_errors(True, thread_limit(None))

    def _unit_errors(self) -> Array:
        detailed = vars(self).get("with_covariance")
        return (detailed or self._solution.with_errors(False, thread_limit(None))).unit_errors()


class Fit(Estimates, Saveable):
    """A least-squares fit. It is immutable and can be pickled.

    With `y` of shape `(n, k)`, statistics gain a leading axis `k`, and values per row are
    `(n, k)`. What is undefined is NaN.
    """

    __slots__ = ("_columns", "_least_norm_once", "_params", "_solution", "_statistics_once")
    _kind = "fit"

    def __init__(self, solution: _core.Solution, params: Array, columns: Columns) -> None:
        self._solution = solution
        self._params = params
        self._columns = columns
        self._statistics_once: _FitStatistics | None = None
        self._least_norm_once: Fit | None = None

    @classmethod
    def _of(cls, sums: _core.Moments, columns: Columns, model: Model, warns: bool = False) -> "Fit":
        try:
            solution, params, noteworthy = _core.solve(
                sums, model, columns.single, thread_limit(None)
            )
        except _core.Fault as fault:
            raise explain(fault, columns) from None
        fit = cls(solution, params, columns)
        if warns and noteworthy:
            fit._warn_of_terms()
        return fit

    @property
    def _fitted(self) -> _core.Solution:
        return self._solution

    @property
    def _statistics(self) -> "_FitStatistics":
        if self._statistics_once is None:
            self._statistics_once = _FitStatistics(self._solution, np.atleast_2d(self._params))
        return self._statistics_once

    def _of_least_norm(self) -> "Fit":
        """Of the fits that are as good, that with the shortest `coef`. It has no inference."""
        if self._least_norm_once is None and np.isnan(self._params).any():
            solution, params, _ = _core.solve_for_least_norm(
                self._solution, self._columns.single, thread_limit(None)
            )
            self._least_norm_once = Fit(solution, params, self._columns)
        return self._least_norm_once or self

    def _shaped(self, per_target: Array) -> Any:
        return for_targets(per_target, self._columns)

    @property
    def params(self) -> Array:
        """One coefficient per term, in the caller's units; NaN for an aliased term."""
        return self._params

    @property
    def aliased(self) -> tuple[Any, ...]:
        """The terms that earlier terms already explain. They count as 0 in `predict`."""
        terms = self.terms
        found = tuple(
            tuple(terms[t] for t in np.flatnonzero(row))
            for row in np.isnan(np.atleast_2d(self._params))
        )
        return found[0] if self._columns.single else found

    @property
    def cov_params(self) -> Any:
        """The covariance matrix of `params`."""
        roots = self._statistics.with_covariance.covariance_roots()
        errors = self._statistics.stderr
        with np.errstate(all="ignore"):
            covariance = errors[:, :, None] * errors[:, None, :]
            for targets, root in roots:
                scaled = root / np.abs(root).max(axis=0)
                scaled /= np.linalg.norm(scaled, axis=0)
                covariance[targets] *= scaled.T @ scaled
        checked_range(covariance.diagonal(0, 1, 2), errors, "cov_params")
        return self._shaped(covariance)

    @property
    def moments(self) -> "Moments":
        """The sufficient statistics behind the fit. Updating them leaves the fit as it is."""
        from sigmafit._results.moments import Moments

        return Moments._of(self._solution.moments, self._columns, self._model.degree)

    def predict(self, x: Any = None, *, data: Any = None) -> Any:
        """Fitted values; NaN for a row with a missing predictor. One number gives one number."""
        columns = small_columns(x, None, None) if data is None else None
        if columns is not None and len(columns.x) == len(self._columns.x):
            try:
                values, inestimable = _core.predict(
                    (x, None, None), thread_limit(None), None, self._solution
                )
            except _core.Fault as fault:
                raise explain(fault, columns) from None
            if inestimable:
                warn_of_inestimable(inestimable)
            return values[:, 0] if self._columns.single else values
        work = partial(_core.predict, solution=self._solution)
        return self._per_row(work, x, None, None, data)[0]

    def residuals(self, x: Any = None, y: Any = None, *, data: Any = None) -> Any:
        """`y - predict(x)`, without cancellation."""
        work = partial(_core.predict, solution=self._solution)
        return self._per_row(work, x, y, None, data, with_targets=True)[0]

    def interval(
        self,
        x: Any = None,
        *,
        data: Any = None,
        kind: str = "confidence",
        level: float = 0.95,
        weights: Any = None,
    ) -> tuple[Any, Any]:
        """`(lower, upper)` for the mean at each row, or with `kind="prediction"` a new value.

        Both are NaN at a row where aliased terms leave the mean unknown. A prediction interval of a
        weighted fit needs the `weights` of the new rows.
        """
        _, lower, upper = self._per_row(
            self._interval_work(kind, level, weights), x, None, weights, data
        )
        return lower, upper

    def _interval_work(self, kind: str, level: float, weights: Any) -> Work[Predicted]:
        if kind not in ("confidence", "prediction"):
            raise OptionError(f'kind must be "confidence" or "prediction", not {kind!r}')
        if kind == "prediction" and weights is None and self._statistics.is_weighted.any():
            raise OptionError("a prediction interval of a weighted fit needs the new rows' weights")
        solution = self._statistics.with_covariance
        widths = self._statistics.band_widths(level).tolist()
        return partial(
            _core.interval,
            solution=solution,
            widths=widths,
            for_new_rows=kind == "prediction",
        )

    def score(
        self, x: Any = None, y: Any = None, *, data: Any = None, weights: Any = None
    ) -> Score:
        """R², mean squared error and row count on other data. R² is scikit-learn's."""
        with gather_like(self._columns, x, y, weights, data) as rows:
            work = partial(_core.residual_moments, solution=self._solution)
            sums = total(rows, work, thread_limit(None), None)
        try:
            n, dropped, error, spread = _core.scores_of(sums)
        except _core.Fault as fault:
            raise explain(fault, self._columns) from None
        warn_of_dropped(n, dropped, self._columns)
        with np.errstate(all="ignore"):
            r2 = np.where(spread > 0, 1 - (error / spread) ** 2, error == 0)
            return Score(
                *map(
                    self._shaped,
                    (np.where(n > 1, r2, np.nan), checked_range(error**2, error, "mse"), n),
                )
            )

    def _per_row(
        self,
        work: Work[Predicted],
        x: Any,
        y: Any,
        weights: Any,
        data: Any,
        with_targets: bool = False,
    ) -> list[Any]:
        """Each result that `work` has for every row and target."""
        is_scalar = data is None and is_one_value(x)
        if is_scalar:
            x, y, weights = (
                v if not is_one_value(v) else v[None] if hasattr(v, "ndim") else [v]
                for v in (x, y, weights)
            )
        elif data is None and is_one_value(weights):
            weights = np.broadcast_to(weights, len(x))
        with gather_like(self._columns, x, y, weights, data, with_targets) as rows:
            values, inestimable = joined(rows.run(work, thread_limit(None), None))
        targets = len(self._columns.y)
        results = [
            values[:, first : first + targets] for first in range(0, values.shape[1], targets)
        ]
        # An interval says so itself, by being NaN.
        if len(results) == 1:
            warn_of_inestimable(inestimable)
        if is_scalar:
            return [self._shaped(result[0]) for result in results]
        return [result[:, 0] for result in results] if self._columns.single else results

    def summary(self) -> str:
        """The fit as a table."""
        from sigmafit._report.summary import as_text, fit_parts

        return as_text(fit_parts(self))

    def _repr_html_(self) -> str:
        from sigmafit._report.summary import as_html, fit_parts

        return as_html(fit_parts(self))

    def plot(self, x: Any = None, y: Any = None, *, data: Any = None, ax: Any = None) -> Any:
        """Points, curve and confidence band; for several predictors, observed against fitted.

        Large data is shown by a uniform sample. Returns the matplotlib axes.
        """
        from sigmafit._report.plot import plot_fit

        return plot_fit(self, x, y, data, ax)

    def to_dict(self) -> dict[str, Any]:
        """The fit as plain values, ready for JSON. NaN and infinity become `None`."""
        covariance = plain(self.cov_params)  # first, since its solve serves the errors too
        return super().to_dict() | {"aliased": plain(self.aliased), "cov_params": covariance}

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        with np.printoptions(precision=6, threshold=12, linewidth=10**6):
            params = " ".join(np.array2string(self._params, separator=", ").split())
        return f"<Fit of {listing(self._columns.y, 3)} on {listing(self.terms, 6)}: {params}>"

    def _saved(self) -> Saved:
        return Saved(
            self._kind, self._model._asdict(), self._columns, self._solution.moments.to_bytes()
        )

    def _restore(self, saved: Saved) -> None:
        sums, columns = saved.sums()
        solution, params, _ = _core.solve(
            sums, saved.fitted_model(), columns.single, thread_limit(None)
        )
        Fit.__init__(self, solution, params, columns)

    def _warn_of_terms(self) -> None:
        is_aliased = np.isnan(np.atleast_2d(self._params)).any(axis=0)
        if names := [term for term, flag in zip(self.terms, is_aliased, strict=True) if flag]:
            warn(
                f"no coefficient for {listing(names)}: explained by earlier terms (a constant or "
                "repeated column, or too few distinct rows)",
                RankWarning,
            )
        if self._statistics.out_of_range.any():
            warn(
                "a coefficient is outside the range of float64, and is given as 0 or infinity; "
                "predict is not affected",
                RangeWarning,
            )


def for_targets(per_target: Array, columns: Columns) -> Any:
    """Drop the leading axis for a single target; a lone number becomes a Python number."""
    if not columns.single:
        return per_target
    return per_target.item() if per_target.ndim == 1 else per_target[0]
