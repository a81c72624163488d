"""Entrants for fits on arrays. Each returns the intercept and then the coefficients."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
import sigmafit as sf
from race import read_once
from sigmafit import reference as loops

Call = Callable[[], Any]


@dataclass
class Problem:
    x: Any
    y: Any
    degree: int = 1
    weights: Any = None
    has_gaps: bool = False

    def __post_init__(self) -> None:
        x, y, weights = self.complete()
        x = x.astype(float)
        design = np.vander(x, self.degree + 1, True) if x.ndim == 1 else with_ones(x)
        root = np.ones(len(y)) if weights is None else np.sqrt(weights)
        self.expected = np.linalg.lstsq(design * root[:, None], y * root)[0]

    def complete(self) -> tuple[Any, Any, Any]:
        """Peers that cannot skip missing rows must do this first."""
        if not self.has_gaps:
            return self.x, self.y, self.weights
        kept = ~np.isnan(self.y)
        return self.x[kept], self.y[kept], None if self.weights is None else self.weights[kept]


def with_ones(x: Any) -> Any:
    return np.column_stack([np.ones(len(x)), x])


def sigmafit(data: Problem) -> Call:
    x, y, degree, weights = data.x, data.y, data.degree, data.weights
    return lambda: sf.fit(x, y, degree=degree, weights=weights).params


def limit(data: Problem) -> Call:
    return read_once(*(a for a in (data.x, data.y, data.weights) if a is not None))


def reference(data: Problem) -> Call:
    points = np.column_stack([data.x, data.y])
    return lambda: loops.fit(points)[::-1]


def numpy_sums(data: Problem) -> Call:
    """The fastest way that numpy allows, with no care for cancellation."""
    x, y, n = data.x, data.y, len(data.y)

    def call() -> Any:
        x_mean, y_mean = x.mean(), y.mean()
        slope = (x @ y - n * x_mean * y_mean) / (x @ x - n * x_mean**2)
        return y_mean - slope * x_mean, slope

    return call


def polyfit(data: Problem) -> Call:
    def call() -> Any:
        x, y, weights = data.complete()
        return np.polyfit(x, y, data.degree, w=None if weights is None else np.sqrt(weights))[::-1]

    return call


def polynomial_fit(data: Problem) -> Call:
    return lambda: np.polynomial.Polynomial.fit(data.x, data.y, data.degree).convert().coef


def linregress(data: Problem) -> Call:
    stats = pytest.importorskip("scipy.stats")

    def call() -> Any:
        result = stats.linregress(*data.complete()[:2])
        return result.intercept, result.slope

    return call


def normal_equations(data: Problem) -> Call:
    """Bordered with the column sums, which is faster than copying in a column of ones."""

    def call() -> Any:
        x, y, weights = data.complete()
        if x.dtype.kind != "f":  # BLAS takes no integers
            x, y = x.astype(float), y.astype(float)
        weighted = x if weights is None else x * weights[:, None]
        ones = np.ones(len(y), x.dtype)
        gram = np.empty((x.shape[1] + 1,) * 2)
        gram[0, 0] = len(y) if weights is None else weights.sum()
        gram[0, 1:] = gram[1:, 0] = ones @ weighted
        gram[1:, 1:] = weighted.T @ x
        cross = np.empty(len(gram))
        cross[0] = y.sum() if weights is None else weights @ y
        cross[1:] = y @ weighted
        return np.linalg.solve(gram, cross)

    return call


def lstsq(data: Problem) -> Call:
    return lambda: np.linalg.lstsq(with_ones(data.x), data.y)[0]


def estimator(module: str) -> Callable[[Problem], Call]:
    def prepare(data: Problem) -> Call:
        regression = pytest.importorskip(module).LinearRegression

        def call() -> Any:
            x, y, weights = data.complete()
            model = regression().fit(x.reshape(len(y), -1), y, sample_weight=weights)
            return np.append(model.intercept_, model.coef_)

        return call

    return prepare


def polars_ds(data: Problem) -> Call:
    """On a frame that is made beforehand. Its weighted fit fails under polars 2, so it has none."""
    pl, pds = pytest.importorskip("polars"), pytest.importorskip("polars_ds")
    frame = pl.DataFrame(data.x.reshape(len(data.y), -1), orient="row")
    names = frame.columns
    frame = frame.with_columns(y=pl.Series(data.y, nan_to_null=True))
    options: dict[str, Any] = {"null_policy": "skip"} if data.has_gaps else {}
    query = pds.lin_reg(*names, target="y", add_bias=True, **options)
    return lambda: np.roll(frame.select(query).item().to_numpy(), 1)


scikit_learn = estimator("sklearn.linear_model")
intelex = estimator("sklearnex.linear_model")
