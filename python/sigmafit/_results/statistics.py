"""Each statistic of a fit, written once, over any leading axes of members and targets.

The core reports sums of squares in units of powers of two, so ratios never overflow. Only the
last step, `_in_units`, can leave float64's range.
"""

import math
from collections.abc import Callable
from functools import cached_property, wraps
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from sigmafit._base.arrays import Array
from sigmafit._base.errors import OptionError, RangeWarning, warn
from sigmafit._core import OUTCOME_PLACES, Model


class Variance(NamedTuple):
    """Sums of squares over the total weight. The total is the sum of the other two."""

    total: Any
    regression: Any
    residual: Any


def information_criteria(n: Any, rank: Any, log_variance: Any, log_weights: Any) -> dict[str, Any]:
    """From the Gaussian likelihood, whose variance is the residual sum of squares over `n`."""
    deviance = n * (math.log(2 * math.pi) + 1 + log_variance) - log_weights
    return {"aic": deviance + 2 * rank, "bic": deviance + np.log(n) * rank}


def statistic(formula: Callable[[Any], Any]) -> "cached_property[Array]":
    """Computed on first use, read-only, and quietly NaN where it is undefined."""

    @wraps(formula)
    def compute(self: "Statistics") -> Array:
        with np.errstate(all="ignore"):
            result: Array = formula(self)
        result.flags.writeable = False
        return result

    return cached_property(compute)


def checked_range(value: Array, in_proportion: Array, name: str) -> Array:
    """Warn where a value is 0 or infinite although something in proportion to it is neither."""
    is_ordinary = (in_proportion != 0) & np.isfinite(in_proportion)
    if np.any(is_ordinary & ((value == 0) | np.isinf(value))):
        warn(f"{name} is outside the range of float64, and is given as 0 or infinity", RangeWarning)
    return value


def f_test(f: Any, df: Any, df_denominator: Any) -> Any:
    """The p value. Where the variance is known, the denominator has infinitely many degrees."""
    from scipy.special import chdtrc, fdtrc

    return np.where(np.isinf(df_denominator), chdtrc(df, df * f), fdtrc(df, df_denominator, f))


def _in_units(mantissa: Array, exponent: Array, name: str) -> Array:
    return checked_range(np.ldexp(mantissa, exponent.astype(np.int32)), mantissa, name)


def _outcome(name: str) -> Any:
    return property(lambda self: self._outcomes[..., OUTCOME_PLACES[name]])


class Statistics:
    _rows, _dropped, _rank, _centred = map(_outcome, ("rows", "dropped", "rank", "centred"))
    _weight, _weight_exponent, _log_weights = map(
        _outcome, ("weight", "weight_exponent", "log_weights")
    )
    _total, _regression, _residual = map(_outcome, ("total", "regression", "residual"))
    _exponent, out_of_range = map(_outcome, ("exponent", "out_of_range"))

    def __init__(self, model: Model, outcomes: Array, params: Array) -> None:
        self.is_penalized, self._outcomes, self.params = model.ridge > 0, outcomes, params

    def _unit_errors(self) -> Array:
        """The standard errors for a scaled residual deviation of 1."""
        raise NotImplementedError

    @statistic
    def n(self) -> Any:
        return self._rows.astype(np.int64)

    @statistic
    def n_dropped(self) -> Any:
        return self._dropped.astype(np.int64)

    @statistic
    def rank(self) -> Any:
        return self._rank.astype(np.int64)

    @statistic
    def is_centred(self) -> Any:
        """Whether the terms span a constant, with or without an intercept."""
        return self._centred == 1

    @statistic
    def df_resid(self) -> Any:
        return self.n - self.rank

    @statistic
    def is_weighted(self) -> Any:
        """Only weights of 1 have both an arithmetic and a geometric mean of 1."""
        return (self._weight * 2.0**self._weight_exponent != self._rows) | (self._log_weights != 0)

    @statistic
    def rss(self) -> Any:
        return _in_units(self._residual, 2 * self._exponent + self._weight_exponent, "rss")

    def _per_weight(self, squares: Array, name: str) -> Array:
        return _in_units(squares / self._weight, 2 * self._exponent, name)

    @statistic
    def mse(self) -> Any:
        return self._per_weight(self._residual, "mse")

    @statistic
    def total_variance(self) -> Any:
        return self._per_weight(self._total, "variance.total")

    @statistic
    def regression_variance(self) -> Any:
        return self._per_weight(self._regression, "variance.regression")

    @statistic
    def r2(self) -> Any:
        return np.where(self._total > 0, self._regression / self._total, np.nan)

    @statistic
    def adj_r2(self) -> Any:
        df_total = self.n - self.is_centred
        return np.where(self._total > 0, 1 - self._error_variance * df_total / self._total, np.nan)

    @statistic
    def _error_variance(self) -> Any:
        return np.where(self.df_resid > 0, self._residual / self.df_resid, np.nan)

    @statistic
    def _classical_variance(self) -> Any:
        """Classical inference does not hold for a penalised fit."""
        return self._error_variance * (np.nan if self.is_penalized else 1)

    @statistic
    def _inference_variance(self) -> Any:
        return self._classical_variance

    @statistic
    def df_inference(self) -> Any:
        """Of the t and F distributions."""
        return self.df_resid

    @statistic
    def sigma(self) -> Any:
        exponent = self._exponent + self._weight_exponent / 2
        return _in_units(np.sqrt(self._error_variance), exponent, "sigma")

    def _deviations(self) -> Array:
        """What each term's unit error is multiplied by."""
        return np.sqrt(self._inference_variance)[..., None]

    @statistic
    def stderr(self) -> Any:
        deviation = self._deviations()
        errors = np.where(np.isnan(self.params), np.nan, self._unit_errors() * deviation)
        return checked_range(errors, deviation, "stderr")

    @statistic
    def tvalues(self) -> Any:
        return self.params / self.stderr

    @statistic
    def pvalues(self) -> Any:
        from scipy.special import stdtr

        return 2 * stdtr(self.df_inference[..., None], -np.abs(self.tvalues))

    @statistic
    def df_model(self) -> Any:
        return self.rank - self.is_centred

    @statistic
    def _tested_squares(self) -> Any:
        return self._regression.copy()

    @statistic
    def fvalue(self) -> Any:
        return np.where(
            self.df_model > 0,
            self._tested_squares / self.df_model / self._inference_variance,
            np.nan,
        )

    @statistic
    def f_pvalue(self) -> Any:
        return f_test(self.fvalue, self.df_model, self.df_inference)

    @statistic
    def _log_variance(self) -> Any:
        log_unit = (2 * self._exponent + self._weight_exponent) * math.log(2)
        return np.log(self._classical_variance * self.df_resid / self.n) + log_unit

    @statistic
    def aic(self) -> Any:
        return information_criteria(self.n, self.rank, self._log_variance, self._log_weights)["aic"]

    @statistic
    def bic(self) -> Any:
        return information_criteria(self.n, self.rank, self._log_variance, self._log_weights)["bic"]

    def _quantile(self, level: float) -> Any:
        from scipy.special import stdtrit

        if not (isinstance(level, Real) and 0 < level < 1):
            raise OptionError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")
        # Members mostly share their degrees of freedom, and each quantile is a search.
        distinct, places = np.unique(self.df_inference, return_inverse=True)
        return -stdtrit(distinct, (1 - float(level)) / 2)[places].reshape(self.df_resid.shape)

    def conf_int(self, level: float) -> Array:
        reach = self._quantile(level)[..., None] * self.stderr
        return np.stack([self.params - reach, self.params + reach], axis=-1)

    def band_widths(self, level: float) -> Array:
        """What the core multiplies the root of a row's variance by."""
        widths: Array = (
            self._quantile(level) * np.sqrt(self._inference_variance) * 2.0**self._exponent
        )
        return widths
