"""From the errors on each fold to a choice."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from sigmafit import _core
from sigmafit._base.arrays import Array
from sigmafit._base.errors import OptionError

Rule: TypeAlias = Literal["1se", "best"]


def checked_rule(rule: Any) -> Rule:
    if not (isinstance(rule, str) and rule in ("1se", "best")):
        raise OptionError(f'rule must be "1se" or "best", not {rule!r}')
    return "1se" if rule == "1se" else "best"


def rule_in_words(rule: Rule, folds: int) -> str:
    is_best = rule == "best" or folds == 1
    return (
        "the best model" if is_best else "the simplest model within one standard error of the best"
    )


def pooled(errors: Array, sums: Sequence[_core.Moments]) -> Array:
    """Mean squared errors as (fold, candidate, target), weighted by the rows of these sums."""
    weights = np.array([own.weight() for own in sums])
    exponents = np.array([own.weight_exponent() for own in sums])
    top = np.where(weights > 0, exponents, -np.inf).max(axis=0)
    shares = np.where(weights > 0, weights * 2.0 ** (exponents - top), 0)[:, None]
    mean: Array = np.nansum(errors * shares, axis=0) / shares.sum(axis=0)
    return mean


def standard_errors(errors: Array) -> Array:
    """Of the mean over the first axis, whose entries are NaN for a fold without rows."""
    count = (~np.isnan(errors)).sum(axis=0)
    squares = np.nansum((errors - np.nansum(errors, axis=0) / count) ** 2, axis=0)
    result: Array = np.sqrt(squares / (count - 1) / count)
    return result


def choose(errors: Array, means: Array, rule: Rule) -> int:
    """The candidates run from the simplest. Errors are relative to the targets' variances."""
    scores = means.mean(axis=-1)
    best = int(np.argmin(scores))
    by_fold = np.nansum(errors[:, best], axis=-1) / (~np.isnan(errors[:, best])).sum(axis=-1)
    slack = np.nan_to_num(standard_errors(by_fold)) if rule == "1se" else 0
    # Errors of perfect fits differ only by rounding.
    return int(np.argmax(scores <= scores[best] + slack + 1e-26))
