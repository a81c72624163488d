"""scikit-learn estimators on sigmafit."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np

from sigmafit import _core
from sigmafit._api.folds import each_against_the_rest
from sigmafit._base.errors import DataError, OptionError, RankWarning, extra
from sigmafit._base.options import whole_number
from sigmafit._base.settings import info, thread_limit
from sigmafit._data.faults import explained
from sigmafit._results.moments import Moments
from sigmafit._results.searches import Lasso

extra("sklearn", "sigmafit.sklearn", "sklearn")

from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin  # noqa: E402
from sklearn.model_selection import check_cv  # noqa: E402
from sklearn.utils import assert_all_finite  # noqa: E402
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data  # noqa: E402

_SLICE_VALUES = 1 << 22


def _dense_slices(X: Any) -> Iterator[tuple[slice, Any]]:
    """A sparse matrix is made dense a few rows at a time."""
    if not hasattr(X, "tocsr"):
        yield slice(None), X
        return
    step = max(_SLICE_VALUES // X.shape[1], 1)
    for rows in (slice(first, first + step) for first in range(0, X.shape[0], step)):
        yield rows, X[rows].toarray()


def _as_given(given: Any, checked: Any) -> Any:
    """scikit-learn's conversion loses masks, and the precision of each column of a mixed frame."""
    if np.ma.is_masked(given):
        return np.where(given.mask, np.nan, checked)
    kinds = set(given.dtypes) if hasattr(given, "iloc") else ()
    if len(kinds) > 1 and all(isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in kinds):
        return given.set_axis([f"x{j}" for j in range(given.shape[1])], axis=1)
    return checked


class _Estimator(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    n_jobs: int | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _threads(self) -> int | None:
        """As joblib counts: -1 is all cores, and -2 all but one."""
        jobs = self.n_jobs
        return (
            max(int(info()["threads"] + 1 + jobs), 1)
            if isinstance(jobs, int) and jobs < 0
            else jobs
        )

    def _checked(
        self, X: Any, y: Any, sample_weight: Any, reset: bool = True
    ) -> tuple[Any, Any, Any]:
        checked, y = validate_data(
            self,
            X,
            y,
            reset=reset,
            accept_sparse="csr",
            multi_output=isinstance(self, MultiOutputMixin),
            y_numeric=True,
            ensure_all_finite=False,
        )
        X = _as_given(X, checked)
        if sample_weight is not None:
            sample_weight = _check_sample_weight(sample_weight, X, dtype=np.float64)
        return X, y, sample_weight

    def _summed(self, moments: Moments, X: Any, y: Any, sample_weight: Any) -> Moments:
        with self._in_the_words_of_sklearn(X):
            for rows, dense in _dense_slices(X):
                weights = None if sample_weight is None else sample_weight[rows]
                moments.update(
                    dense, y[rows], weights=weights, missing="raise", threads=self._threads()
                )
        return moments

    def _predicted(self, X: Any, predict: Callable[[Any], Any]) -> Any:
        X = _as_given(
            X, validate_data(self, X, reset=False, accept_sparse="csr", ensure_all_finite=False)
        )
        with self._in_the_words_of_sklearn(X):
            parts = [predict(dense) for _, dense in _dense_slices(X)]
        fitted = np.concatenate(parts) if len(parts) > 1 else parts[0]
        if not np.isfinite(fitted.sum()):
            self._refuse_non_finite(X)
        return fitted

    def _refuse_non_finite(self, X: Any) -> None:
        assert_all_finite(X, estimator_name=type(self).__name__, input_name="X")

    @contextmanager
    def _in_the_words_of_sklearn(self, X: Any) -> Iterator[None]:
        """The core finds NaN and infinity on its way, which saves a pass over `X`."""
        try:
            yield
        except DataError:
            self._refuse_non_finite(X)
            raise


class LinearRegression(MultiOutputMixin, _Estimator):  # type: ignore[misc]
    """Least squares on all products of the features up to `degree`, with ridge penalty `alpha`.

    It uses all cores unless `n_jobs` says otherwise.

    Attributes:
        coef_: One per term, in the order of `PolynomialFeatures`. Where terms depend on each other,
            the shortest of all solutions.
        intercept_: 0.0 unless `fit_intercept`.
        rank_: The rank of the terms, which are centred if `fit_intercept`.
        fit_: The `sigmafit.Fit`, with its inference. There, dependent terms are aliased.
    """

    def __init__(
        self,
        degree: int = 1,
        alpha: float = 0.0,
        fit_intercept: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.degree = degree
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit these rows alone."""
        return self._add(Moments(self.degree), X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit these rows together with all since the last `fit`."""
        moments = self.fit_.moments if hasattr(self, "fit_") else Moments(self.degree)
        if moments.degree != self.degree:
            raise OptionError("degree has changed since the earlier rows; call fit to start again")
        return self._add(moments, X, y, sample_weight)

    def _add(self, moments: Moments, X: Any, y: Any, sample_weight: Any) -> Self:
        self._summed(moments, *self._checked(X, y, sample_weight, reset=not moments.columns))
        with warnings.catch_warnings(action="ignore", category=RankWarning):
            self.fit_ = moments.fit(intercept=self.fit_intercept, ridge=self.alpha)
        shortest = self.fit_._of_least_norm()
        self.coef_ = shortest.coef.copy()
        self.intercept_ = shortest.intercept
        self.rank_ = int(np.max(self.fit_.rank)) - bool(self.fit_intercept)
        return self

    def predict(self, X: Any) -> Any:
        """Fitted values, accurate even where the coefficients cancel."""
        check_is_fitted(self)
        return self._predicted(
            X, partial(self.fit_._of_least_norm().predict, threads=self._threads())
        )


class _Penalized(_Estimator):
    """The solver is exact, so the parameters that tune scikit-learn's change nothing."""

    fit_intercept: bool
    coef_: Any
    intercept_: Any

    def _run(self, lasso: Lasso, moments: Moments, pairs: list[Any]) -> tuple[Any, Any, Any]:
        sums, columns, *_ = moments._filled()
        with explained(columns):
            return lasso.search.run(
                sums, pairs, bool(self.fit_intercept), thread_limit(self._threads()), None
            )

    def predict(self, X: Any) -> Any:
        """Fitted values."""
        check_is_fitted(self)
        with np.errstate(invalid="ignore"):
            return self._predicted(
                X, lambda dense: np.asarray(dense) @ self.coef_.T + self.intercept_
            )


class ElasticNet(MultiOutputMixin, _Penalized):  # type: ignore[misc]
    """scikit-learn's `ElasticNet`, from one pass over the rows. `l1_ratio=1` is the lasso."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Each target is fitted alone."""
        lasso = Lasso.of(self.l1_ratio, [self.alpha], False, self.positive)
        X, y, sample_weight = self._checked(X, y, sample_weight)
        each = (self._summed(Moments(), X, own, sample_weight) for own in y.reshape(len(y), -1).T)
        params = np.array([self._run(lasso, moments, [])[0][0] for moments in each])
        self.coef_ = params[:, 1:] if len(params) > 1 else params[0, 1:]
        self.intercept_ = params[:, 0] if y.ndim > 1 else params[0, 0]
        self.n_iter_ = 1
        return self


class ElasticNetCV(_Penalized):
    """scikit-learn's `ElasticNetCV`. It sets `alpha_`, `l1_ratio_`, `alphas_` and `mse_path_`."""

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    def _folds(self, X: Any, y: Any, sample_weight: Any) -> tuple[Moments, list[Any]]:
        """Where the folds partition the rows, each row is summed once."""

        def summed(rows: Any) -> Moments:
            is_run = len(rows) > 0 and (np.diff(rows) == 1).all()
            rows = slice(rows[0], rows[-1] + 1) if is_run else rows
            weights = None if sample_weight is None else sample_weight[rows]
            return self._summed(Moments(), getattr(X, "iloc", X)[rows], y[rows], weights)

        every = np.arange(len(y))
        splits = [(every[train], every[test]) for train, test in check_cv(self.cv).split(X, y)]
        held = [summed(test) for _, test in splits]

        def is_whole(*parts: Any) -> bool:
            return bool((np.bincount(np.concatenate(parts), minlength=len(y)) == 1).all())

        if all(is_whole(*split) for split in splits) and is_whole(*(test for _, test in splits)):
            pairs = each_against_the_rest(held, Moments.__add__)
            total = pairs[0][0] + pairs[0][1]
        else:
            pairs, total = (
                [(summed(train), own) for (train, _), own in zip(splits, held, strict=True)],
                summed(every),
            )
        return total, [(a._filled().sums, b._filled().sums) for a, b in pairs]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Chooses the least mean of the folds' errors."""
        is_count = isinstance(self.alphas, Integral)
        count = whole_number(self.alphas, "alphas", 1, 100_000) if is_count else 0
        if not 0 < self.eps <= 1:
            raise OptionError(f"eps must be above 0 and at most 1, not {self.eps!r}")
        given = None if is_count else self.alphas
        grids = [Lasso.of(ratio, given, False, self.positive) for ratio in np.ravel(self.l1_ratio)]
        total, pairs = self._folds(*self._checked(X, y, sample_weight))
        sums: _core.Moments = total._filled().sums
        grids = [grid.settled(sums, bool(self.fit_intercept), count, self.eps) for grid in grids]
        params, _, errors = map(
            np.array, zip(*(self._run(grid, total, pairs) for grid in grids), strict=True)
        )
        errors, alphas = errors.swapaxes(1, 2) ** 2, np.array([grid.alphas for grid in grids])
        best = np.unravel_index(errors.mean(axis=-1).argmin(), alphas.shape)
        self.l1_ratio_, self.alpha_ = grids[best[0]].l1_ratio, alphas[best]
        self.alphas_ = alphas if is_count and len(grids) > 1 else alphas[0]
        self.mse_path_, self.n_iter_ = np.squeeze(errors), 1
        self.intercept_, self.coef_ = params[best][0], params[best][1:]
        return self
