"""The result of a fit."""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._arrays import Array, is_one_value
from sigmafit._columns import Columns, listing
from sigmafit._errors import DataError, RangeWarning, RankWarning, warn
from sigmafit._faults import explain, warn_of_dropped
from sigmafit._rows import gather_like, total
from sigmafit._settings import thread_limit
from sigmafit._statistics import Statistics, Variance

if TYPE_CHECKING:
    from sigmafit._moments import Moments


class Score(NamedTuple):
    """How well a fit predicts other data."""

    r2: Any
    mse: Any
    n: Any


def _statistic(name: str, doc: str) -> property:
    return property(lambda fit: fit._shaped(getattr(fit._statistics, name)), doc=doc)


class Fit:
    """A least-squares fit. It is immutable and can be pickled.

    With `y` of shape `(n, k)`, statistics gain a leading axis `k`, and values per row are
    `(n, k)`. What is undefined is NaN.
    """

    __slots__ = ("_columns", "_params", "_solution", "_statistics_once")

    def __init__(self, solution: _core.Solution, params: Array, columns: Columns) -> None:
        self._solution = solution
        self._params = params
        self._columns = columns
        self._statistics_once: Statistics | None = None

    @property
    def _statistics(self) -> Statistics:
        if self._statistics_once is None:
            self._statistics_once = Statistics(self._solution)
        return self._statistics_once

    def _shaped(self, per_target: Array) -> Any:
        return for_targets(per_target, self._columns)

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the terms, with "intercept" first if there is one."""
        return tuple(map(self._columns.term, self._solution.factors()))

    @property
    def params(self) -> Array:
        """One coefficient per term, in the caller's units; NaN for an aliased term."""
        return self._params

    @property
    def intercept(self) -> Any:
        """The intercept; 0.0 if the model has none."""
        rows = np.atleast_2d(self._params)
        return self._shaped(rows[:, 0] if self._solution.intercept else np.zeros(len(rows)))

    @property
    def coef(self) -> Array:
        """The coefficients of all terms but the intercept."""
        return self._params[..., 1:] if self._solution.intercept else self._params

    @property
    def aliased(self) -> tuple[Any, ...]:
        """The terms that earlier terms already explain. They count as 0 in `predict`."""
        terms = self.terms
        found = tuple(
            tuple(terms[t] for t in np.flatnonzero(row))
            for row in np.isnan(np.atleast_2d(self._params))
        )
        return found[0] if self._columns.single else found

    n = _statistic("n", "The number of rows used.")
    n_dropped = _statistic("n_dropped", "The number of rows left out for missing values.")
    rank = _statistic("rank", "The number of identified terms.")
    df_resid = _statistic("df_resid", "`n - rank`.")
    rss = _statistic("rss", "The weighted residual sum of squares.")
    mse = _statistic("mse", "`rss` over the total weight, which is `n` without weights.")
    r2 = _statistic("r2", "R²: centred, or uncentred if there is no intercept.")
    adj_r2 = _statistic("adj_r2", "R² adjusted for the degrees of freedom.")
    sigma = _statistic("sigma", "The residual standard deviation, `sqrt(rss / df_resid)`.")
    stderr = _statistic("stderr", "The standard errors of `params`; NaN with ridge.")

    @property
    def variance(self) -> Variance:
        """The target's variance, and its parts that the model does and does not explain."""
        statistics = self._statistics
        parts = (statistics.total_variance, statistics.regression_variance, statistics.mse)
        return Variance(*map(self._shaped, parts))

    @property
    def moments(self) -> "Moments":
        """The sufficient statistics behind the fit. Updating them leaves the fit as it is."""
        from sigmafit._moments import Moments

        return Moments._of(self._solution.moments, self._columns, self._solution.degree)

    def predict(self, x: Any = None, *, data: Any = None) -> Any:
        """Fitted values; NaN for a row with a missing predictor. One number gives one number."""
        return self._evaluate(x, None, data, with_targets=False)

    def residuals(self, x: Any = None, y: Any = None, *, data: Any = None) -> Any:
        """`y - predict(x)`, without cancellation."""
        return self._evaluate(x, y, data, with_targets=True)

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
            return Score(*map(self._shaped, (np.where(n > 1, r2, np.nan), error**2, n)))

    def _evaluate(self, x: Any, y: Any, data: Any, with_targets: bool) -> Any:
        is_scalar = data is None and is_one_value(x)
        if is_scalar:
            x, y = (v if v is None else v[None] if hasattr(v, "ndim") else [v] for v in (x, y))
        with gather_like(self._columns, x, y, None, data, with_targets) as rows:
            work = partial(_core.predict, solution=self._solution)
            parts = list(rows.run(work, thread_limit(None), None))
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if self._columns.single:
            return values.item() if is_scalar else values[:, 0]
        return values[0] if is_scalar else values

    def summary(self) -> str:
        """The fit as a table."""
        from sigmafit._summary import summarize

        return summarize(self)

    def to_dict(self) -> dict[str, Any]:
        """The fit as plain values, ready for JSON. NaN and infinity become `None`."""
        names = (
            *("terms", "params", "intercept", "coef", "aliased", "n", "n_dropped", "rank"),
            *("df_resid", "rss", "mse", "r2", "adj_r2", "sigma", "stderr"),
        )
        columns, solution = self._columns, self._solution
        return {
            "x": list(columns.x),
            "y": columns.y[0] if columns.single else list(columns.y),
            "weights": columns.weights,
            "left_out": list(columns.left_out),
            "degree": solution.degree,
            "ridge": solution.ridge,
            **{name: plain(getattr(self, name)) for name in names},
            "variance": {name: plain(part) for name, part in self.variance._asdict().items()},
            "r2_centred": solution.intercept,
        }

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        with np.printoptions(precision=6, threshold=12, linewidth=10**6):
            params = " ".join(np.array2string(self._params, separator=", ").split())
        return f"<Fit of {listing(self._columns.y, 3)} on {listing(self.terms, 6)}: {params}>"

    def __getstate__(self) -> bytes:
        from sigmafit._format import encode

        solution = self._solution
        model = {
            "degree": solution.degree,
            "intercept": solution.intercept,
            "ridge": solution.ridge,
        }
        return encode("fit", model, self._columns, solution.moments)

    def __setstate__(self, state: bytes) -> None:
        from sigmafit._format import decode

        model, columns, sums = decode(state, "fit")
        if columns is None or sums is None:
            raise DataError("the saved fit has no sums")
        solution, params, _ = _core.solve(
            sums, model["degree"], model["intercept"], model["ridge"], columns.single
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
        if self._solution.out_of_range().any():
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


def plain(value: Any) -> Any:
    """A value as JSON can hold it."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value
