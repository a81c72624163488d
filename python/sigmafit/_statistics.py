"""Each statistic of a fit, written once, as an array with a leading axis of members.

The core reports sums of squares in units of powers of two, so ratios never overflow. Only the
last step, `_in_units`, can leave float64's range.
"""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, NamedTuple

import numpy as np

from sigmafit import _core
from sigmafit._arrays import Array
from sigmafit._errors import RangeWarning, warn


class Variance(NamedTuple):
    """Sums of squares over the total weight. The total is the sum of the other two."""

    total: Any
    regression: Any
    residual: Any


def _statistic(formula: Callable[["Statistics"], Array]) -> "cached_property[Array]":
    """Computed on first use, read-only, and quietly NaN where it is undefined."""

    @wraps(formula)
    def compute(self: "Statistics") -> Array:
        with np.errstate(all="ignore"):
            result = formula(self)
        result.flags.writeable = False
        return result

    return cached_property(compute)


def _in_units(mantissa: Array, exponent: Array, name: str) -> Array:
    value: Array = np.ldexp(mantissa, exponent.astype(np.int32))
    if np.any((mantissa != 0) & np.isfinite(mantissa) & ((value == 0) | np.isinf(value))):
        warn(f"{name} is outside the range of float64, and is given as 0 or infinity", RangeWarning)
    return value


class Statistics:
    def __init__(self, solution: _core.Solution) -> None:
        self._solution = solution
        self._moments = solution.moments
        self._total = solution.total()
        self._regression = solution.regression()
        self._residual = solution.residual()
        self._exponent = solution.exponent()

    @_statistic
    def n(self) -> Array:
        return self._moments.rows()

    @_statistic
    def n_dropped(self) -> Array:
        return self._moments.dropped()

    @_statistic
    def rank(self) -> Array:
        return self._solution.rank().astype(np.int64)

    @_statistic
    def df_resid(self) -> Array:
        return np.subtract(self.n, self.rank)

    @_statistic
    def rss(self) -> Array:
        return _in_units(
            self._residual, 2 * self._exponent + self._moments.weight_exponent(), "rss"
        )

    def _per_weight(self, squares: Array, name: str) -> Array:
        return _in_units(squares / self._moments.weight(), 2 * self._exponent, name)

    @_statistic
    def mse(self) -> Array:
        return self._per_weight(self._residual, "mse")

    @_statistic
    def total_variance(self) -> Array:
        return self._per_weight(self._total, "variance.total")

    @_statistic
    def regression_variance(self) -> Array:
        return self._per_weight(self._regression, "variance.regression")

    @_statistic
    def r2(self) -> Array:
        return np.where(self._total > 0, self._regression / self._total, np.nan)

    @_statistic
    def adj_r2(self) -> Array:
        df_total = self.n - self._solution.intercept
        return np.where(self._total > 0, 1 - self._error_variance * df_total / self._total, np.nan)

    @_statistic
    def _error_variance(self) -> Array:
        return np.where(self.df_resid > 0, self._residual / self.df_resid, np.nan)

    @_statistic
    def sigma(self) -> Array:
        exponent = self._exponent + self._moments.weight_exponent() / 2
        return _in_units(np.sqrt(self._error_variance), exponent, "sigma")

    @_statistic
    def stderr(self) -> Array:
        if self._solution.ridge > 0:
            return np.full((len(self.n), len(self._solution.factors())), np.nan)
        errors, exponents = self._solution.unit_errors()
        scale = np.sqrt(self._error_variance)[:, None]
        return _in_units(errors * scale, exponents + self._exponent[:, None], "stderr")
