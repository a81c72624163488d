"""How much each row matters to a fit."""

from typing import Any, NamedTuple

import numpy as np

from sigmafit._base.arrays import Array
from sigmafit._base.errors import DataError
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
        variance = s.scaled_rss / s.df_resid * np.where(leverage < 1, 1 - leverage, np.nan)
        return leverage, residuals / np.sqrt(np.where(variance > 0, variance, np.nan))


def _check_are_fitted(rows: Array, squares: Array, s: FitStatistics) -> None:
    """A part of the fit's rows passes."""
    slack = s.slack_of_squares
    if np.any(
        (rows > s.n)
        | (squares > s.scaled_rss + slack)
        | ((rows == s.n) & (squares < s.scaled_rss - slack))
    ):
        raise DataError(
            f"these {rows.max():,.0f} usable rows are not the {s.n.max():,} that were fitted; pass "
            "the same data, and with where= leave out any row that the fit did"
        )


def durbin_watson_of(sums: list[list[float]], s: FitStatistics) -> Array:
    rows, squares, steps = np.array(sums).T
    _check_are_fitted(rows, squares, s)
    with np.errstate(all="ignore"):
        return np.where(s.scaled_rss > 0, steps / squares, np.nan)


def influence_of(found: Array, s: FitStatistics) -> Influence:
    residuals = np.hsplit(found, 2)[1]
    _check_are_fitted((residuals == residuals).sum(axis=0), np.nansum(residuals**2, axis=0), s)
    (leverage, r), df = standardized(found, s), s.df_resid
    with np.errstate(all="ignore"):
        studentized = r * np.sqrt(np.where(df > 1, df - 1, np.nan) / np.maximum(df - r * r, 0))
        return Influence(leverage, studentized, r * r * leverage / ((1 - leverage) * s.rank))
