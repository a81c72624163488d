"""A scikit-learn estimator on sigmafit."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from sigmafit._base.errors import DataError, OptionError, RankWarning, extra
from sigmafit._results.moments import Moments

extra("sklearn", "sigmafit.sklearn", "sklearn")

from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin  # noqa: E402
from sklearn.utils import assert_all_finite  # noqa: E402
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data  # noqa: E402


class LinearRegression(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Least squares on all products of the features up to `degree`, with ridge penalty `alpha`.

    Attributes:
        coef_: One per term, in the order of `PolynomialFeatures`. Where terms depend on each other,
            the shortest of all solutions.
        intercept_: 0.0 unless `fit_intercept`.
        rank_: The rank of the terms, which are centred if `fit_intercept`.
        fit_: The `sigmafit.Fit`, with its inference. There, dependent terms are aliased.
    """

    def __init__(self, degree: int = 1, alpha: float = 0.0, fit_intercept: bool = True) -> None:
        self.degree = degree
        self.alpha = alpha
        self.fit_intercept = fit_intercept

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
        X, y = validate_data(
            self,
            X,
            y,
            reset=not moments.columns,
            multi_output=True,
            y_numeric=True,
            ensure_all_finite=False,
        )
        if sample_weight is not None:
            sample_weight = _check_sample_weight(sample_weight, X, dtype=np.float64)
        with self._in_the_words_of_sklearn(X):
            moments.update(X, y, weights=sample_weight, missing="raise")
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
        X = validate_data(self, X, reset=False, ensure_all_finite=False)
        with self._in_the_words_of_sklearn(X):
            fitted = self.fit_._of_least_norm().predict(X)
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
