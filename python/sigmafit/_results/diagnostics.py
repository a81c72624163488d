"""How much each row matters to a fit."""

from typing import Any, NamedTuple

import numpy as np

from sigmafit._base.arrays import Array
from sigmafit._results.covariance import FitStatistics


class Influence(NamedTuple):
    """For each row: R's `hatvalues`, `rstudent` and `cooks.distance`."""

    leverage: Any
    studentized: Any
    cooks: Any


def standardized(found: Array, s: FitStatistics) -> tuple[Array, Array]:
    """From the core's `influence`: the leverages, and the residuals over their deviations."""
    leverage, residuals = np.hsplit(found, 2)
    with np.errstate(all="ignore"):
        variance = s.scaled_sums[1] / s.df_resid * np.where(leverage < 1, 1 - leverage, np.nan)
        return leverage, residuals / np.sqrt(np.where(variance > 0, variance, np.nan))


def influence_of(found: Array, s: FitStatistics) -> Influence:
    (leverage, r), df = standardized(found, s), s.df_resid
    with np.errstate(all="ignore"):
        studentized = r * np.sqrt(np.where(df > 1, df - 1, np.nan) / np.maximum(df - r * r, 0))
        return Influence(leverage, studentized, r * r * leverage / ((1 - leverage) * s.rank))
