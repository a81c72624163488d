"""A scikit-learn estimator on sigmafit."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from sigmafit._base.errors import DataError, OptionError, RankWarning, extra
from sigmafit._base.settings import info
from sigmafit._results.moments import Moments

extra("sklearn", "sigmafit.sklearn", "sklearn")

from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin  # noqa: E402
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


class LinearRegression(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Least squares on all products of the features up to `degree`, with ridge penalty `alpha`.

    It uses all cores unless `n_jobs` says otherwise.

    Attributes:
        coef_: One per term, in the order of `PolynomialFeatures`. Where terms depend on each other,
            the shortest of all solutions.
        intercept_: 0.0 unless `fit_intercept`.
        rank_: The rank of the terms, which are centred if `fit_intercept`.
        fit_: The `sigmafit.Fit`, with its inference. There, dependent terms are aliased.
    """

    n_jobs: int | None = None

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
        checked, y = validate_data(
            self,
            X,
            y,
            reset=not moments.columns,
            accept_sparse="csr",
            multi_output=True,
            y_numeric=True,
            ensure_all_finite=False,
        )
        X = _as_given(X, checked)
        if sample_weight is not None:
            sample_weight = _check_sample_weight(sample_weight, X, dtype=np.float64)
        with self._in_the_words_of_sklearn(X):
            for rows, dense in _dense_slices(X):
                weights = None if sample_weight is None else sample_weight[rows]
                moments.update(
                    dense, y[rows], weights=weights, missing="raise", threads=self._threads()
                )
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
        X = _as_given(
            X, validate_data(self, X, reset=False, accept_sparse="csr", ensure_all_finite=False)
        )
        with self._in_the_words_of_sklearn(X):
            fit = self.fit_._of_least_norm()
            parts = [fit.predict(dense, threads=self._threads()) for _, dense in _dense_slices(X)]
        fitted = np.concatenate(parts) if len(parts) > 1 else parts[0]
        if np.isnan(fitted.sum()):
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
